// A benchmark's cases as a grid of parameter values, and the slices of it that the URL asks for.
"use strict";

const ALL = ""; // No value is empty: an empty string is written ''.
const UNSET = "(not set)"; // The value of a parameter that an older case did not have.

const loadGrid = (line, file) => load(`${line.folder}/${file}`, (content) => new Grid(content));
const valueOf = (kase, key) => kase.params.get(key) ?? UNSET;

class Grid {
  constructor({ cases, labels, focus, range }) {
    this.cases = cases.map((kase, position) => ({ ...kase, position, params: new Map(kase.params) }));
    this.labels = new Map(labels);
    /** The case that the page opens on, and the two commits that it first compares. */
    [this.focus, this.range] = [this.cases[focus], range];
    const keys = new Set([this.focus, ...this.cases].flatMap((kase) => [...kase.params.keys()]));
    this.values = new Map([...keys].map((key) => [key, [...new Set(this.cases.map((kase) => valueOf(kase, key)))]]));
    this.keys = [...keys].filter((key) => this.of(key).length > 1);
    for (const key of this.keys.filter((key) => this.isNumeric(key))) this.of(key).sort((a, b) => a - b);
  }

  of(key) {
    return this.values.get(key);
  }

  isNumeric(key) {
    return this.of(key).every((value) => Number.isFinite(Number(value)));
  }

  /** The parameters, best axis first: those that the suite still has, then numbers, then those with most values. */
  get axes() {
    const score = (key) => this.focus.params.has(key) * 1e9 + this.isNumeric(key) * 1e6 + this.of(key).length;
    return [...this.keys].sort((a, b) => score(b) - score(a));
  }

  /**
   * The cases picked by every parameter but `free`, with the fields that pick them.
   * `groups` splits them by the parameters set to "all", and maps each group's label to its cases.
   */
  slice(free = []) {
    for (const [key, value] of url.chosen()) {
      const name = key.slice(2);
      if (!key.startsWith("p.") || value === ALL || this.of(name)?.includes(value)) continue;
      drawing.problems.add(`The link asks for ${name} "${value}", which is not here. The default is shown.`);
    }
    const wanted = this.keys.map((key) => [key, url.get(`p.${key}`)]).filter(([key, value]) => this.of(key).includes(value));
    // Parameters that the reader left alone follow a case that exists with the chosen values, so the slice is not empty.
    const shared = (kase) => this.keys.filter((key) => valueOf(kase, key) === valueOf(this.focus, key)).length;
    const candidates = this.cases.filter((kase) => kase.span && wanted.every(([key, value]) => valueOf(kase, key) === value));
    const model = candidates.reduce((best, kase) => (shared(kase) > shared(best) ? kase : best), candidates[0] ?? this.focus);
    const picks = new Map();
    let lines = 1;
    for (const key of this.keys.filter((key) => !free.includes(key))) {
      const values = this.of(key);
      const fits = lines * values.length <= 8 && (!this.isNumeric(key) || this.keys.length === 1) && !values.includes(UNSET);
      picks.set(key, chosenOf(`p.${key}`, [ALL, ...values], fits ? ALL : valueOf(model, key)));
      if (picks.get(key) === ALL) lines *= values.length;
    }
    const open = [...picks.keys()].filter((key) => picks.get(key) === ALL);
    const cases = this.cases.filter((kase) => [...picks].every(([key, value]) => value === ALL || valueOf(kase, key) === value));
    const groups = new Map();
    for (const kase of cases) {
      const label = open.map((key) => this.label(key, valueOf(kase, key))).join(", ");
      groups.set(label, [...(groups.get(label) ?? []), kase]);
    }
    const fields = [...picks].map(([key, value]) => choice(key, `p.${key}`, [[ALL, "all"], ...this.options(key)], value));
    return { groups, fields, span: spanOf(cases) ?? this.range };
  }

  /** A value as it is shown, which for a long one is a short label. */
  text(value) {
    return this.labels.get(value) ?? value;
  }

  options(key) {
    return this.of(key).map((value) => [value, this.text(value)]);
  }

  /** A value as it is shown away from its parameter's name. */
  label(key, value) {
    return this.isNumeric(key) || ["True", "False", "None", UNSET].includes(value) ? `${key}=${value}` : this.text(value);
  }

  /** Whether the URL names exactly this case. */
  isChosen(kase) {
    return this.keys.every((key) => url.get(`p.${key}`) === valueOf(kase, key));
  }
}

/** The indices of the first and the last commit at which any of these cases has a value. */
function spanOf(cases) {
  const spans = cases.flatMap((kase) => kase.span ?? []);
  return spans.length ? [spans.reduce((a, b) => Math.min(a, b)), spans.reduce((a, b) => Math.max(a, b))] : null;
}

function caseAt(cases, ...pairs) {
  return cases.find((kase) => pairs.every(([key, value]) => valueOf(kase, key) === value));
}
