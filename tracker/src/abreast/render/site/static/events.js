// Filters and sorts the rows of the events page.
"use strict";

const ROWS_AT_FIRST = 50;
const FILTERS = {
  status: ["Status", ["", "any"], "open", ["sure", "open, not doubtful"], ["doubtful", "open and doubtful"], "accepted", "recovered",
    ["holding", "improvement, still present"], ["lost", "improvement, later lost"]],
  kind: ["Kind", ["", "any"], "regression", "creep", "improvement"],
  size: ["Size", ["", "any"], ["5", "5% or more"], ["10", "10% or more"], ["25", "25% or more"], ["100", "2x or more"]],
  sort: ["Sort by", ["size", "size"], ["newest", "newest first"], ["oldest", "oldest first"], ["cases", "number of cases"]],
};
const ORDERS = {
  size: (a, b) => b.size - a.size,
  newest: (a, b) => b.position - a.position,
  oldest: (a, b) => a.position - b.position,
  cases: (a, b) => b.cases - a.cases,
};

const sections = [...document.querySelectorAll("section.events")].map((section) => [section, [...section.querySelectorAll(".row")]]);

follow(async () => {
  const [chosen, fields] = [{}, []];
  for (const [key, [label, ...options]] of Object.entries(FILTERS)) {
    chosen[key] = chosenOf(key, options.map((option) => [option].flat()[0]));
    fields.push(choice(label, key, options, chosen[key]));
  }
  drawing.used = {}; // These defaults are the same at every publish, so the address need not hold them.
  const name = url.get("benchmark") ?? "";
  const matches = ({ dataset: row }) =>
    (!chosen.status || row.status.split(" ").includes(chosen.status)) &&
    (!chosen.kind || row.kind === chosen.kind) &&
    row.size >= Math.log1p(chosen.size / 100) &&
    row.names.toLowerCase().includes(name.toLowerCase());

  let total = 0;
  for (const [section, rows] of sections) {
    const found = rows.filter(matches).sort((a, b) => ORDERS[chosen.sort](a.dataset, b.dataset));
    const shown = url.get(section.id) === "all" ? found : found.slice(0, ROWS_AT_FIRST);
    const all = h("a", { href: url.with({ [section.id]: "all" }) }, `Show all ${found.length}`);
    fill(section.querySelector(".card"), shown);
    fill(section.querySelector(".count"), found.length);
    fill(section.querySelector(".more"), shown.length < found.length && all);
    section.hidden = !found.length;
    total += found.length;
  }
  fields.splice(2, 0, field("Benchmark", textInput("benchmark", name, { list: "benchmarks" })));
  return [controls(fields), sections.length > 0 && !total && notice("No event matches these filters.")];
});
