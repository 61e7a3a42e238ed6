// One commit's values against a parameter: as they are, as rates, or as the ratio of two of them.
"use strict";

const NOTHING = { level: null, low: null, high: null };

/** A case's value with the interval of that value by itself, which is wider than the band of its history. */
function absolute(kase, { level, absoluteMargin }) {
  if (level == null) return NOTHING;
  const [low, high] = bandOf(kase, level, absoluteMargin);
  return { level, low, high };
}

/** `work` is "flops" or "bytes". It is known only for the latest workload. */
function rate(kase, point, work) {
  if (!kase?.[work] || !(point.level > 0) || kase.breaks.some((at) => at > point.index)) return NOTHING;
  return absolute(kase, { ...point, level: kase[work] / point.level / 1e9 });
}

function quotient(over, under) {
  if (!(over.level > 0 && under.level > 0)) return NOTHING;
  const relative = ({ low, high }) => (low > 0 ? Math.log(high / low) / 2 : null);
  return absolute({}, { level: over.level / under.level, absoluteMargin: jointMargin(relative(over), relative(under)) });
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
    point(cases, pair, pointOf) {
      const kase = caseAt(cases, pair);
      return work ? rate(kase, pointOf(kase), work) : absolute(kase, pointOf(kase));
    },
  });
}

function ratiosView({ line, grid }, mounts) {
  const along = chosenOf("along", grid.keys, grid.keys.includes("device") ? "device" : grid.axes.at(-1));
  const values = grid.of(along);
  // The values that the suite still has come first, and those of another parameter are left from an earlier choice.
  const newest = (value) => spanOf(grid.cases.filter((kase) => valueOf(kase, along) === value))?.[1] ?? -1;
  const current = [...values].sort((a, b) => newest(b) - newest(a));
  const known = [...grid.values.values()].flat();
  const under = chosenOf("under", values, current[0], known);
  const over = chosenOf("over", values, current.find((value) => value !== under), known);
  const others = grid.axes.filter((key) => key !== along);
  // With no other parameter, each value of this one is set against `under`.
  const x = others.length ? chosenOf("x", others, others[0], grid.keys) : along;
  return curves(line, grid, mounts, {
    x,
    free: [x, along],
    fields: [
      choice("Along", "along", grid.keys, along),
      x !== along && choice("Divide", "over", grid.options(along), over),
      choice("By", "under", grid.options(along), under),
      x !== along && choice("Against", "x", others, x),
    ],
    title: `${x === along ? "Each value" : grid.label(along, over)} over ${grid.label(along, under)}, against ${x}`,
    unit: "x",
    point(cases, pair, pointOf) {
      const pick = (...pairs) => {
        const kase = caseAt(cases, ...pairs);
        return absolute(kase, pointOf(kase));
      };
      if (x === along) return quotient(pick(pair), pick([along, under]));
      return quotient(pick(pair, [along, over]), pick(pair, [along, under]));
    },
  });
}

async function curves(line, grid, mounts, { x, free, fields, title, unit, point }) {
  const slice = grid.slice(free);
  const commit = commitChoice("Commit", "head", line, slice.span[1]);
  const top = controls(line.picker, fields, slice.fields, commit.field);

  const pointOf = await pointsAt(line, commit.index);
  const has = (cases, value) => point(cases, [x, value], pointOf).level != null;
  const values = grid.of(x).filter((value) => [...slice.groups.values()].some((cases) => has(cases, value)));
  const measured = [...slice.groups].filter(([, cases]) => values.some((value) => has(cases, value)));
  const pointsOf = (cases) => values.map((value) => point(cases, [x, value], pointOf));
  const [shown, tooMany] = fewEnough(measured.map(([label, cases]) => [label, pointsOf(cases)]));
  if (!shown.length) return [top, notice("Nothing was measured for this choice at this commit.")];
  const labels = values.map((value) => grid.text(value));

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
    xAxis: { splits: () => xs, values: (plot) => spacedLabels(plot, xs, labels) },
    yRange,
    log: yRange[0] > 0,
    format: (value) => tick(value, unit) + (isRatio ? "x" : ""),
    tip: (index) => [
      h("p", {}, `${x} = ${labels[index]}`),
      shown.map(([label, points], i) => h("p", {}, keyOf(label, i), " ", h("b", {}, text(points[index].level)))),
    ],
  };
  const draw = (plot) =>
    lines.forEach(({ level }, i) => level.forEach((y, at) => y != null && drawShape(plot, i, xs[at], y)));
  const box = h("div", { id: "chart", class: "chart", role: "img", "aria-label": `${title}. A table follows.` });
  mounts.push(() => drawChart(box, xs, lines, view, { padding: [12, 22, 0, 0], hooks: { draw: [draw] } }));

  const cell = ({ level, low, high }) => [
    text(level),
    level != null && h("small", {}, low == null ? "no interval" : `${text(low)} to ${text(high)}`),
  ];
  const head = [[x], ...shown.map(([label], i) => [keyOf(label || "Value", i), "number"])];
  const rows = labels.map((value, index) => [value, ...shown.map(([, points]) => cell(points[index]))]);
  const axes = view.log ? (logX ? "Both axes are logarithmic. " : "The vertical axis is logarithmic. ") : "";
  return [
    top,
    tooMany,
    h(
      "div",
      { class: "card" },
      h("div", { class: "heading" }, h("h3", {}, title), legendOf(shown)),
      box,
      h("p", { class: "help" }, `${axes}Values on a typical recent runner, with 95% intervals, at `, commitLine(line.commits[commit.index])),
    ),
    h("div", { class: "card flush", tabindex: 0 }, table(head, rows)),
  ];
}

/** The labels of an axis, without those that would overlap the one before. */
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
