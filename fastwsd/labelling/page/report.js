// Users' text reaches the page through `element` and `textContent` only, so it is never markup.
const byId = (id) => document.getElementById(id);
const words = [];

const PAGE = 60;
const LEAST_SURE = 50;
// Okabe and Ito's, which colour-blind readers can tell apart, and one more. With the shapes, 35
// senses look different.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31"];
const GREY = "#918c84";
const MOST_EXAMPLES = 8; // Of more senses, only the chosen one shows its example.
const RIGHT_TO_LEFT = /^[\u0590-\u08ff]/;

const COLUMNS = {
  // A concordance is sorted outwards from its keyword.
  before: { title: "Before", key: (row) => tokens(row.before.slice(-80)).reverse().join(" ") },
  target: { title: "Word", key: (row) => row.target },
  after: { title: "After", key: (row) => tokens(row.after.slice(0, 80)).join(" ") },
  answer: { title: "Sense", key: (row) => row.answer },
  score: { title: "Score", key: (row) => row.score ?? 2 },
  source: { title: "Source", key: remark },
};
const VIEWS = [
  { title: "Concordance", pick: (rows) => rows, hint: "Click a heading to sort, or a row to see why." },
  {
    title: "Least sure",
    pick: (rows) => rows.filter((row) => !row.given && row.score !== null)
      .sort((a, b) => a.score - b.score).slice(0, LEAST_SURE),
    hint: "The predictions with the lowest scores. Check these first.",
  },
  {
    title: "Far from every label",
    pick: (rows) => rows.filter((row) => row.far).sort((a, b) => a.score - b.score),
    hint: "Whatever their scores, these may show a sense that has no label yet.",
  },
  {
    title: "Labels that look wrong",
    pick: (rows) => rows.filter((row) => row.alternative).sort((a, b) => b.alternative_score - a.alternative_score),
    hint: "The other labels point to another sense for these, the clearest cases first.",
  },
];

const state = {};
// Where the editable page adds to the report.
const hooks = { opened() {}, chosen() {}, suggested() {}, senseTools() {}, groups: () => state.word.senses };
const collator = new Intl.Collator(undefined, { numeric: true });
const map = new OccurrenceMap(byId("map"), {
  onHover: showTooltip,
  onPick: choose,
  onRegion: (rows) => list({ region: rows.length ? new Set(rows) : null }),
});

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function toggle(pressed, onclick, ...children) {
  const button = element("button", { onclick }, ...children);
  button.setAttribute("aria-pressed", pressed);
  return button;
}

// Replaces buttons without losing the keyboard's place among them.
function refill(id, nodes) {
  const focused = [...byId(id).querySelectorAll("button")].indexOf(document.activeElement);
  byId(id).replaceChildren(...nodes);
  byId(id).querySelectorAll("button")[focused]?.focus();
}

