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

/** The index of the commit under `key` in the URL. One that is not found is pointed out, and gives `otherwise`. */
function chosenCommit(key, line, otherwise) {
  const typed = url.get(key)?.trim();
  const { index = otherwise, problem } = typed ? findCommit(line, typed) : {};
  if (problem) drawing.problems.add(`${problem}${index == null ? "" : ` ${commitName(line.commits[index])} is shown.`}`);
  else if (index != null) drawing.used[key] = shortHash(line.commits[index]);
  return index;
}

/** The From and To commits of a comparison, each with its field. */
function commitRange(line, usualBase, usualHead) {
  const head = commitChoice("To", "head", line, usualHead);
  // A chosen commit that is older than the usual start is compared with the one before it.
  const base = commitChoice("From", "base", line, usualBase < head.index ? usualBase : Math.max(0, head.index - 1));
  if (base.index > head.index) drawing.problems.add("From is later than To, so every change is shown in reverse.");
  return [base, head];
}

/** The commit under `key` in the URL, with a field to change it. */
function commitChoice(label, key, line, otherwise) {
  const index = chosenCommit(key, line, otherwise);
  const typed = url.get(key)?.trim();
  const list = h("datalist", { id: `list-${key}` });
  const suggest = () => {
    if (list.children.length) return;
    const newest = [...line.commits].reverse();
    const tagged = newest.flatMap((commit) => commit.tags.map((tag) => [tag, commit]));
    const all = [...tagged, ...newest.slice(0, 2000).map((commit) => [shortHash(commit), commit])];
    fill(list, all.map(([value, commit]) => h("option", { value }, `${day(commit)} ${commit.subject}`)));
  };
  const invalid = Boolean(typed && findCommit(line, typed).problem);
  const attributes = { list: list.id, size: 12, "aria-invalid": invalid && "true", onfocus: suggest };
  return { index, field: field(label, [textInput(key, typed || commitName(line.commits[index]), attributes), list]) };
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
