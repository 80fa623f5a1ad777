// Makes the report editable. The server holds the truth: each reply brings the words that changed.
const POLL_MILLISECONDS = 1000;
const editor = { version: 0, keys: "", isBusy: false, isOver: false, queue: Promise.resolve() };

// Calls go one at a time, so that their replies arrive in order.
function call(action, details = {}) {
  const body = JSON.stringify({ action, version: editor.version, word: state.word?.word, ...details });
  editor.queue = editor.queue.then(async () => {
    let response;
    try {
      response = await fetch(`/${location.search}`, { method: "POST", body });
    } catch {
      return end("The server has stopped. Every confirmed answer is in the file. Run the command again to go on.");
    }
    if (response.status === 403) return end(await response.text());
    const reply = response.ok ? await response.json() : { error: await response.text() };
    if (reply.words) begin(reply);
    if (reply.version > editor.version) reply.changes.forEach(update);
    editor.version = reply.version ?? editor.version;
    if (reply.changes) byId("undo").disabled = !reply.can_undo;
    if (!reply.error) return reply;
    say(reply.error, true);
  }).catch(reportError);
  return editor.queue;
}

// A key that is pressed before the next row is on the screen must not label it.
async function edit(action, details, confirmation) {
  if (editor.isBusy || editor.isOver) return;
  editor.isBusy = true;
  say("Saving…");
  const reply = await call(action, details);
  editor.isBusy = false;
  if (reply) say(confirmation.replace("{file}", () => reply.definitions));
  return reply;
}

function say(text, isWarning = false) {
  Object.assign(byId("message"), { textContent: text, className: isWarning ? "warning" : "" });
}

function end(text) {
  editor.isOver = true;
  byId("dialog").close();
  for (const part of document.querySelectorAll("nav, main, aside")) part.inert = true;
  say(text, true);
}

function begin({ words: loaded, keys, version }) {
  Object.assign(editor, { keys, version });
  const [actions, clusters, labelListed, answers] = byId("editor").content.children;
  document.querySelector("header").append(actions);
  byId("senses").after(clusters);
  byId("clear").after(labelListed);
  byId("detail").prepend(answers);
  byId("undo").onclick = undo;
  byId("finish").onclick = async () => (await call("quit")) && end("Finished. Every answer is in the file.");
  labelListed.onclick = () => offer(state.listed, "Label these rows as");
  for (const word of loaded) word.rows.forEach((row, index) => (row.index = index));
  say("");
  start(loaded);
}

function update({ rows, ...changes }) {
  const word = words.find((one) => one.word === changes.word);
  Object.assign(word, changes);
  word.rows.forEach((row, index) => {
    row.guess = row.far = row.alternative = row.neighbours = null;
    Object.assign(row, rows[index]);
  });
  linkRowsAndSenses(word);
  showWords();
  if (word !== state.word) return;
  showHeader();
  list({ sense: word.senses.find(({ name }) => name === state.sense?.name) ?? null, chosen: null });
  showClusters();
  choose(null);
}

async function give(sense) {
  const { chosen: row, listed } = state;
  if (!row) return;
  // Someone who works down the list goes on there, and anyone else with the next suggested row.
  const next = byId("rows").contains(document.activeElement) && listed[listed.indexOf(row) + 1];
  const isSaved = await edit("label", { rows: [row.index], sense }, sense ? `Saved: ${sense}` : "Cleared.");
  if (isSaved && next) byId("rows").children[state.listed.indexOf(next)]?.focus();
}

function skip() {
  if (state.chosen) edit("skip", { rows: [state.chosen.index] }, "Skipped.");
}

async function undo() {
  const reply = await edit("undo", {}, "Undone.");
  if (reply) location.hash = encodeURIComponent(reply.word);
}

function nextWord() {
  location.hash = encodeURIComponent(words[(words.indexOf(state.word) + 1) % words.length].word);
}

// Resolves to the typed text, or to null if the dialog is cancelled.
function prompt({ title, hint = "", value = "", isName = true }) {
  const [dialog, typed] = [byId("dialog"), byId("typed")];
  byId("dialog-title").textContent = title;
  byId("dialog-hint").textContent = hint;
  Object.assign(byId("confirm"), { textContent: "Save", disabled: false });
  byId("offered").hidden = true;
  byId("names").replaceChildren(...namedSenses().map(({ name }) => element("option", { value: name })));
  Object.assign(typed, { value, required: isName }).setAttribute("list", isName ? "names" : "");
  dialog.showModal();
  typed.select();
  return new Promise((resolve) => {
    dialog.onsubmit = () => resolve(typed.value.trim());
    dialog.onclose = () => dialog.open || resolve(null);
  });
}

