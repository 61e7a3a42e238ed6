// What the history and the curves share: uPlot set up with the site's colours, axes and shapes.
"use strict";

const SHAPES = ["●", "■", "▲", "◆", "▼", "✚", "★", "✖"];
const MOST_LINES = SHAPES.length;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const lineColour = (index) => colour(`line${index}`);

/** A line's shape and label. The shape tells lines apart where colour does not. */
function keyOf(label, index) {
  return [h("span", { class: "shape", style: `color: var(--line${index})` }, SHAPES[index]), label];
}

function legendOf(shown) {
  const keys = shown.map(([label], index) => label && h("span", {}, keyOf(label, index)));
  return h("div", { class: "legend" }, keys);
}

/** The first groups that a chart has room for, and a note on the rest. */
function fewEnough(groups) {
  const all = [...groups];
  const note = `Showing ${MOST_LINES} of ${all.length} lines. Choose a value above to see the others.`;
  return [all.slice(0, MOST_LINES), all.length > MOST_LINES && notice(note)];
}

function extent(arrays) {
  let [least, most] = [Infinity, -Infinity];
  for (const array of arrays) {
    for (const value of array) {
      if (value != null) [least, most] = [Math.min(least, value), Math.max(most, value)];
    }
  }
  return [least, most];
}

/** Round numbers for a log axis. uPlot's own leave a range of less than a decade bare. */
function logTicks(least, most) {
  const ticks = [];
  if (most / least < 4) {
    const rough = (most - least) / 6;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].find((digit) => digit * power >= rough) * power;
    for (let count = Math.ceil(least / step); count * step <= most; count++) ticks.push(count * step);
    return ticks;
  }
  const digits = most / least < 20 ? [1, 1.5, 2, 3, 5, 7] : most / least < 300 ? [1, 2, 5] : [1];
  for (let power = Math.floor(Math.log10(least)); power <= Math.log10(most); power++) {
    ticks.push(...digits.map((digit) => digit * 10 ** power));
  }
  return ticks.filter((value) => value >= least && value <= most);
}

function axis(options) {
  const font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return { font, stroke: colour("muted"), ticks: { show: false }, grid: { show: false }, ...options };
}

function drawShape(plot, index, x, y) {
  const { ctx } = plot;
  ctx.save();
  ctx.font = `${16 * devicePixelRatio}px sans-serif`;
  [ctx.textAlign, ctx.textBaseline, ctx.fillStyle] = ["center", "middle", lineColour(index)];
  ctx.fillText(SHAPES[index], plot.valToPos(x, "x", true), plot.valToPos(y, "y", true));
  ctx.restore();
}

/**
 * Draws `lines` ({level, low, high, dots}) against `xs` in `box`. Gives a function that takes it down.
 * `view` is {xRange, xAxis, yRange, log, format, tip}; `options` are uPlot's.
 */
function drawChart(box, xs, lines, view, options) {
  const [data, series, bands] = [[xs], [{}], []];
  const add = (values, style) => {
    data.push(view.log ? values.map((value) => (value > 0 ? value : null)) : values);
    series.push({ width: 0, spanGaps: true, points: { show: false }, ...style });
  };
  lines.forEach((line, index) => {
    const stroke = lineColour(index);
    const dot = (size, fill) => ({ show: true, size, width: 0, fill });
    add(line.high, { stroke: "transparent" });
    add(line.low, { stroke: "transparent" });
    bands.push({ series: [series.length - 2, series.length - 1], fill: `${stroke}2e` });
    if (line.dots) add(line.dots, { paths: () => null, points: dot(4, `${stroke}70`) });
    add(line.level, { stroke, width: 1.75, ...(view.points && { points: dot(4, stroke) }) });
  });

  const [least, most] = view.yRange;
  const margin = Math.max((most - least) * 0.08, Math.abs(most) * 0.02) || 1;
  const factor = Math.max((most / least) ** 0.08, 1.02);
  const floor = least >= 0 ? Math.max(0, least - margin) : least - margin;
  const yRange = view.log ? [least / factor, most * factor] : [floor, most + margin];
  const tip = h("div", { class: "tip", hidden: true });
  const moveTip = (plot) => {
    const { idx, left } = plot.cursor;
    tip.hidden = idx == null || left < 0;
    if (tip.hidden) return;
    fill(tip, view.tip(idx));
    const beside = left > plot.over.clientWidth / 2 ? left - tip.offsetWidth - 14 : left + 14;
    tip.style.left = `${Math.max(-60, Math.min(beside, plot.over.clientWidth - tip.offsetWidth))}px`;
  };
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const settings = {
    ...size(),
    padding: [30, 22, 0, 0],
    legend: { show: false },
    pxAlign: false,
    series,
    bands,
    scales: {
      x: { time: false, range: () => view.xRange },
      y: { distr: view.log ? 3 : 1, range: () => yRange },
    },
    axes: [
      axis({ size: 34, ...view.xAxis }),
      axis({
        size: 64,
        grid: { stroke: colour("grid"), width: 1 },
        values: (_, ticks) => ticks.map(view.format),
        ...(view.log && { splits: () => logTicks(...yRange), filter: (_, ticks) => ticks }),
      }),
    ],
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false, setScale: false } },
    hooks: { setCursor: [moveTip] },
  };
  const plot = new uPlot(uPlot.assign(settings, options), data, box);
  plot.over.append(tip);
  const watcher = new ResizeObserver(() => box.clientWidth !== plot.width && plot.setSize(size()));
  watcher.observe(box);
  return () => {
    watcher.disconnect();
    plot.destroy();
  };
}
