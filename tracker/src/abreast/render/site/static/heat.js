// The change between two commits over one or two parameters.
"use strict";

const FULL_COLOUR = Math.log(1.5);

async function heatView({ line, grid }) {
  const x = chosenOf("x", grid.axes);
  const others = grid.axes.filter((key) => key !== x);
  const y = chosenOf("y", others, others[0], grid.keys);
  const { groups, fields, span } = grid.slice([x, y]);
  const usual = grid.range[0] >= span[0] && grid.range[0] < span[1] ? grid.range[0] : span[0];
  const [base, head] = commitRange(line, usual, span[1]);
  const axes = y && [choice("Columns", "x", grid.keys, x), choice("Rows", "y", others, y)];
  const top = controls(line.picker, base.field, head.field, axes, fields);
  const [beforeOf, afterOf] = await Promise.all([pointsAt(line, base.index), pointsAt(line, head.index)]);

  function cell(kase) {
    if (!kase) return h("td", { class: "unknown" }, "no such case");
    const [before, after] = [beforeOf(kase), afterOf(kase)];
    const change = changeOf(kase, before, after);
    const strength = 14 + 46 * Math.min(1, change.size / FULL_COLOUR);
    const commits = { base: shortHash(line.commits[base.index]), head: shortHash(line.commits[head.index]) };
    const link = {
      href: url.with({ view: null, ...commits, ...caseKeys(grid.keys.map((key) => [key, valueOf(kase, key)])) }),
      title: `${kase.label ?? kase.name}: ${quantity(before.level, kase.unit)} → ${quantity(after.level, kase.unit)}`,
      "aria-current": grid.isChosen(kase) && "true",
    };
    const content = h("a", link, h("b", {}, change.text), " ", h("small", {}, change.interval));
    return h("td", { class: change.tone, style: `--strength: ${strength}%` }, content);
  }

  /** One map, without the rows and columns that neither commit measured. */
  function map([label, cases]) {
    const measured = cases.filter((kase) => beforeOf(kase).level != null || afterOf(kase).level != null);
    if (!measured.length) return [];
    const used = (key) => grid.of(key).filter((value) => caseAt(measured, [key, value]));
    const columns = used(x);
    const row = (value) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, grid.text(value)),
        columns.map((column) => cell(caseAt(cases, [x, column], ...(y ? [[y, value]] : [])))),
      );
    const corner = h("th", { class: "corner" }, `${x} →`, y && [h("br"), `${y} ↓`]);
    const headings = h("tr", {}, corner, columns.map((value) => h("th", { scope: "col" }, grid.text(value))));
    const cells = h("table", { class: "heat" }, headings, (y ? used(y) : [""]).map(row));
    return h("div", { class: "card", tabindex: 0 }, label && h("h3", {}, label), cells);
  }

  const maps = [...groups].flatMap(map);
  const help =
    "Red is worse and blue is better. A cell has no colour if its confidence interval includes zero, or the change is under the threshold. " +
    "Choose a cell to see its history.";
  return [
    top,
    sides(line, base.index, head.index),
    maps.length ? h("div", { class: "maps" }, maps) : notice("Neither commit has a value for this choice."),
    h("p", { class: "help" }, help),
  ];
}