async function nameSense() {
  const row = state.chosen;
  const name = row && (await prompt({ title: "This row’s sense", hint: "A new name, a known one, or a||b for two." }));
  if (name) edit("label", { rows: [row.index], sense: name }, `Saved: ${name}`);
}

async function rename(sense) {
  if (!sense?.name) return say("Choose a sense first.", true);
  const hint = "The name of another sense merges the two.";
  const name = await prompt({ title: `Rename or merge “${sense.name}”`, hint, value: sense.name });
  if (name && name !== sense.name) edit("rename", { sense: sense.name, text: name }, `Saved: ${sense.name} is now ${name}`);
}

async function define({ name, definition }) {
  const text = await prompt({ title: `Define “${name}”`, value: definition, isName: false });
  if (text !== null && text !== definition) edit("define", { sense: name, text }, "Saved in {file}");
}

async function split({ name }) {
  const { word } = state;
  const reply = await call("split", { sense: name });
  if (!reply || word !== state.word) return;
  state.parts = { sense: name, clusters: linkClusters(word, reply.clusters, (index) => `${name} ${index + 1}`) };
  showClusters();
  byId("clusters").querySelector(".cluster")?.focus();
}

// A row is ticked when it has been on the screen, and only ticked rows become labels. A row with
// an answer of its own is left for the person to tick, unless that is the sense being `replaced`.
async function offer(rows, title, replaced) {
  if (!rows.length) return;
  const [box, ticked] = [byId("offered"), new Set()];
  const hint = "Only the rows that you have seen are ticked. Scroll for more, and untick any that differ.";
  const count = () => Object.assign(byId("confirm"), {
    textContent: `Label ${ticked.size.toLocaleString("en")} of ${counted(rows.length, "row")}`,
    disabled: !ticked.size,
  });
  const watcher = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.intersectionRatio > 0.9)) {
      watcher.unobserve(target);
      const { row } = target;
      if (!target.control.checked && (!row.isAnswered || row.answer === replaced)) target.control.click();
      if (target === box.lastChild) addRows();
    }
  }, { root: box, threshold: 0.95 });
  const addRows = () => {
    for (const row of rows.slice(box.children.length, box.children.length + PAGE)) {
      const onchange = ({ target }) => count(target.checked ? ticked.add(row) : ticked.delete(row));
      const answer = row.isAnswered && element("small", {}, row.given ? senseName(row.sense, row.answer) : "unsure");
      const line = element("label", { row }, element("input", { type: "checkbox", onchange }), quote(row, 50), answer);
      box.append(line);
      watcher.observe(line);
    }
  };
  const typed = prompt({ title, hint });
  box.hidden = false;
  box.replaceChildren();
  addRows();
  count();
  const sense = await typed;
  watcher.disconnect();
  const chosen = [...ticked].map((row) => row.index);
  if (sense) edit("label", { rows: chosen, sense }, `Saved: ${sense}, for ${counted(chosen.length, "row")}`);
}

function namedSenses() {
  return state.word.senses.filter(({ name }) => name);
}

function linkClusters(word, clusters, nameOf) {
  return clusters.map((cluster, index) => {
    const rows = cluster.rows.map((row) => word.rows[row]);
    return { ...cluster, ...look(index), name: nameOf?.(index) ?? cluster.name, rows, typical: rows[0], set: new Set(rows) };
  });
}

function nameCluster(cluster) {
  if (!cluster) return say("Every cluster has a label.");
  // The labels of a part that is split off come first, since they would pull it back.
  const rows = state.parts ? sorted(cluster.rows, (row) => +!row.given) : cluster.rows;
  offer(rows, `Name the cluster “${cluster.name}”`, state.parts?.sense);
}

function shownClusters() {
  return state.parts?.clusters ?? state.word.clusters ?? [];
}

function isUnnamed(cluster) {
  return !cluster.rows.some((row) => row.given);
}

function tool(text, onclick, label = text) {
  return element("button", { className: "tool", onclick, ariaLabel: label }, text);
}

