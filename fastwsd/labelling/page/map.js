// The corners of a disc, a square, a triangle, a diamond and an upturned triangle of like area.
const SHAPES = [[12, 0, 1], [4, 0.5, 1.25], [3, 0.25, 1.45], [4, 0, 1.25], [3, 0.75, 1.45]].map(([corners, turn, size]) =>
  Array.from({ length: corners }, (_, corner) => (2 * Math.PI * (corner - turn + (corners === 3 ? 0.5 : 0))) / corners)
    .map((angle) => [size * Math.cos(angle), size * Math.sin(angle)]));

// The map of one word's occurrences. Rows have x and y between 0 and 1.
class OccurrenceMap {
  static MARGIN = 18;
  static CROWD = 3000; // Of more rows, the points are too small for shapes, which are slow.
  static REACH = 10; // pixels within which the pointer finds a point

  constructor(canvas, { onHover, onPick, onRegion }) {
    this.canvas = canvas;
    this.scene = { rows: [], groups: [] };
    let corner = null; // where a drag began
    const boxTo = (event) =>
      corner && Math.hypot(event.offsetX - corner[0], event.offsetY - corner[1]) > 5
        ? [...corner, event.offsetX - corner[0], event.offsetY - corner[1]]
        : null;

    canvas.onpointerdown = (event) => {
      event.preventDefault(); // A drag must not select text.
      corner = [event.offsetX, event.offsetY];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const box = boxTo(event);
      if (box) this.draw(box);
      onHover(box ? null : this.nearest(event), event);
    };
    canvas.onpointerup = (event) => {
      const box = boxTo(event);
      corner = null;
      if (box) onRegion(this.inside(box));
      else onPick(this.nearest(event));
    };
    canvas.onpointercancel = () => (corner = null);
    canvas.onpointerleave = () => onHover(null);
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  // scene: all the rows, their `groups` (senses or clusters), the Set of rows that are `listed`,
  // and the `chosen` row.
  show(scene) {
    this.scene = scene;
    this.redraw();
  }

  // One change of the state shows several scenes, of which only the last is drawn.
  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  place({ x, y }) {
    const margin = OccurrenceMap.MARGIN;
    return [margin + x * (this.width - 2 * margin), margin + y * (this.height - 2 * margin)];
  }

  nearest({ offsetX, offsetY }) {
    let [best, least] = [null, OccurrenceMap.REACH];
    for (const row of this.scene.rows) {
      const [x, y] = this.place(row);
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < least) [best, least] = [row, distance];
    }
    return best;
  }

  inside([left, top, width, height]) {
    const between = (value, from, size) => (value - from) * (value - from - size) <= 0;
    return this.scene.rows.filter((row) => {
      const [x, y] = this.place(row);
      return between(x, left, width) && between(y, top, height);
    });
  }

  draw(box) {
    const { canvas } = this;
    const { rows, groups, listed, chosen } = this.scene;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    const { color: ink, backgroundColor: paper } = getComputedStyle(canvas);
    const radius = Math.max(1.4, Math.min(5, 70 / Math.sqrt(rows.length)));
    const outline = (row, size, shape = SHAPES[0]) => {
      const [x, y] = this.place(row);
      pen.beginPath();
      if (shape === SHAPES[0]) pen.arc(x, y, size, 0, 2 * Math.PI);
      else for (const [right, down] of shape) pen.lineTo(x + size * right, y + size * down);
      pen.closePath();
    };
    pen.scale(devicePixelRatio, devicePixelRatio);

    // Labelled rows lie on top, unless they are so many that they would hide the rest.
    const labelled = rows.filter((row) => row.given);
    const linked = chosen ? [chosen, ...(chosen.neighbours ?? []).map(([index]) => rows[index])] : [];
    const few = labelled.length <= 300;
    const mark = (row, { colour, shape }) => {
      const sureness = row.given || row.score === null ? 1 : row.score;
      const strength = row.far ? 0.9 : 0.25 + 0.65 * sureness ** 2;
      pen.globalAlpha = listed.has(row) || linked.includes(row) ? strength : 0.1;
      if (rows.length > OccurrenceMap.CROWD && !(row.given && few)) {
        const [x, y] = this.place(row);
        pen.fillRect(Math.round(x) - 1, Math.round(y) - 1, 3, 3);
        return;
      }
      if (row.far) {
        const [[x, y], arm] = [this.place(row), radius + 0.5];
        [pen.strokeStyle, pen.lineWidth] = [colour, 1.5];
        pen.stroke(new Path2D(`M${x - arm} ${y - arm}L${x + arm} ${y + arm}`));
        pen.stroke(new Path2D(`M${x - arm} ${y + arm}L${x + arm} ${y - arm}`));
        return;
      }
      outline(row, row.given && few ? radius + 1.5 : radius, shape);
      pen.fill();
      [pen.strokeStyle, pen.lineWidth] = [ink, few ? 1.2 : 0.4];
      if (row.given) pen.stroke();
    };
    for (const isOnTop of [false, true]) {
      for (const group of groups) {
        pen.fillStyle = group.colour;
        for (const row of group.rows) if (isOnTop === (few && row.given)) mark(row, group);
      }
    }

    pen.globalAlpha = 1;
    this.nameSenses(pen, groups, ink, paper);
    [pen.strokeStyle, pen.lineWidth] = [ink, 1];
    if (box) pen.strokeRect(...box);
    if (!chosen) return;
    for (const row of linked) pen.stroke(new Path2D(`M${this.place(chosen)}L${this.place(row)}`));
    pen.lineWidth = 2;
    outline(chosen, radius + 6);
    pen.stroke();
  }

  // Names stand on the map too, so that colour is not the only guide. Crowded ones are left out.
  nameSenses(pen, senses, ink, paper) {
    const taken = [];
    Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", lineJoin: "round" });
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [ink, paper, 4];
    for (const sense of senses.filter((sense) => sense.typical && sense.name)) {
      const name = sense.name.length > 24 ? `${sense.name.slice(0, 23)}…` : sense.name;
      const half = pen.measureText(name).width / 2 + 4;
      let [x, y] = this.place(sense.typical);
      [x, y] = [Math.max(half, Math.min(this.width - half, x)), Math.max(14, y - 10)];
      if (taken.some((t) => Math.abs(t.x - x) < t.half + half && Math.abs(t.y - y) < 14)) continue;
      taken.push({ x, y, half });
      pen.strokeText(name, x, y);
      pen.fillText(name, x, y);
    }
  }
}
