// Every case between any two commits or tags.
"use strict";

const MOST_ROWS = 200;

async function pointsAt(line, index) {
  const block = await load(`${line.folder}/block${Math.floor(index / line.block)}`);
  const numbers = unpack(block[index % line.block]);
  return (row) => ({ level: numbers[3 * row], low: numbers[3 * row + 1], high: numbers[3 * row + 2] });
}

function changes(line, title, key, rows) {
  if (!rows.length) return null;
  const most = url.get(key) === "all" ? Infinity : { rest: 20, unknown: 20 }[key] ?? MOST_ROWS;
  const cells = ({ kase, before, after, change }) => {
    const view = new URLSearchParams([["line", line.label], ...kase.params.map(([k, v]) => [`p.${k}`, v])]);
    return [
      h("a", { href: `${kase.href}#${view}` }, kase.name),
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

function eventsBetween(line, base, head) {
  const inside = (at) => at != null && at > Math.min(base, head) && at <= Math.max(base, head);
  const events = line.events.filter((event) => inside(event.at) || inside(event.recovered));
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
  const base = commitChoice("From", "base", line, line.baseline);
  const head = commitChoice("To", "head", line, line.commits.length - 1);
  const filter = url.get("q") ?? "";
  const onchange = (event) => url.set({ q: event.target.value || null });
  const narrow = field("Cases that contain", h("input", { id: "set-q", value: filter, onchange }));
  const top = controls(line.picker, base.field, head.field, narrow);
  if (base.problem || head.problem) return [top, notice(base.problem ?? head.problem)];

  const loads = [load(`${line.folder}/cases`), pointsAt(line, base.index), pointsAt(line, head.index)];
  const [cases, beforeOf, afterOf] = await Promise.all(loads);
  const rows = cases
    .map((kase, row) => {
      const [before, after] = [beforeOf(row), afterOf(row)];
      return { kase, before, after, change: changeOf(kase, base.index, head.index, before, after) };
    })
    .filter(({ kase }) => kase.name.toLowerCase().includes(filter.trim().toLowerCase()))
    .sort((a, b) => b.change.size - a.change.size);
  const having = (tone) => rows.filter(({ change }) => change.tone === tone);
  const help =
    "The events are the findings. Below, each case is sorted by its own interval at just these two " +
    "commits, so among many cases a few will stand out by chance.";
  return [
    top,
    sides(line, base.index, head.index),
    eventsBetween(line, base.index, head.index),
    rows.length ? h("p", { class: "help" }, help) : notice("No case has such a name."),
    changes(line, "Worse", "worse", having("worse")),
    changes(line, "Better", "better", having("better")),
    changes(line, "No clear change", "rest", having("muted")),
    changes(line, "Not comparable", "unknown", having("unknown")),
  ];
});
