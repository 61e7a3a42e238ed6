// Numbers as words.py writes them.
"use strict";

// Made once, since making a format takes far longer than using it.
const WHOLE = new Intl.NumberFormat("en");

const SCALES = new Map([
  ["seconds", [[1, "s"], [1e-3, "ms"], [1e-6, "us"], [1e-9, "ns"]]],
  ["bytes", [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]],
]);

function scaled(value, unit) {
  const scales = SCALES.get(unit) ?? [[1, unit === "unit" ? "" : unit]];
  const [scale, name] = scales.find(([size]) => Math.abs(value) >= 0.9995 * size) ?? scales.at(-1);
  return [value / scale, name];
}

function quantity(value, unit) {
  if (value == null) return "-";
  const [number, name] = scaled(value, unit);
  const whole = (Math.abs(number) >= 99.95 && Math.abs(number) < 1e9) || number === 0;
  return `${whole ? WHOLE.format(Math.round(number)) : number.toPrecision(3)} ${name}`.trim();
}

/** For an axis: as many digits as the tick has, and a unit only where it scales. */
function tick(value, unit) {
  const [number, name] = scaled(value, SCALES.has(unit) && value ? unit : "unit");
  const notation = Math.abs(number) >= 1e6 ? "compact" : "standard";
  return `${number.toLocaleString("en", { maximumSignificantDigits: 5, notation })} ${name}`.trim();
}

function percent(ratio) {
  if (ratio >= 10) return `${Number(ratio.toPrecision(3))}x`;
  if (ratio > 0 && ratio < 0.01) return `${((ratio - 1) * 100).toFixed(Math.min(9, -Math.floor(Math.log10(ratio)) - 2))}%`;
  return `${ratio >= 1 ? "+" : ""}${((ratio - 1) * 100).toFixed(Math.abs(ratio - 1) < 0.0995 ? 1 : 0)}%`;
}

function plural(count, noun) {
  return `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function day(commit) {
  return commit.date.slice(0, 10);
}
