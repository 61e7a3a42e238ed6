// A benchmark's page: loads its cases, and shows the view that the URL names.
"use strict";

function unpackCase(kase) {
  const arrays = ["values", "level", "low", "high"].map((key) => [key, unpack(kase[key])]);
  return { ...kase, ...Object.fromEntries(arrays), params: new Map(kase.params) };
}

follow(async (mounts) => {
  const { name, file } = document.getElementById("view").dataset;
  const line = await loadLine();
  const grid = await load(`${line.folder}/${file}`, (cases) => new Grid(cases.map(unpackCase), line));
  const overParameters = {
    scaling: ["Scaling", scalingView],
    heat: ["Heat map", heatView],
    ratios: ["Ratios", ratiosView],
  };
  const views = {
    history: ["History", historyView],
    ...(grid.keys.length ? overParameters : {}),
    source: ["Source", () => document.getElementById("source").content.cloneNode(true)],
  };
  const chosen = chosenOf("view", Object.keys(views));
  const tabs = Object.entries(views).map(([view, [text]]) =>
    h("a", { id: `tab-${view}`, href: url.with({ view }), "aria-current": view === chosen && "page" }, text),
  );
  return [h("nav", { class: "tabs", "aria-label": "Views" }, tabs), views[chosen][1]({ line, grid, name }, mounts)];
});
