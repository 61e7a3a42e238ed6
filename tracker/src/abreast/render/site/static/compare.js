// Every case between any two commits or tags.
"use strict";

const MOST_ROWS = 200;

function changes(linkTo, title, key, rows) {
  if (!rows.length) return null;
  const most = url.get(key) === "all" ? Infinity : { rest: 20, unknown: 20 }[key] ?? MOST_ROWS;
  const cells = ({ kase, before, after, change }) => {
    return [
      h("a", { href: linkTo(kase) }, kase.label ?? kase.name),
      changeCell(change),
      quantity(before.level, kase.unit),
      quantity(after.level, kase.unit),
    ];
  };
  const head = [["Case"], ["Change", "number"], ["Before", "number wide"], ["After", "number wide"]];
  const all = h("a", { href: url.with({ [key]: "all" }) }, `Show all ${rows.length}`);
  return h(
    "section",
    { id: key },
    h("h2", {}, `${title} `, h("span", { class: "count" }, rows.length)),
    h("div", { class: "card flush" }, table(head, rows.slice(0, most).map(cells))),
    rows.length > most && h("p", { class: "more" }, all),
  );
}

function eventsBetween(all, base, head) {
  const inside = (at) => at != null && at > Math.min(base, head) && at <= Math.max(base, head);
  const events = all.filter((event) => inside(event.at) || inside(event.recovered));
  const item = (event) => h("p", {}, !inside(event.at) && "End of ", eventLink(event));
  const items = events.length ? events.map(item) : h("p", { class: "muted" }, "None between these commits.");
  return h(
    "section",
    { id: "events" },
    h("h2", {}, "Events ", h("span", { class: "count" }, events.length)),
    h("div", { class: "card list", tabindex: 0 }, items),
  );
}

follow(async () => {
  const line = await loadLine();
  const { cases, pages, events, range } = await load(`${line.folder}/cases`);
  const [base, head] = commitRange(line, ...range);
  const filter = url.get("q") ?? "";
  const top = controls(line.picker, base.field, head.field, field("Cases that contain", textInput("q", filter)));

  const [beforeOf, afterOf] = await Promise.all([pointsAt(line, base.index), pointsAt(line, head.index)]);
  const named = cases.filter((kase) => `${kase.name} ${kase.label ?? ""}`.toLowerCase().includes(filter.toLowerCase()));
  const rows = named
    .map((kase) => {
      const [before, after] = [beforeOf(kase), afterOf(kase)];
      return { kase, before, after, change: changeOf(kase, before, after) };
    })
    .filter(({ before, after }) => before.level != null || after.level != null)
    .sort((a, b) => b.change.size - a.change.size);
  const view = { line: line.label, base: shortHash(line.commits[base.index]), head: shortHash(line.commits[head.index]) };
  const linkTo = (kase) => `${pages[kase.benchmark]}#${new URLSearchParams({ ...view, ...caseKeys(kase.params) })}`;
  const having = (tone) => rows.filter(({ change }) => change.tone === tone);
  const help =
    "Rely on the events above. The tables below judge each case by its confidence interval at only these two " +
    "commits, so among many cases a few will stand out by chance.";
  return [
    top,
    sides(line, base.index, head.index),
    eventsBetween(events, base.index, head.index),
    rows.length ? h("p", { class: "help" }, help) : notice(named.length ? "Neither commit has a value." : "No case has such a name."),
    changes(linkTo, "Worse", "worse", having("worse")),
    changes(linkTo, "Better", "better", having("better")),
    changes(linkTo, "No clear change", "rest", having("muted")),
    changes(linkTo, "Not comparable", "unknown", having("unknown")),
  ];
});
