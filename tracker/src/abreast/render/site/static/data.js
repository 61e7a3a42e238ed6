// Loads the files that data.py writes, each once and only when a view needs it.
"use strict";

const requested = new Map();
const received = new Map();

/** Each data file calls this. */
function receive(path, content) {
  received.set(path, content);
}

function load(path, prepare = (content) => content) {
  if (!requested.has(path)) {
    const arrival = new Promise((resolve, reject) => {
      const onload = () => resolve(received.get(path));
      const onerror = () => reject(new Error(`Could not load ${path}.js. Reload the page.`));
      document.head.append(h("script", { src: `${site.root}${path}.js?${site.version}`, onload, onerror }));
    });
    requested.set(path, arrival.then(prepare));
  }
  return requested.get(path);
}

/** Base64 of 32-bit floats, as numbers with `null` where there is none. */
function unpack(text) {
  const bytes = atob(text);
  const buffer = new Uint8Array(bytes.length).map((_, index) => bytes.charCodeAt(index)).buffer;
  return Array.from(new Float32Array(buffer), (value) => (Number.isFinite(value) ? value : null));
}

/** The line of history that the URL names, or the page's first, and the control that picks another. */
async function loadLine() {
  const { lines, folders } = document.getElementById("view").dataset;
  const labels = JSON.parse(lines);
  const index = Math.max(0, labels.indexOf(url.get("line")));
  const folder = folders.split(" ")[index];
  const picker = labels.length > 1 && choice("Runner", "line", labels, labels[index]);
  return { ...(await load(`${folder}/line`)), folder, picker };
}
