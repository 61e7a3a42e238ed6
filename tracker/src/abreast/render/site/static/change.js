// The change between two points {index, level, margin} of one case. Every page that colours such a change does it here.
"use strict";

/** The two ends of an interval around a level. The margin applies to its logarithm, unless the case is linear. */
function bandOf(kase, level, margin) {
  if (level == null || margin == null) return [null, null];
  return kase.linear ? [level - margin, level + margin] : [level * Math.exp(-margin), level * Math.exp(margin)];
}

/** The margin of a difference or a ratio, with the two errors taken as independent. */
function jointMargin(one, other) {
  return one == null || other == null ? null : Math.hypot(one, other);
}

/** `tone` is "worse" or "better" for a sure change past the threshold, and "unknown" without a number. */
function changeOf(kase, before, after) {
  const unknown = (text) => ({ text, interval: "", tone: "unknown", size: 0 });
  const [first, last] = [before.index, after.index].sort((a, b) => a - b);
  if (before.level == null || after.level == null) return unknown("not measured");
  if (kase.breaks.some((at) => at > first && at <= last)) return unknown("workload changed");
  const toneOf = (rose, isSure) => (!isSure ? "muted" : rose !== kase.higherIsBetter ? "worse" : "better");
  const margin = jointMargin(before.margin, after.margin);
  if (kase.linear) {
    const difference = after.level - before.level;
    const isSure = margin != null && Math.abs(difference) > margin;
    const text = (difference >= 0 ? "+" : "") + quantity(difference, kase.unit);
    return { text, interval: "", tone: toneOf(difference > 0, isSure), size: Number(isSure) };
  }
  // Where an event lies between exactly these commits, its own estimate is the better one, and the one on its page.
  const finding = kase.findings?.find(([from, to]) => from === before.index && to === after.index);
  const ratio = finding?.[2] ?? after.level / before.level;
  const [low, high] = finding?.slice(3) ?? bandOf(kase, ratio, margin);
  const size = Math.abs(Math.log(ratio));
  return {
    text: percent(ratio),
    interval: low == null ? "no interval" : `${percent(low)} to ${percent(high)}`,
    tone: toneOf(ratio > 1, low != null && (low > 1 || high < 1) && size > Math.log1p(kase.threshold)),
    size,
  };
}

function changeCell(change) {
  const tone = change.tone === "unknown" ? "muted" : change.tone;
  return [h("span", { class: tone }, change.text), " ", h("small", {}, change.interval)];
}