function showClusters() {
  const { parts, word } = state;
  const title = parts ? `Two parts of “${parts.sense}”: name one to split it off` : "Clusters: one name for two merges them";
  const back = parts && tool("All clusters", () => showClusters((state.parts = null)));
  refill("clusters", [
    element("div", { className: "heading" }, element("h2", { dir: "auto" }, title), back),
    ...shownClusters().map((cluster) => {
      const note = namedSenses().length && isUnnamed(cluster) ? " · no label yet" : "";
      const figures = `${percent(cluster.rows.length / word.rows.length)} · ${counted(cluster.rows.length, "row")}${note}`;
      const button = toggle(
        state.region === cluster.set,
        () => showClusters(list({ region: state.region === cluster.set ? null : cluster.set, sense: null })),
        element("div", { className: "heading" },
          namedSenses().length ? element("bdi", { className: "sense" }, cluster.name) : senseName(cluster),
          element("small", { className: note ? "warning" : "" }, figures)),
        element("p", { dir: "auto" }, cluster.keywords.join(", ")),
        quote(cluster.typical, 45, "example"),
      );
      button.className = "cluster";
      return element("div", { className: "item" }, button, tool("Name…", () => nameCluster(cluster), `Name ${cluster.name}`));
    }),
  ]);
}

function showAnswers() {
  const key = (name, onclick, ...content) =>
    element("button", { className: "tool", onclick }, name && element("kbd", {}, name), " ", ...content);
  refill("answers", [
    ...namedSenses().map((sense, index) => key(editor.keys[index], () => give(sense.name), senseName(sense))),
    key("n", nameSense, "New sense"),
    key("?", () => give("?"), "Unsure"),
    state.chosen?.isAnswered ? key("Del", () => give(""), "Clear") : key("s", skip, "Skip"),
  ]);
}

Object.assign(hooks, {
  async opened(word) {
    state.parts = null;
    byId("clusters").replaceChildren();
    const reply = await call("open");
    if (!reply) return;
    Object.assign(word, { clusters: linkClusters(word, reply.clusters), question: reply.question });
    if (word !== state.word) return;
    showClusters();
    choose(state.chosen);
  },
  async chosen(row) {
    showAnswers();
    byId("detail").scrollTop = 0;
    byId("passage").querySelector("mark").scrollIntoView({ block: "nearest" });
    if (row.neighbours) return;
    const reply = await call("neighbours", { rows: [row.index] });
    row.neighbours = reply?.neighbours;
    if (reply && row === state.chosen) showNeighbours(row);
  },
  suggested: () => state.word.rows[state.word.question],
  // Until there are senses, the map shows the clusters.
  groups: () => (namedSenses().length ? state.word.senses : state.word.clusters ?? state.word.senses),
  senseTools: (sense) => sense.name && element("div", { className: "tools" },
    tool("Rename or merge", () => rename(sense), `Rename or merge ${sense.name}`),
    tool("Define", () => define(sense), `Define ${sense.name}`),
    tool("Split", () => split(sense), `Split ${sense.name}`)),
});

const KEYS = {
  n: nameSense,
  s: skip,
  u: undo,
  w: nextWord,
  r: () => rename(state.sense ?? state.chosen?.sense),
  c: () => nameCluster(shownClusters().find(isUnnamed)),
  "?": () => give("?"),
  "/": () => byId("search").focus(),
  Delete: () => state.chosen?.isAnswered && give(""),
};

addEventListener("keydown", (event) => {
  if (!state.word || editor.isOver || editor.isBusy || byId("dialog").open) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) {
    if (event.key !== "Enter" || event.target.id !== "search") return;
    event.preventDefault();
    byId("label-listed").click();
    return;
  }
  // On a keyboard without Latin letters, a key does what the one in its place does.
  const key = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "").toLowerCase();
  const sense = key.length === 1 && namedSenses()[editor.keys.indexOf(key)];
  const action = sense ? () => give(sense.name) : KEYS[key];
  if (!action || event.repeat) return;
  event.preventDefault();
  action();
});
byId("cancel").onclick = () => byId("dialog").close();

(async function poll() {
  const reply = await call(state.word ? "poll" : "load");
  if (reply?.encoded !== undefined) say(`Encoding the rows: ${percent(reply.encoded)}`);
  if (!editor.isOver) setTimeout(() => editor.isOver || poll(), POLL_MILLISECONDS);
})();
