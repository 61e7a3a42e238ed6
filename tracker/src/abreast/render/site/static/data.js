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

/** Undoes `_packed` in data.py. Gives a function from a row's index to its numbers, with `null` for a gap. */
async function unpack({ width, columns, bytes }) {
  const text = atob(bytes);
  const compressed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) compressed[index] = text.charCodeAt(index);
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const [count, joined] = [planes.length / width, new Uint8Array(planes.length)];
  for (let byte = 0; byte < width; byte++) {
    for (let index = 0; index < count; index++) joined[index * width + byte] = planes[byte * count + index];
  }
  const numbers = new (width === 8 ? Float64Array : Float32Array)(joined.buffer);
  const orNull = (value) => (Number.isFinite(value) ? value : null);
  return (row) => Array.from(numbers.subarray(row * columns, (row + 1) * columns), orNull);
}

/** The labels and folders of the lines of history that this page can show. */
function pageLines() {
  const { lines, folders } = document.getElementById("view").dataset;
  return new Map(JSON.parse(lines).map((label, index) => [label, folders.split(" ")[index]]));
}

/** The line that the URL names, or the page's first, with the control that picks another. */
async function loadLine() {
  const lines = pageLines();
  const label = chosenOf("line", [...lines.keys()]);
  const picker = lines.size > 1 && choice("Runner", "line", [...lines.keys()], label);
  return { ...(await load(`${lines.get(label)}/line`)), folder: lines.get(label), picker };
}

/** Gives a function from any case of the line to its point {index, level, margin, absoluteMargin} at one commit. */
async function pointsAt(line, index) {
  const rows = await load(`${line.folder}/block${Math.floor(index / line.commitsInAFile)}`, unpack);
  return (kase) => {
    const number = (part) => (kase ? rows(3 * kase.row + part)[index % line.commitsInAFile] : null);
    return { index, level: number(0), margin: number(1), absoluteMargin: number(2) };
  };
}

/** The case at `position` in its benchmark's file, with its arrays over all the commits of the line. */
async function withHistory(line, file, kase, position) {
  const rows = await load(`${line.folder}/${file}.${Math.floor(position / line.casesInAFile)}`, unpack);
  const [level, margin, absoluteMargin, values] = [0, 1, 2, 3].map((part) => rows(4 * (position % line.casesInAFile) + part));
  const bands = level.map((value, index) => bandOf(kase, value, margin[index]));
  return {
    ...kase,
    level,
    values,
    low: bands.map(([low]) => low),
    high: bands.map(([, high]) => high),
    at: (index) => ({ index, level: level[index], margin: margin[index], absoluteMargin: absoluteMargin[index] }),
  };
}
