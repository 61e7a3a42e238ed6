// A benchmark's history: the chart, its zoom, and the commit chosen on it.
"use strict";

async function historyView({ line, grid, name, file }, mounts) {
  const { groups, fields } = grid.slice();
  const [picked, tooMany] = fewEnough([...groups].filter(([, [kase]]) => kase.span));
  if (!picked.length) return [controls(line.picker, fields), notice("Nothing was measured for this choice.")];
  const cases = await Promise.all(picked.map(([, [kase]]) => withHistory(line, file, kase, kase.position)));
  const shown = picked.map(([label], index) => [label, cases[index]]);
  const span = spanOf(cases);
  const ends = [chosenCommit("from", line, span[0]), chosenCommit("to", line, span[1])];
  if (ends[0] > ends[1]) drawing.problems.add("The link's zoom starts later than it ends, so its ends are swapped.");
  const [from, to] = ends.sort((a, b) => a - b);
  const at = chosenCommit("head", line, Math.max(from, Math.min(to, span[1])));
  const base = chosenCommit("base", line, null);
  if (base > at) drawing.problems.add("From is later than To, so every change is shown in reverse.");

  const visible = (key) => cases.map((kase) => kase[key].slice(from, to + 1));
  const [least, most] = extent(visible("level"));
  const raw = chosenOf("raw", ["hide", "show"]) === "show";
  const scale = least > 0 ? chosenOf("scale", ["log", "linear"], most > 4 * least ? "log" : "linear") : "linear";
  const drawn = ["level", "low", "high", ...(raw ? ["values"] : [])].flatMap(visible);
  const yRange = extent(scale === "log" ? drawn.map((array) => array.filter((value) => value > 0)) : drawn);

  const zoom = zoomer(line, span, [from, to], at);
  const top = controls(
    line.picker,
    fields,
    least > 0 && choice("Axis", "scale", ["linear", "log"], scale),
    choice("Raw values", "raw", ["hide", "show"], raw ? "show" : "hide"),
    zoom.buttons,
  );
  if (least > most) return [top, notice("Nothing was measured between these commits. Choose All to see the rest.")];

  const marks = marksOf(line, name, shown);
  const box = h("div", {
    id: "chart",
    class: "chart",
    tabindex: 0,
    role: "group",
    "aria-label": `History of ${name}`,
    "aria-describedby": "chart-help",
    onkeydown: zoom.onKey,
  });
  const lines = cases.map((kase) => ({ ...kase, dots: raw && kase.values }));
  const pad = Math.max((to - from) * 0.01, 0.25);
  const view = {
    xRange: [from - pad, to + pad],
    xAxis: commitAxis(line.commits, from, to),
    yRange,
    log: scale === "log",
    points: to - from < 80,
    format: (value) => tick(value, cases[0].unit),
    tip: (index) => [
      h("p", {}, commitLine(line.commits[index])),
      shown.map(([label, kase], i) =>
        h("p", {}, keyOf(label, i), " ", h("b", {}, quantity(kase.level[index], kase.unit))),
      ),
    ],
  };
  mounts.push(() => drawChart(box, [...line.commits.keys()], lines, view, behaviour()));

  function behaviour() {
    const layer = h("div", { class: "marks" });
    const cursor = h("i", { class: "rule chosen" });
    const nearest = (plot, x) => Math.max(from, Math.min(to, Math.round(plot.posToVal(x, "x"))));
    const ready = (plot) => {
      plot.over.append(cursor, layer);
      selectByTouch(plot);
      // The click that ends a drag does not arrive here, because uPlot stops it.
      plot.over.addEventListener("click", (event) => {
        if (event.target === plot.over) zoom.choose(nearest(plot, event.offsetX));
      });
    };
    const draw = (plot) => {
      placeMarks(plot, layer, marks, line.commits);
      cursor.hidden = at < from || at > to;
      cursor.style.left = `${plot.valToPos(at, "x")}px`;
      cases.forEach((kase, i) => {
        const end = kase.level.findLastIndex((value, index) => value != null && index <= to);
        if (end >= from) drawShape(plot, i, end, kase.level[end]);
      });
    };
    const select = (plot) => {
      const { left, width } = plot.select;
      if (width > 0) zoom.show(nearest(plot, left), nearest(plot, left + width));
    };
    return {
      cursor: { drag: { x: true, dist: 6 } },
      hooks: { ready: [ready], draw: [draw], setSelect: [select] },
    };
  }

  const help =
    "The line is corrected for differences in the machine's speed between runs. The band is the confidence interval for comparing commits. " +
    "Drag to zoom, click to choose a commit. Keys: ← → to step, + − to zoom, 0 for all.";
  const caption = h("p", { id: "chart-help", class: "help" }, help);
  return [top, tooMany, h("div", { class: "card" }, legendOf(shown), box, caption), commitPanel(line, base, at, shown, marks)];
}

/** Commits are evenly spaced, and labelled by date unless too few days lie between them. */
function commitAxis(commits, from, to) {
  const byDate = new Date(commits[to].date) - new Date(commits[from].date) > 10 * 86400e3;
  const label = (commit) => (!commit ? "" : byDate ? day(commit) : commit.hash.slice(0, 7));
  const incrs = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]);
  return { space: 90, incrs, values: (_, ticks) => ticks.map((index) => label(commits[index])) };
}

/** The cases at the chosen commit, and their change from `base` or, without one, from their previous value. */
function commitPanel(line, base, at, shown, marks) {
  const rows = shown.map(([label, kase], index) => {
    const before = base ?? kase.level.findLastIndex((value, i) => value != null && i < at);
    const { level, low, high } = absolute(kase, kase.at(at));
    return [
      keyOf(label || (kase.label ?? kase.name), index),
      [quantity(level, kase.unit), low != null && h("small", {}, `${quantity(low, kase.unit)} to ${quantity(high, kase.unit)}`)],
      quantity(kase.values[at], kase.unit),
      before >= 0 ? changeCell(changeOf(kase, kase.at(before), kase.at(at))) : "-",
    ];
  });
  const since = base == null ? "From previous" : `From ${commitName(line.commits[base])}`;
  const head = [["Case"], ["Value", "number"], ["As measured", "number wide"], [since, "number"]];
  return h(
    "div",
    { id: "chosen", class: "card flush" },
    h(
      "div",
      { class: "caption", role: "status" },
      h("p", {}, commitLine(line.commits[at])),
      marks.filter((mark) => mark.at === at && mark.content).map((mark) => h("p", {}, mark.content)),
    ),
    table(head, rows),
  );
}
