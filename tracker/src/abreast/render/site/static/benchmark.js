// A benchmark's page: loads its cases, and shows the view that the URL names.
"use strict";

follow(async (mounts) => {
  const { name, file } = document.getElementById("view").dataset;
  const line = await loadLine();
  const grid = await loadGrid(line, file);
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
  // The site's Compare page opens on the commits that are chosen here.
  const carried = [...url.chosen()].filter(([key]) => ["line", "base", "head"].includes(key));
  document.getElementById("nav-compare").hash = new URLSearchParams(carried);
  const content = await views[chosen][1]({ line, grid, name, file }, mounts);
  return [h("nav", { class: "tabs", "aria-label": "Views" }, tabs), content];
});
