// The change between two points of a history. It is arithmetic on their bands, not a verdict.
"use strict";

/** The ratio of two points {level, low, high}. Their errors are taken as independent, as in overview.py. */
function ratioOf(after, before) {
  if (!(after.level > 0 && before.level > 0)) return null;
  const ratio = after.level / before.level;
  if (!(after.low > 0 && before.low > 0)) return { ratio, low: null, high: null };
  const down = Math.hypot(Math.log(after.level / after.low), Math.log(before.high / before.level));
  const up = Math.hypot(Math.log(after.high / after.level), Math.log(before.level / before.low));
  return { ratio, low: ratio * Math.exp(-down), high: ratio * Math.exp(up) };
}

/** `tone` is "worse" or "better" for a sure change past the threshold, and "unknown" without a number. */
function changeOf(kase, base, head, before, after) {
  const unknown = (text) => ({ text, interval: "", tone: "unknown", size: 0 });
  if (before.level == null || after.level == null) return unknown("not measured");
  if (kase.breaks.some((at) => at > Math.min(base, head) && at <= Math.max(base, head))) {
    return unknown("workload changed");
  }
  const direction = after.level > before.level !== kase.higherIsBetter ? "worse" : "better";
  const found = ratioOf(after, before);
  if (!found) {
    const difference = after.level - before.level;
    const known = after.low != null && before.low != null;
    const apart = known && (after.low > before.high || after.high < before.low);
    const text = (difference >= 0 ? "+" : "") + quantity(difference, kase.unit);
    return { text, interval: "", tone: apart ? direction : "muted", size: apart ? 1 : 0 };
  }
  const { ratio, low, high } = found;
  const size = Math.abs(Math.log(ratio));
  return {
    text: percent(ratio),
    interval: low == null ? "no interval" : `${percent(low)} to ${percent(high)}`,
    tone: low != null && (low > 1 || high < 1) && size > Math.log1p(kase.threshold) ? direction : "muted",
    size,
  };
}

function changeCell(change) {
  const tone = change.tone === "unknown" ? "muted" : change.tone;
  return [h("span", { class: tone }, change.text), " ", h("small", {}, change.interval)];
}
