// One commit's values against a parameter: as they are, as rates, or as the ratio of two of them.
"use strict";

const NOTHING = { level: null, low: null, high: null };

/** A case as one runner measured it, so that cases can be set against each other. */
function measuredAt(kase, index) {
  if (kase?.values[index] == null) return NOTHING;
  const { level, low, high } = pointOf(kase, index);
  const value = kase.values[index];
  const moved = (end) => (end == null || !level ? null : (end * value) / level);
  return { level: value, low: moved(low), high: moved(high) };
}

/** `work` is "flops" or "bytes". It is known only for the latest workload. */
function rateAt(kase, index, work) {
  const { level, low, high } = measuredAt(kase, index);
  if (!kase?.[work] || !(level > 0) || kase.breaks.some((at) => at > index)) return NOTHING;
  const rate = (seconds) => (low > 0 ? kase[work] / seconds / 1e9 : null);
  return { level: kase[work] / level / 1e9, low: rate(high), high: rate(low) };
}

function scalingView({ line, grid }, mounts) {
  const { unit } = grid.focus;
  const RATES = { GFLOPS: "flops", "GB/s": "bytes" };
  const known = (rate) => unit === "seconds" && grid.cases.some((kase) => kase[RATES[rate]]);
  const measures = [unit === "seconds" ? "time" : "value", ...Object.keys(RATES).filter(known)];
  const measure = chosenOf("show", measures, measures.includes("GFLOPS") ? "GFLOPS" : measures[0]);
  const work = RATES[measure];
  const x = chosenOf("x", grid.axes);
  return curves(line, grid, mounts, {
    x,
    free: [x],
    fields: [measures.length > 1 && choice("Show", "show", measures, measure), choice("Against", "x", grid.keys, x)],
    title: `${work ? measure : measure.replace(/./, (letter) => letter.toUpperCase())} against ${x}`,
    unit: work ? "unit" : unit,
    point(cases, pair, index) {
      const kase = caseAt(cases, pair);
      return work ? rateAt(kase, index, work) : measuredAt(kase, index);
    },
  });
}

function ratiosView({ line, grid }, mounts) {
  const along = chosenOf("along", grid.keys, grid.keys.includes("device") ? "device" : grid.axes.at(-1));
  const values = grid.of(along);
  const under = chosenOf("under", values);
  const over = chosenOf("over", values, values.find((value) => value !== under));
  const others = grid.axes.filter((key) => key !== along);
  // With no other parameter, each value of this one is set against `under`.
  const x = others.length ? chosenOf("x", others) : along;
  return curves(line, grid, mounts, {
    x,
    free: [x, along],
    fields: [
      choice("Along", "along", grid.keys, along),
      x !== along && choice("Divide", "over", values, over),
      choice("By", "under", values, under),
      x !== along && choice("Against", "x", others, x),
    ],
    title: `${x === along ? "Each value" : grid.label(along, over)} over ${grid.label(along, under)}, against ${x}`,
    unit: "x",
    point(cases, pair, index) {
      const pick = (...pairs) => measuredAt(caseAt(cases, ...pairs), index);
      const found =
        x === along
          ? ratioOf(pick(pair), pick([along, under]))
          : ratioOf(pick(pair, [along, over]), pick(pair, [along, under]));
      return found ? { ...found, level: found.ratio } : NOTHING;
    },
  });
}

function curves(line, grid, mounts, { x, free, fields, title, unit, point }) {
  const commit = commitChoice("Commit", "head", line, grid.newest);
  const slice = grid.slice(free);
  const top = controls(line.picker, fields, slice.fields, commit.field);
  if (commit.problem) return [top, notice(commit.problem)];

  const values = grid.of(x);
  const pointsOf = (cases) => values.map((value) => point(cases, [x, value], commit.index));
  const all = [...slice.groups].map(([label, cases]) => [label, pointsOf(cases)]);
  const [shown, tooMany] = fewEnough(all.filter(([, points]) => points.some(({ level }) => level != null)));
  if (!shown.length) return [top, notice("Nothing was measured for this choice at this commit.")];

  const column = (points, key) => points.map((one) => one[key]);
  const lines = shown.map(([, p]) => ({ level: column(p, "level"), low: column(p, "low"), high: column(p, "high") }));
  const isRatio = unit === "x";
  const yRange = extent([...lines.flatMap(Object.values), isRatio ? [1] : []]);
  const logX = grid.isNumeric(x) && values[0] > 0;
  const xs = values.map((value, index) => (logX ? Math.log2(value) : index));
  const pad = (xs.at(-1) - xs[0]) * 0.05 || 1;
  const text = (value) => (isRatio && value != null ? `${quantity(value, "unit")}x` : quantity(value, unit));
  const view = {
    xRange: [xs[0] - pad, xs.at(-1) + pad],
    xAxis: { splits: () => xs, values: (plot) => spacedLabels(plot, xs, values) },
    yRange,
    log: yRange[0] > 0,
    format: (value) => tick(value, unit) + (isRatio ? "x" : ""),
    tip: (index) => [
      h("p", {}, `${x} = ${values[index]}`),
      shown.map(([label, points], i) => h("p", {}, keyOf(label, i), " ", h("b", {}, text(points[index].level)))),
    ],
  };
  const draw = (plot) =>
    lines.forEach(({ level }, i) => level.forEach((y, at) => y != null && drawShape(plot, i, xs[at], y)));
  const box = h("div", { id: "chart", class: "chart", role: "img", "aria-label": `${title}. A table follows.` });
  mounts.push(() => drawChart(box, xs, lines, view, { padding: [12, 22, 0, 0], hooks: { draw: [draw] } }));

  const cell = ({ level, low, high }) => [text(level), low != null && h("small", {}, `${text(low)} to ${text(high)}`)];
  const head = [[x], ...shown.map(([label], i) => [keyOf(label || "Value", i), "number"])];
  const rows = values.map((value, index) => [value, ...shown.map(([, points]) => cell(points[index]))]);
  const axes = view.log ? (logX ? "Both axes are logarithmic. " : "The vertical axis is logarithmic. ") : "";
  return [
    top,
    tooMany,
    h(
      "div",
      { class: "card" },
      h("div", { class: "heading" }, h("h3", {}, title), legendOf(shown)),
      box,
      h("p", { class: "help" }, `${axes}As measured at `, commitLine(line.commits[commit.index])),
    ),
    h("div", { class: "card flush", tabindex: 0 }, table(head, rows)),
  ];
}

/** The labels of an axis, less those that would run into the one before. */
function spacedLabels(plot, xs, values) {
  let free = -Infinity;
  return values.map((value, index) => {
    const label = value.length > 18 ? `${value.slice(0, 17)}…` : value;
    const [middle, half] = [plot.valToPos(xs[index], "x"), label.length * 3.6 + 3];
    if (middle - half < free) return "";
    free = middle + half;
    return label;
  });
}
