// Each sense's share in each group, with its interval: lines for years, and bars for any groups.
const YEAR = /^\d{3,4}s?$/;
const CHART = { width: 900, height: 280, left: 44, right: 170, top: 12, bottom: 28 };

function showShares({ shares = [], senses }) {
  byId("shares").hidden = !shares.length;
  if (!shares.length) return;
  const groups = [...Map.groupBy(shares, (share) => share.group).values()];
  const own = groups[0].map(({ sense }) => senses.find(({ name }) => name === sense) ?? { name: sense, colour: GREY });
  const areYears = groups.length > 1 && groups.every(([{ group }]) => YEAR.test(group));
  byId("difference").textContent = `Cramér’s V ${shares[0].difference.toFixed(2)} · 95% intervals`;
  byId("share-lines").style.display = areYears ? "" : "none";
  byId("share-lines").replaceChildren(...(areYears ? shareLines(groups, own) : []));
  byId("share-figures").open = !areYears;
  byId("share-bars").replaceChildren(
    element("tr", {}, element("th", {}, "Group"), ...own.map((sense) => element("th", {}, senseName(sense)))),
    ...groups.map((group) => element("tr", {},
      element("th", { scope: "row" }, element("bdi", {}, group[0].group), ` · ${counted(group[0].rows, "row")}`),
      ...group.map((share, index) => shareBar(share, own[index])))),
  );
}

function shareBar({ share, low, high }, { colour }) {
  const interval = `left: ${100 * low}%; width: ${100 * (high - low)}%`;
  return element("td", {},
    `${percent(share)} `, element("small", {}, `${percent(low)} to ${percent(high)}`),
    element("div", { className: "share" },
      element("span", { style: `background: ${colour}; width: ${100 * share}%` }),
      element("span", { className: "interval", style: interval })));
}

function shareLines(groups, senses) {
  const draw = (tag, attributes, text = "") => {
    const node = document.createElementNS(byId("share-lines").namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return node;
  };
  const { width, height, left, right, top, bottom } = CHART;
  const years = groups.map(([{ group }]) => parseInt(group, 10));
  const xs = years.map((year) => left + ((year - years[0]) / (years.at(-1) - years[0] || 1)) * (width - left - right));
  const y = (share) => top + (1 - share) * (height - top - bottom);
  const nodes = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
    draw("path", { class: "grid", d: `M${left} ${y(share)}H${width - right}` }),
    draw("text", { x: left - 8, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
  ]);
  let free = 0; // where the next year has room
  xs.forEach((x, index) => {
    if (x < free) return;
    nodes.push(draw("text", { x, y: height - 8, "text-anchor": "middle" }, groups[index][0].group));
    free = x + 44;
  });
  // Each line ends in its name, so that colour is not the only guide.
  const ends = groups.at(-1).map(({ share }, index) => [y(share), index]).sort(([a], [b]) => a - b);
  let above = 0;
  ends.forEach(([end, index], rank) => {
    const { name, colour } = senses[index];
    const points = (figure) => groups.map((group, at) => [xs[at], y(group[index][figure])]);
    above = Math.min(Math.max(end, above + 14), height - 14 * (ends.length - rank));
    nodes.push(
      draw("polygon", { points: [...points("low"), ...points("high").reverse()], fill: colour, opacity: 0.16 }),
      draw("polyline", { points: [...points("share")], fill: "none", stroke: colour, "stroke-width": 2 }),
      ...points("share").map(([cx, cy]) => draw("circle", { cx, cy, r: 3, fill: colour })),
      draw("path", { class: "leader", d: `M${width - right + 4} ${end}L${width - right + 16} ${above}` }),
      draw("text", { class: "name", x: width - right + 20, y: above + 4 }, name),
    );
  });
  return nodes;
}

