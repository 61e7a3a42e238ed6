// A benchmark's history: the chart, its zoom, and the commit chosen on it.
"use strict";

function historyView({ line, grid, name }, mounts) {
  const { groups, fields } = grid.slice();
  const [shown, tooMany] = fewEnough(groups);
  const cases = shown.map(([, [kase]]) => kase);
  const last = line.commits.length - 1;
  const indexOf = (key) => (url.get(key) ? findCommit(line, url.get(key)).index : undefined);
  const [from, to] = [indexOf("from") ?? grid.oldest, indexOf("to") ?? last].sort((a, b) => a - b);
  const at = indexOf("at") ?? Math.min(to, Math.max(from, grid.newest));

  const visible = (key) => cases.map((kase) => kase[key].slice(from, to + 1));
  const [least, most] = extent(visible("level"));
  const raw = chosenOf("raw", ["hide", "show"]) === "show";
  const scale = least > 0 ? chosenOf("scale", ["log", "linear"], most > 4 * least ? "log" : "linear") : "linear";
  const drawn = ["level", "low", "high", ...(raw ? ["values"] : [])].flatMap(visible);
  const yRange = extent(scale === "log" ? drawn.map((array) => array.filter((value) => value > 0)) : drawn);

  const zoom = zoomer(line, grid.oldest, from, to, at);
  const top = controls(
    line.picker,
    fields,
    least > 0 && choice("Axis", "scale", ["linear", "log"], scale),
    choice("Raw values", "raw", ["hide", "show"], raw ? "show" : "hide"),
    zoom.buttons,
  );
  if (least > most) return [top, notice("Nothing was measured for this choice.")];

  const marks = marksOf(line, name, cases);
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
      shown.map(([label, [kase]], i) =>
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
      // uPlot swallows the click that ends a drag.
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
    "The line has the runner's effect taken out, and the band is its interval. " +
    "Drag to zoom, click to choose a commit. Keys: ← → to step, + − to zoom, 0 for all.";
  const caption = h("p", { id: "chart-help", class: "help" }, help);
  return [top, tooMany, h("div", { class: "card" }, legendOf(shown), box, caption), commitPanel(line, at, shown, marks)];
}

/** Every way to move along the history. Each only changes the URL. */
function zoomer(line, first, from, to, at) {
  const last = line.commits.length - 1;
  const within = (index) => Math.max(first, Math.min(last, index));
  const hash = (index) => shortHash(line.commits[within(index)]);
  // An end that is left open follows the history as it grows.
  const range = (start, end) => ({ from: start > first ? hash(start) : null, to: end < last ? hash(end) : null });
  const show = (start, end) => url.set(start < end ? range(start, end) : range(start - 1, end + 1));
  const resize = (factor) => {
    const width = Math.min(last - first, Math.max(2, Math.round((to - from) * factor)));
    const middle = at >= from && at <= to ? at : (from + to) / 2;
    const start = Math.max(first, Math.min(last - width, Math.round(middle - width / 2)));
    show(start, start + width);
  };
  const choose = (wanted, options) => {
    const index = within(wanted);
    const shift = Math.min(0, index - from) + Math.max(0, index - to);
    url.set({ at: hash(index), ...range(from + shift, to + shift) }, options);
  };
  const step = (index) => () => choose(index, { replace: true });
  const [closer, wider, whole] = [() => resize(0.5), () => resize(2), () => show(first, last)];
  const keys = { ArrowLeft: step(at - 1), ArrowRight: step(at + 1), Home: step(from), End: step(to) };
  Object.assign(keys, { "+": closer, "=": closer, "-": wider, 0: whole, Escape: whole });
  const button = (id, label, text, onclick) => h("button", { id, "aria-label": label, onclick }, text);
  return {
    show,
    choose,
    buttons: h(
      "div",
      { class: "zoom" },
      button("zoom-in", "Zoom in", "+", closer),
      button("zoom-out", "Zoom out", "−", wider),
      button("zoom-all", "Show all commits", "All", whole),
    ),
    onKey(event) {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    },
  };
}

/** Commits are evenly spaced, and labelled by date unless too few days lie between them. */
function commitAxis(commits, from, to) {
  const byDate = commits[to].date - commits[from].date > 10 * 86400;
  const label = (commit) => (!commit ? "" : byDate ? day(commit) : commit.hash.slice(0, 7));
  const incrs = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]);
  return { space: 90, incrs, values: (_, ticks) => ticks.map((index) => label(commits[index])) };
}

function commitPanel(line, at, shown, marks) {
  const rows = shown.map(([label, [kase]], index) => {
    const before = kase.level.findLastIndex((value, i) => value != null && i < at);
    const change = before >= 0 && changeOf(kase, before, at, pointOf(kase, before), pointOf(kase, at));
    const band = kase.low[at] != null && [kase.low, kase.high].map((end) => quantity(end[at], kase.unit));
    return [
      keyOf(label || kase.name, index),
      [quantity(kase.level[at], kase.unit), band && h("small", {}, band.join(" to "))],
      quantity(kase.values[at], kase.unit),
      change ? changeCell(change) : "-",
    ];
  });
  const head = [["Case"], ["Value", "number"], ["As measured", "number wide"], ["From previous", "number"]];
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
