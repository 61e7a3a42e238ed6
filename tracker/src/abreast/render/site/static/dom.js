// Builds elements. Text only ever enters the page as text nodes, never as markup.
// The scripts are not modules, because browsers refuse those on a page opened from disk.
"use strict";

const site = document.documentElement.dataset;

function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, children);
  return element;
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

function notice(text) {
  return h("p", { class: "notice", role: "status" }, text);
}

/** `head` is [text, class] for each column, and the classes apply to the cells below too. */
function table(head, rows) {
  const cells = (row) => row.map((cell, column) => h("td", { class: head[column][1] }, cell));
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, head.map(([text, kind]) => h("th", { class: kind }, text)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, cells(row)))),
  );
}

/** The keys of the URL that pick a case, from its [parameter, value] pairs. */
function caseKeys(params) {
  return Object.fromEntries([...params].map(([key, value]) => [`p.${key}`, value]));
}

function eventLink(event) {
  return [
    h("span", { class: `pill ${event.tone}` }, event.status),
    " ",
    h("a", { href: site.root + event.href }, event.title),
  ];
}
