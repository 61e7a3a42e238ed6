const ROW = 44;
const frames = JSON.parse(document.getElementById("frames").textContent);
const [flame, detail, find] = ["flame", "detail", "find"].map((id) => document.getElementById(id));
const root = { function: "One call", where: "", text: "", base: 0, head: 0, callees: [] };
for (const frame of frames) {
  frame.callees = [];
  frame.caller = frames[frame.parent] ?? root;
  frame.caller.callees.push(frame);
  if (frame.caller === root) for (const side of ["base", "head"]) root[side] += frame[side];
}
const largest = Math.max(...frames.map((frame) => Math.abs(frame.head - frame.base))) || 1;
let zoomed = root;

function time(seconds) {
  const units = [[1, "s"], [1e-3, "ms"], [1e-6, "us"], [1e-9, "ns"]];
  const [scale, unit] = units.find(([size]) => seconds >= 0.9995 * size) ?? units[3];
  return seconds ? `${(seconds / scale).toPrecision(3)} ${unit}` : "0";
}

const change = (frame) => (frame.head < frame.base ? "-" : "+") + time(Math.abs(frame.head - frame.base));
const describe = (frame) =>
  `${change(frame)} (${time(frame.base)} -> ${time(frame.head)})  ${frame.function}  ${frame.where}` +
  `${frame.touched ? "  * changed" : ""}\n${frame.text}`;

function box(frame, depth, left, width) {
  const button = document.createElement("button");
  const line = frame.text ? frame.where.slice(frame.where.lastIndexOf(":")) : "";
  button.appendChild(document.createElement("b")).textContent =
    `${frame.touched ? "* " : ""}${change(frame)} ${frame.function}${line}`;
  button.appendChild(document.createElement("span")).textContent = frame.text || frame.where;
  button.title = describe(frame);
  button.classList.add(frame.head < frame.base ? "better" : "worse");
  button.classList.toggle("touched", Boolean(frame.touched));
  button.classList.toggle("dim", !button.title.toLowerCase().includes(find.value.toLowerCase()));
  const strength = 50 * Math.min(1, Math.abs(frame.head - frame.base) / largest) ** 0.7;
  button.style.cssText = `top:${depth * ROW}px;left:${left}%;width:${width}%;--strength:${strength}%`;
  button.onfocus = button.onmouseenter = () => (detail.textContent = describe(frame));
  button.onclick = () => {
    zoomed = frame;
    draw().focus();
  };
  return flame.appendChild(button);
}

// Returns the box that is zoomed in on.
function draw() {
  const side = document.querySelector("[name=side]:checked").value;
  while (zoomed.caller && !zoomed[side]) zoomed = zoomed.caller;
  const above = [];
  for (let frame = zoomed.caller; frame; frame = frame.caller) above.unshift(frame);
  flame.replaceChildren();
  above.forEach((frame, depth) => box(frame, depth, 0, 100));
  let deepest = 0;
  const descend = (frame, depth, left) => {
    const width = (100 * frame[side]) / zoomed[side];
    if (width < 0.15) return null;
    const button = box(frame, depth, left, width);
    deepest = Math.max(deepest, depth);
    for (const callee of frame.callees) {
      descend(callee, depth + 1, left);
      left += (100 * callee[side]) / zoomed[side];
    }
    return button;
  };
  const top = descend(zoomed, above.length, 0);
  flame.style.height = `${(deepest + 1) * ROW}px`;
  detail.textContent = describe(zoomed);
  return top;
}

document.addEventListener("input", draw);
draw();
