// Users' text reaches the page through `element` and `textContent` only, so it is never markup.
const byId = (id) => document.getElementById(id);
const words = JSON.parse(byId("data").textContent);

const PAGE = 100;
const LEAST_SURE = 50;
const COLOURS = ["#2b7bba", "#e08214", "#2a9d6f", "#c8416b", "#8462c4", "#94682f",
  "#22aec2", "#a3a419", "#e07fc0", "#d2462a", "#52629a", "#6dbb45"];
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
  const swatch = element("span", { className: "swatch", style: `background: ${sense.colour}` });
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

function linkRowsAndSenses(word) {
  word.senses.forEach((sense, index) => {
    sense.colour = sense.name ? COLOURS[index] ?? `hsl(${(index * 137) % 360} 45% 52%)` : GREY;
    sense.typical = word.rows[sense.typical];
    sense.rows = [];
  });
  for (const row of word.rows) {
    row.given = row.source === "given";
    row.sense = word.senses[row.sense];
    row.sense.rows.push(row);
  }
}

function openWord(word) {
  const labels = word.rows.filter((row) => row.given).length;
  const accuracy = `estimated accuracy: ${word.accuracy}`;
  const longest = word.rows.reduce((most, row) => Math.max(most, row.target.length), 4);
  byId("headword").textContent = word.word;
  byId("summary").textContent =
    [counted(word.rows.length, "occurrence"), counted(labels, "label"), accuracy].join(" · ");
  refill("notes", word.notes.map((note) => element("li", {}, note)));
  document.body.style.setProperty("--target-length", Math.min(longest, 24));
  document.querySelector("table").dir = RIGHT_TO_LEFT.test(word.word) ? "rtl" : "ltr";
  byId("search").value = "";
  list({ word, view: state.view ?? VIEWS[0], sense: null, region: null, column: null, chosen: null });
  choose(null);
  showWords();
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
  refill("senses", senses.map((sense) => {
    const hasExample = sense.name && sense.typical && (senses.length <= MOST_EXAMPLES || sense === state.sense);
    const labels = counted(sense.rows.filter((row) => row.given).length, "label");
    const figures = `${percent(sense.rows.length / total)} · ${counted(sense.rows.length, "row")} · ${labels}`;
    return toggle(
      sense === state.sense,
      () => list({ sense: sense === state.sense ? null : sense }),
      element("div", { className: "heading" }, senseName(sense), element("small", {}, figures)),
      bar([sense], total),
      sense.definition && element("p", { dir: "auto" }, sense.definition),
      hasExample && quote(sense.typical, senses.length > 4 ? 35 : 60, "example"),
    );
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
  const filters = [sense && `in the sense “${sense.name || "no sense"}”`, region && "in the region of the map",
    query && `with “${query}”`].filter(Boolean);
  byId("status").textContent = `${counted(state.listed.length, "row")} ${filters.join(", ")}`.trim() +
    (state.listed.length ? `. ${view.hint}` : ".");
  byId("clear").hidden = !filters.length;
  byId("rows").replaceChildren();
  showMore();
  showSenses();
  showMap();
}

function sorted(rows, key, descending) {
  const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
  return rows.map((row) => [key(row), row])
    .sort(([a], [b]) => (descending ? compare(b, a) : compare(a, b)))
    .map(([, row]) => row);
}

function showMore() {
  const shown = byId("rows").children.length;
  byId("rows").append(...state.listed.slice(shown, shown + PAGE).map(tableRow));
  byId("more").hidden = shown + PAGE >= state.listed.length;
}

function tableRow(row) {
  const cells = {
    before: element("bdi", {}, row.before.slice(-120)),
    target: row.target,
    after: element("bdi", {}, row.after.slice(0, 120)),
    answer: senseName(row.sense, row.answer),
    score: row.score?.toFixed(2),
    source: element("span", { className: row.alternative || row.far ? "warning" : "" }, remark(row)),
  };
  const onfocus = ({ target }) => {
    choose(row);
    const covered = target.getBoundingClientRect().bottom - byId("detail").getBoundingClientRect().top;
    if (covered > 0) scrollBy(0, covered + 8);
  };
  return element(
    "tr",
    { className: row === state.chosen ? "chosen" : "", tabIndex: 0, onfocus },
    ...Object.entries(cells).map(([className, content]) => element("td", { className }, content)),
  );
}

function showMap() {
  map.show({ ...state.word, listed: new Set(state.listed), chosen: state.chosen });
}

function showTooltip(row, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !row;
  if (!row) return;
  tooltip.replaceChildren(senseName(row.sense, row.answer), ": ", ...quote(row, 80).childNodes);
  tooltip.style.left = `${Math.max(0, Math.min(event.offsetX - 150, map.width - 300))}px`;
  tooltip.style.top = `${event.offsetY + 16}px`;
}

function choose(row) {
  state.chosen = row;
  byId("rows").querySelector(".chosen")?.classList.remove("chosen");
  byId("rows").children[state.listed.indexOf(row)]?.classList.add("chosen");
  byId("detail").hidden = !row;
  showMap();
  if (!row) {
    if (byId("rows").contains(document.activeElement)) document.activeElement.blur();
    return;
  }
  const facts = [row.guess && `best guess ${row.guess}`, row.score !== null && `score ${row.score.toFixed(2)}`, remark(row)];
  byId("passage").replaceChildren(
    element("h2", {}, [row.id, row.place].filter(Boolean).join(" · ")),
    quote(row),
    senseName(row.sense, row.answer),
    element("small", {}, ["", ...facts.filter(Boolean)].join(" · ")),
  );
  byId("neighbours").replaceChildren(
    element("h2", {}, row.neighbours.length ? "Nearest labelled rows" : "No other row is labelled."),
    ...row.neighbours.map(([index, similarity]) => {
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

byId("word-search").oninput = showWords;
byId("search").oninput = () => list({});
byId("more").onclick = showMore;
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
addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
addEventListener("hashchange", openWordOfAddress);
new IntersectionObserver(([entry]) => entry.isIntersecting && showMore(), { rootMargin: "400px" })
  .observe(byId("more"));

words.forEach(linkRowsAndSenses);
document.querySelector("nav").hidden = words.length === 1;
byId("word-search").hidden = words.length < 15;
openWordOfAddress();
