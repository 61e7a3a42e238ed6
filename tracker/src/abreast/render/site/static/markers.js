// The events, runner changes and tags along the top of a history chart.
"use strict";

const MARKER_SIGNS = { runner: "⇄", everything: "≈", workload: "✂", unbuilt: "×" };
const EVENT_SIGNS = { regression: "!", creep: "↗", improvement: "✓" };

/** What concerns these [label, case] pairs, the most important first: {at, sign, tone, text, content}. */
function marksOf(line, benchmark, cases) {
  const order = ["bad", "warn", "good", "past"];
  const events = cases
    .flatMap(([label, kase]) => kase.marks.map((mark) => ({ ...mark, title: `${label} ${mark.title}`.trim() })))
    .sort((a, b) => order.indexOf(a.tone) - order.indexOf(b.tone));
  const ofEvent = (event) => ({
    ...event,
    sign: EVENT_SIGNS[event.kind],
    text: `${event.status}: ${event.title}`,
    content: eventLink(event),
  });
  const ofEnd = (event) => ({
    at: event.recovered,
    sign: "↩",
    tone: "past",
    text: `End of: ${event.title}`,
    content: ["End of ", eventLink(event)],
  });
  const ofMarker = (marker) => ({
    ...marker,
    sign: MARKER_SIGNS[marker.kind],
    tone: "note",
    content: [h("span", { class: "pill past" }, marker.kind), ` ${marker.text}`],
  });
  const concerns = (marker) => !marker.benchmarks.length || marker.benchmarks.includes(benchmark);
  return [
    ...events.map(ofEvent),
    ...events.filter((event) => event.recovered != null).map(ofEnd),
    ...line.markers.filter(concerns).map(ofMarker).sort((a, b) => (a.kind === "runner") - (b.kind === "runner")),
    ...line.commits.flatMap(({ tags }, at) =>
      tags.length ? [{ at, sign: tags[0], tone: "release", text: `Tag ${tags[0]}` }] : [],
    ),
  ];
}

/** Lays the marks over the plot as links. A mark that would cover a more important one is left out. */
function placeMarks(plot, layer, marks, commits) {
  const width = plot.over.clientWidth;
  const x = (index) => Math.max(0, Math.min(width, plot.valToPos(index, "x")));
  const placed = [];
  const [elements, spans] = [[], new Set()];
  for (const mark of marks) {
    const [left, right] = [x(mark.previous ?? mark.at), x(mark.at)];
    if (right > left && !spans.has(`${left} ${right}`)) {
      spans.add(`${left} ${right}`);
      elements.push(h("i", { class: `span ${mark.tone}`, style: `left: ${left}px; width: ${right - left}px` }));
    }
    const isTag = mark.tone === "release";
    const covers = (other) => other.isTag === isTag && Math.abs(other.right - right) < (isTag ? 64 : 22);
    if (mark.at < plot.scales.x.min || mark.at > plot.scales.x.max || placed.some(covers)) continue;
    placed.push({ isTag, right });
    const label = `${mark.text}, at ${commits[mark.at].hash.slice(0, 7)}`;
    const style = `left: ${right}px`;
    const href = url.with({ base: null, head: shortHash(commits[mark.at]) });
    const link = { id: `mark-${isTag}-${mark.at}`, href, style, title: label, "aria-label": label };
    elements.push(
      h("i", { class: `rule ${mark.tone}`, style }),
      h("a", { ...link, class: `mark ${mark.tone}` }, mark.sign),
    );
  }
  const focused = layer.contains(document.activeElement) && document.activeElement.id;
  fill(layer, elements);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}
