// A benchmark's cases as a grid of parameter values, and the slices of it that the URL asks for.
"use strict";

const ALL = ""; // No value is empty: an empty string is written ''.

class Grid {
  constructor(cases, line) {
    this.cases = cases;
    this.values = new Map();
    for (const kase of cases) {
      for (const [key, value] of kase.params) {
        this.values.set(key, (this.values.get(key) ?? new Set()).add(value));
      }
    }
    for (const [key, set] of this.values) this.values.set(key, [...set]);
    this.keys = [...this.values.keys()].filter((key) => this.of(key).length > 1);
    for (const key of this.keys.filter((key) => this.isNumeric(key))) this.of(key).sort((a, b) => a - b);

    const lastOf = (kase) => kase.level.findLastIndex((value) => value != null);
    const firstOf = (kase) => kase.level.findIndex((value) => value != null);
    this.newest = Math.max(0, ...cases.map(lastOf));
    this.oldest = Math.min(this.newest, ...cases.map(firstOf).filter((index) => index >= 0));
    // A page opens on a case that regressed, if there is one, or else on the last that still runs.
    const concern = (kase) => Math.max(0, ...kase.events.map((i) => (line.events[i].tone === "bad" ? 2 : 1)));
    const rank = (kase) => concern(kase) * line.commits.length * 2 + lastOf(kase);
    this.focus = cases.reduce((best, kase) => (rank(kase) >= rank(best) ? kase : best));
  }

  of(key) {
    return this.values.get(key);
  }

  isNumeric(key) {
    return this.of(key).every((value) => Number.isFinite(Number(value)));
  }

  /** The parameters, best axis first: numbers, then those with most values. */
  get axes() {
    const score = (key) => this.isNumeric(key) * 1e6 + this.of(key).length;
    return [...this.keys].sort((a, b) => score(b) - score(a));
  }

  /**
   * The cases picked by every parameter but `free`, with the fields that pick them.
   * `groups` splits them by the parameters set to "all", and maps each group's label to its cases.
   */
  slice(free = []) {
    const picks = new Map();
    let lines = 1;
    for (const key of this.keys.filter((key) => !free.includes(key))) {
      const fits = lines * this.of(key).length <= 8 && (!this.isNumeric(key) || this.keys.length === 1);
      if (fits) lines *= this.of(key).length;
      const otherwise = fits ? ALL : (this.focus.params.get(key) ?? ALL);
      picks.set(key, chosenOf(`p.${key}`, [ALL, ...this.of(key)], otherwise));
    }
    const open = [...picks.keys()].filter((key) => picks.get(key) === ALL);
    const groups = new Map();
    for (const kase of this.cases) {
      if (![...picks].every(([key, value]) => value === ALL || kase.params.get(key) === value)) continue;
      const label = open.map((key) => this.label(key, kase.params.get(key))).join(", ");
      groups.set(label, [...(groups.get(label) ?? []), kase]);
    }
    const fields = [...picks].map(([key, value]) =>
      choice(key, `p.${key}`, [[ALL, "all"], ...this.of(key)], value),
    );
    return { groups, fields };
  }

  label(key, value) {
    if (value === undefined) return `no ${key}`;
    return this.isNumeric(key) || ["True", "False", "None"].includes(value) ? `${key}=${value}` : value;
  }
}

function caseAt(cases, ...pairs) {
  return cases.find((kase) => pairs.every(([key, value]) => kase.params.get(key) === value));
}

function pointOf(kase, index) {
  return { level: kase.level[index], low: kase.low[index], high: kase.high[index] };
}
