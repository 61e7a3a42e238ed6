// Naming, finding and choosing commits.
"use strict";

const shortHash = (commit) => commit.hash.slice(0, 10);
const commitName = (commit) => commit.tags[0] ?? commit.hash.slice(0, 7);

/** The index of the commit that a tag, the branch or the start of a hash means. */
function findCommit(line, typed) {
  const text = typed.trim();
  const lower = text.toLowerCase();
  const where = (test) => line.commits.flatMap((commit, index) => (test(commit) ? [index] : []));
  const found = [
    where((commit) => commit.tags.includes(text)),
    ["head", site.branch.toLowerCase()].includes(lower) ? [line.commits.length - 1] : [],
    where((commit) => commit.tags.some((tag) => tag.toLowerCase() === lower)),
    where((commit) => commit.hash.startsWith(lower)),
  ].find((indices) => indices.length);
  if (!found) return { problem: `"${text}" is not a tag or commit that this runner measured.` };
  if (found.length > 1) return { problem: `"${text}" fits ${found.length} commits. Type more of it.` };
  return { index: found[0] };
}

/** The commit under `key` in the URL, with a field to change it. Check `problem` before `index`. */
function commitChoice(label, key, line, otherwise) {
  const typed = url.get(key)?.trim();
  const found = typed ? findCommit(line, typed) : { index: otherwise };
  const list = h("datalist", { id: `list-${key}` });
  const suggest = () => {
    if (list.children.length) return;
    const newest = [...line.commits].reverse();
    const tagged = newest.flatMap((commit) => commit.tags.map((tag) => [tag, commit]));
    const all = [...tagged, ...newest.slice(0, 2000).map((commit) => [shortHash(commit), commit])];
    fill(list, all.map(([value, commit]) => h("option", { value }, `${day(commit)} ${commit.subject}`)));
  };
  const input = h("input", {
    id: `set-${key}`,
    list: list.id,
    value: typed || commitName(line.commits[otherwise]),
    size: 12,
    spellcheck: "false",
    autocomplete: "off",
    "aria-invalid": found.problem && "true",
    onfocus: suggest,
    onchange: (event) => url.set({ [key]: event.target.value.trim() || null }),
  });
  return { ...found, field: field(label, [input, list]) };
}

function commitLine(commit) {
  const href = site.commitUrl && site.commitUrl + encodeURIComponent(commit.hash);
  return [
    h(href ? "a" : "span", { class: "hash", href: href || null }, commit.hash.slice(0, 7)),
    commit.tags.map((tag) => [" ", h("span", { class: "tag" }, tag)]),
    ` ${commit.subject} `,
    h("span", { class: "muted nowrap" }, day(commit)),
  ];
}

function sides(line, base, head) {
  const side = (label, index) => h("p", {}, h("span", {}, label), commitLine(line.commits[index]));
  return h("div", { class: "sides" }, side("From", base), side("To", head));
}
