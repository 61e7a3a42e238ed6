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

/** The value that the URL gives `key`, if it is one of `options`. */
function chosenOf(key, options, otherwise = options[0]) {
  return options.includes(url.get(key)) ? url.get(key) : otherwise;
}

function controls(...fields) {
  return h("div", { class: "controls" }, fields);
}
