// Finds benchmarks, events, cases and commits that hold every word typed.
"use strict";

const MOST_FOUND = 50;
const searchField = document.getElementById("search");

searchField.addEventListener("input", () => url.set({ q: searchField.value }, { replace: true }));
searchField.focus();

/** A test of one entry of search_index.py against one word. */
function matcher(word, timeline) {
  // Commands print longer hashes than titles do, so both ends of a range are cut to the shorter form.
  const term = word.replace(/^([0-9a-f]{7})[0-9a-f]*\.{2,3}([0-9a-f]{7})[0-9a-f]*$/, "$1..$2");
  const isHash = /^[0-9a-f]{6,}$/.test(term);
  const commits = isHash ? timeline.flatMap((hash, index) => (hash.startsWith(term.slice(0, 10)) ? [index] : [])) : [];
  return ({ text, more, span }) =>
    `${text} ${more}`.toLowerCase().includes(term) || (span && commits.some((at) => at >= span[0] && at <= span[1]));
}

function entriesOf({ timeline, benchmarks, events, cases, commits }) {
  const entry = ([text, more, href, span]) => ({ text, more, href, span });
  const ofCase = ([text, more, benchmark, params]) => ({
    text,
    more,
    href: `${benchmarks[benchmark][2]}#${new URLSearchParams(caseKeys(Object.entries(params)))}`,
  });
  const kinds = { Benchmarks: benchmarks.map(entry), Events: events.map(entry), Cases: cases.map(ofCase), Commits: commits.map(entry) };
  return { timeline, kinds };
}

follow(async () => {
  const query = url.get("q") ?? "";
  if (searchField.value !== query) searchField.value = query;
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return notice("Type a benchmark, a parameter value, a tag, a hash or a commit's subject.");

  const { timeline, kinds } = await load("data/search", entriesOf);
  const tests = words.map((word) => matcher(word, timeline));
  const sections = Object.entries(kinds).flatMap(([kind, entries]) => {
    const found = entries.filter((entry) => tests.every((test) => test(entry)));
    if (!found.length) return [];
    const links = found.slice(0, MOST_FOUND).map(({ text, href }) => h("a", { href }, text));
    return h(
      "section",
      { id: kind.toLowerCase() },
      h("h2", {}, `${kind} `, h("span", { class: "count" }, found.length)),
      h("div", { class: "card flush found" }, links),
      found.length > MOST_FOUND && h("p", { class: "help" }, `These are the first ${MOST_FOUND} matches. Add a word to narrow the search.`),
    );
  });
  return sections.length ? sections : notice(`Nothing holds "${query}".`);
});
