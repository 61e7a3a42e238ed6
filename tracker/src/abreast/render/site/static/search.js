// Finds benchmarks, events, cases and commits that hold every word typed.
"use strict";

const MOST_FOUND = 50;
const searchField = document.getElementById("search");

searchField.addEventListener("input", () => url.set({ q: searchField.value }, { replace: true }));
searchField.focus();

follow(async () => {
  const query = url.get("q") ?? "";
  if (searchField.value !== query) searchField.value = query;
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!terms.length) return notice("Type a benchmark, a parameter value, a tag, a hash or a commit's subject.");

  const sections = Object.entries(await load("data/search")).flatMap(([kind, entries]) => {
    const found = entries.filter(([text, more]) => {
      const all = `${text} ${more}`.toLowerCase();
      return terms.every((term) => all.includes(term));
    });
    if (!found.length) return [];
    const links = found.slice(0, MOST_FOUND).map(([text, , href]) => h("a", { href }, text));
    return h(
      "section",
      {},
      h("h2", {}, `${kind} `, h("span", { class: "count" }, found.length)),
      h("div", { class: "card flush found" }, links),
      found.length > MOST_FOUND && h("p", { class: "help" }, `The first ${MOST_FOUND}. Add a word to narrow them.`),
    );
  });
  return sections.length ? sections : notice(`Nothing holds "${query}".`);
});
