// The change between two commits over one or two parameters.
"use strict";

const FULL_COLOUR = Math.log(1.5);

function heatView({ line, grid }) {
  const base = commitChoice("From", "base", line, line.baseline < grid.newest ? line.baseline : 0);
  const head = commitChoice("To", "head", line, grid.newest);
  const x = chosenOf("x", grid.axes);
  const others = grid.axes.filter((key) => key !== x);
  const y = chosenOf("y", others);
  const { groups, fields } = grid.slice([x, y]);
  const axes = y && [choice("Columns", "x", grid.keys, x), choice("Rows", "y", others, y)];
  const top = controls(line.picker, base.field, head.field, axes, fields);
  if (base.problem || head.problem) return [top, notice(base.problem ?? head.problem)];

  function cell(kase) {
    if (!kase) return h("td", { class: "unknown" }, "no such case");
    const [before, after] = [pointOf(kase, base.index), pointOf(kase, head.index)];
    const change = changeOf(kase, base.index, head.index, before, after);
    const strength = 14 + 46 * Math.min(1, change.size / FULL_COLOUR);
    const values = Object.fromEntries([...kase.params].map(([key, value]) => [`p.${key}`, value]));
    const link = {
      href: url.with({ view: null, at: shortHash(line.commits[head.index]), ...values }),
      title: `${kase.name}: ${quantity(before.level, kase.unit)} → ${quantity(after.level, kase.unit)}`,
    };
    const content = h("a", link, h("b", {}, change.text), " ", h("small", {}, change.interval));
    return h("td", { class: change.tone, style: `--strength: ${strength}%` }, content);
  }

  function map([label, cases]) {
    const row = (value) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, value),
        grid.of(x).map((column) => cell(caseAt(cases, [x, column], ...(y ? [[y, value]] : [])))),
      );
    const corner = h("th", { class: "corner" }, `${x} →`, y && [h("br"), `${y} ↓`]);
    const columns = h("tr", {}, corner, grid.of(x).map((value) => h("th", { scope: "col" }, value)));
    const cells = h("table", { class: "heat" }, columns, (y ? grid.of(y) : [""]).map(row));
    return h("div", { class: "card", tabindex: 0 }, label && h("h3", {}, label), cells);
  }

  const help =
    "Red is worse and blue is better. A cell is plain while its interval includes zero, or it is within the threshold. " +
    "Choose a cell to see its history.";
  return [
    top,
    sides(line, base.index, head.index),
    groups.size ? h("div", { class: "maps" }, [...groups].map(map)) : notice("There is no such case."),
    h("p", { class: "help" }, help),
  ];
}