function tokens(text) {
  return text.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

function remark(row) {
  if (row.alternative) return `looks like ${row.alternative} (${row.alternative_score.toFixed(2)})`;
  return row.far ? "far from every label" : row.source;
}

function senseName(sense, name = sense.name) {
  const corners = (sense.shape ?? SHAPES[0]).map(([x, y]) => `${50 + 40 * x}% ${50 + 40 * y}%`);
  const style = `background: ${sense.colour}; clip-path: polygon(${corners})`;
  const swatch = element("span", { className: "swatch", style });
  return element("span", { className: "sense" }, swatch, element("bdi", {}, name || "no sense"));
}

function bar(senses, total) {
  const part = ({ colour, rows }) =>
    element("span", { style: `background: ${colour}; width: ${(100 * rows.length) / total}%` });
  return element("div", { className: "bar" }, ...senses.map(part));
}

function quote(row, reach = Infinity, className = "") {
  const before = row.before.length > reach ? `…${row.before.slice(-reach).replace(/^\S{0,20} /, "")}` : row.before;
  const after = row.after.length > reach ? `${row.after.slice(0, reach).replace(/ \S{0,20}$/, "")}…` : row.after;
  return element("p", { className, dir: "auto" }, before, element("mark", {}, row.target), after);
}

function look(index) {
  return { colour: COLOURS[index % COLOURS.length], shape: SHAPES[index % SHAPES.length] };
}

function linkRowsAndSenses(word) {
  word.senses.forEach((sense, index) => {
    Object.assign(sense, sense.name ? look(index) : { colour: GREY, shape: SHAPES[0] });
    sense.typical = word.rows[sense.typical];
    sense.rows = [];
  });
  for (const row of word.rows) {
    row.given = row.source === "given";
    row.isAnswered = row.given || row.source === "unsure";
    row.sense = word.senses[row.sense];
    row.sense.rows.push(row);
  }
}

function showHeader() {
  const { word } = state;
  const labels = word.rows.filter((row) => row.given).length;
  const accuracy = `estimated accuracy: ${word.accuracy}`;
  byId("headword").textContent = word.word;
  byId("summary").textContent =
    [counted(word.rows.length, "occurrence"), counted(labels, "label"), accuracy].join(" · ");
  refill("notes", word.notes.map((note) => element("li", {}, note)));
}

function openWord(word) {
  const longest = word.rows.reduce((most, row) => Math.max(most, row.target.length), 4);
  document.body.style.setProperty("--target-length", Math.min(longest, 24));
  byId("rows").parentElement.dir = RIGHT_TO_LEFT.test(word.word) ? "rtl" : "ltr";
  byId("search").value = "";
  list({ word, view: state.view ?? VIEWS[0], sense: null, region: null, column: null, chosen: null });
  showHeader();
  showShares(word);
  showWords();
  hooks.opened(word);
  choose(null);
}

function showWords() {
  const query = byId("word-search").value.trim().toLowerCase();
  const button = (word) => toggle(
    word === state.word,
    () => (location.hash = encodeURIComponent(word.word)),
    element("div", { className: "heading" },
      element("bdi", {}, word.word),
      element("small", {}, word.rows.length.toLocaleString("en"))),
    bar(word.senses, word.rows.length),
  );
  refill("words", words.filter(({ word }) => word.toLowerCase().includes(query)).map(button));
}

function showSenses() {
  const { senses, rows: { length: total } } = state.word;
  refill("senses", senses.flatMap((sense) => {
    const hasExample = sense.name && sense.typical && (senses.length <= MOST_EXAMPLES || sense === state.sense);
    const labels = counted(sense.rows.filter((row) => row.given).length, "label");
    const figures = `${percent(sense.rows.length / total)} · ${counted(sense.rows.length, "row")} · ${labels}`;
    const button = toggle(
      sense === state.sense,
      () => list({ sense: sense === state.sense ? null : sense }),
      element("div", { className: "heading" }, senseName(sense), element("small", {}, figures)),
      bar([sense], total),
      sense.definition && element("p", { dir: "auto" }, sense.definition),
      hasExample && quote(sense.typical, senses.length > 4 ? 35 : 60, "example"),
    );
    return [button, hooks.senseTools(sense)].filter(Boolean);
  }));
}

// Applies `changes` to the state, and lists the rows that pass its view and filters.
function list(changes) {
  const { word, view, sense, region, column, descending } = Object.assign(state, changes);
  const query = byId("search").value.trim().toLowerCase();
  const filtered = word.rows.filter((row) =>
    (!sense || row.sense === sense) && (!region || region.has(row)) &&
    (!query || `${row.before}${row.target}${row.after} ${row.id}`.toLowerCase().includes(query)));
  state.listed = column ? sorted(view.pick(filtered), COLUMNS[column].key, descending) : view.pick(filtered);

  refill("views", VIEWS.map((each) => toggle(
    each === view, () => list({ view: each, column: null }),
    `${each.title} `, element("small", {}, each.pick(filtered).length.toLocaleString("en")))));
  refill("columns", Object.entries(COLUMNS).map(([name, { title }]) => {
    const onclick = () => list({ column: name, descending: name === column && !descending });
    const heading = element("th", { className: name }, element("button", { onclick }, title));
    if (name === column) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    return heading;
  }));
  const filters = [sense && `in the sense “${sense.name || "no sense"}”`, region && "in this part of the map",
    query && `with “${query}”`].filter(Boolean);
  byId("status").textContent = `${counted(state.listed.length, "row")} ${filters.join(", ")}`.trim() +
    (state.listed.length ? `. ${view.hint}` : ".");
  byId("clear").hidden = !filters.length;
  showRows();
  showSenses();
  showMap();
}

function sorted(rows, key, descending) {
  const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
  return rows.map((row) => [key(row), row])
    .sort(([a], [b]) => (descending ? compare(b, a) : compare(a, b)))
    .map(([, row]) => row);
}

// The lines that keep their places stay, and with them the focus and how far the page is scrolled.
function showRows() {
  const lines = [...byId("rows").children];
  const moved = lines.findIndex((line, index) => line.row !== state.listed[index]);
  for (const line of moved < 0 ? [] : lines.splice(moved)) line.remove();
  for (const line of lines) {
    for (const [index, cell] of cellsOf(senseCells(line.row)).entries()) {
      const old = line.cells[3 + index];
      if (!old.isEqualNode(cell)) old.replaceWith(cell);
    }
  }
  showMore(Math.max(0, PAGE - lines.length));
}

function showMore(count = PAGE) {
  const shown = byId("rows").children.length;
  byId("rows").append(...state.listed.slice(shown, shown + count).map(tableRow));
  byId("more").hidden = shown + count >= state.listed.length;
}

function cellsOf(contents) {
  return Object.entries(contents).map(([className, content]) => element("td", { className }, content));
}

function senseCells(row) {
  return {
    answer: senseName(row.sense, row.answer),
    score: row.score?.toFixed(2),
    source: element("span", { className: row.alternative || row.far ? "warning" : "" }, remark(row)),
  };
}

function tableRow(row) {
  const passage = {
    before: element("bdi", {}, row.before.slice(-120)),
    target: row.target,
    after: element("bdi", {}, row.after.slice(0, 120)),
  };
  const onfocus = ({ target }) => {
    choose(row);
    const covered = target.getBoundingClientRect().bottom - byId("detail").getBoundingClientRect().top;
    if (covered > 0) scrollBy(0, covered + 8);
  };
  return element(
    "tr",
    { className: row === state.chosen ? "chosen" : "", tabIndex: 0, onfocus, row },
    ...cellsOf({ ...passage, ...senseCells(row) }),
  );
}

function showMap() {
  map.show({ rows: state.word.rows, groups: hooks.groups(), listed: new Set(state.listed), chosen: state.chosen });
}

function showTooltip(row, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !row;
  if (!row) return;
  tooltip.replaceChildren(senseName(row.sense, row.answer), ": ", ...quote(row, 80).childNodes);
  tooltip.style.left = `${Math.max(0, Math.min(event.offsetX - 150, map.width - 300))}px`;
  tooltip.style.top = `${event.offsetY + 16}px`;
}

function choose(picked) {
  if (!picked && byId("rows").contains(document.activeElement)) document.activeElement.blur();
  const row = (state.chosen = picked ?? hooks.suggested());
  byId("rows").querySelector(".chosen")?.classList.remove("chosen");
  byId("rows").children[state.listed.indexOf(row)]?.classList.add("chosen");
  byId("detail").hidden = !row;
  showMap();
  if (!row) return;
  const facts = [row.guess && `best guess ${row.guess}`, row.score !== null && `score ${row.score.toFixed(2)}`, remark(row)];
  byId("passage").replaceChildren(
    element("h2", {}, [row.id, row.place].filter(Boolean).join(" · ")),
    quote(row),
    senseName(row.sense, row.answer),
    element("small", {}, ["", ...facts.filter(Boolean)].join(" · ")),
  );
  showNeighbours(row);
  hooks.chosen(row);
}

// The editable page fetches them after the row is shown.
function showNeighbours({ neighbours }) {
  map.redraw();
  byId("neighbours").replaceChildren(
    element("h2", {}, neighbours?.length === 0 ? "No other row is labelled." : "Nearest labelled rows"),
    ...(neighbours ?? []).map(([index, similarity]) => {
      const other = state.word.rows[index];
      return element("button", { onclick: () => choose(other) },
        element("div", { className: "heading" },
          senseName(other.sense, other.answer),
          element("small", {}, `similarity ${similarity.toFixed(2)}`)),
        quote(other, 60));
    }),
  );
}

function openWordOfAddress() {
  openWord(words.find(({ word }) => `#${encodeURIComponent(word)}` === location.hash) ?? words[0]);
}

function start(entries) {
  for (const word of entries) words.push(word);
  words.forEach(linkRowsAndSenses);
  document.querySelector("nav").hidden = words.length === 1;
  document.querySelector("main").hidden = false;
  byId("word-search").hidden = words.length < 15;
  addEventListener("keydown", ({ key }) => key === "Escape" && !document.querySelector("dialog[open]") && choose(null));
  addEventListener("hashchange", openWordOfAddress);
  openWordOfAddress();
  new IntersectionObserver(([entry]) => entry.isIntersecting && showMore(), { rootMargin: "400px" })
    .observe(byId("more"));
}

byId("word-search").oninput = showWords;
byId("search").oninput = () => list({});
byId("more").onclick = () => showMore();
byId("close").onclick = () => choose(null);
byId("clear").onclick = () => {
  byId("search").value = "";
  list({ sense: null, region: null });
};
byId("rows").onkeydown = (event) => {
  const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest" });
};

