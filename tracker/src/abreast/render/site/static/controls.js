// Labelled fields that write one key of the URL.
"use strict";

function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** An option is a value, or [value, text]. */
function choice(label, key, options, chosen) {
  const items = options.map((option) => {
    const [value, text] = Array.isArray(option) ? option : [option, option];
    return h("option", { value, selected: value === chosen }, text);
  });
  const onchange = (event) => url.set({ [key]: event.target.value });
  return field(label, h("select", { id: `set-${key}`, onchange }, items));
}

/** It writes to the URL on Enter or on leaving it, also when a redraw has put half-typed text back into it. */
function textInput(key, value, attributes = {}) {
  const commit = ({ target }) => {
    if (target.value === target.dataset.committed) return;
    target.dataset.committed = target.value;
    // Deferred until the focus has arrived in the next field, so that the redraw knows where to put it back.
    setTimeout(() => url.set({ [key]: target.dataset.committed.trim() || null }));
  };
  const events = { onchange: commit, onblur: commit, onkeydown: (event) => event.key === "Enter" && commit(event) };
  const plain = { spellcheck: "false", autocomplete: "off" };
  return h("input", { id: `set-${key}`, value, "data-committed": value, ...plain, ...events, ...attributes });
}

/**
 * The value that the URL gives `key`, if it is one of `options`. Any other value is pointed out, unless it is in
 * `known`, which holds values that are valid in another view.
 */
function chosenOf(key, options, otherwise = options[0], known = []) {
  const value = url.get(key);
  if (options.includes(value)) return (drawing.used[key] = value);
  if (value === null || known.includes(value)) drawing.used[key] = otherwise ?? null;
  else drawing.problems.add(`The link asks for ${key.replace(/^p\./, "")} "${value}", which is not here. The default is shown.`);
  return otherwise;
}

function controls(...fields) {
  return h("div", { class: "controls" }, fields);
}
