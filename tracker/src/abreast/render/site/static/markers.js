// The events, runner changes and tags along the top of a history chart.
"use strict";

const MARKER_SIGNS = { runner: "⇄", everything: "≈", workload: "✂", unbuilt: "×" };
const EVENT_SIGNS = { regression: "!", creep: "↗", improvement: "✓" };

/** What concerns these cases, the most important first: {at, sign, tone, text, content}. */
function marksOf(line, benchmark, cases) {
  const events = [...new Set(cases.flatMap((kase) => kase.events))].map((index) => line.events[index]);
  events.sort((a, b) => (b.tone === "bad") - (a.tone === "bad"));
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

/** Lays the marks over the plot as links. One that would cover a more important one waits for a zoom. */
function placeMarks(plot, layer, marks, commits) {
  const width = plot.over.clientWidth;
  const x = (index) => Math.max(0, Math.min(width, plot.valToPos(index, "x")));
  const placed = [];
  const elements = [];
  for (const mark of marks) {
    const [left, right] = [x(mark.previous ?? mark.at), x(mark.at)];
    if (right > left) {
      elements.push(h("i", { class: `span ${mark.tone}`, style: `left: ${left}px; width: ${right - left}px` }));
    }
    const isTag = mark.tone === "release";
    const covers = (other) => other.isTag === isTag && Math.abs(other.right - right) < (isTag ? 64 : 22);
    if (mark.at < plot.scales.x.min || mark.at > plot.scales.x.max || placed.some(covers)) continue;
    placed.push({ isTag, right });
    const label = `${mark.text}, at ${commits[mark.at].hash.slice(0, 7)}`;
    const style = `left: ${right}px`;
    const href = url.with({ at: shortHash(commits[mark.at]) });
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
