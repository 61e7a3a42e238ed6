// Moving along a history chart with buttons, keys and drags. Each only changes the URL.
"use strict";

/** `first` and `last` bound the whole chart, `from` and `to` the part in view, and `at` is the chosen commit. */
function zoomer(line, [first, last], [from, to], at) {
  const within = (index) => Math.max(first, Math.min(last, index));
  const hash = (index) => shortHash(line.commits[within(index)]);
  const range = (start, end) => ({ from: start > first ? hash(start) : null, to: end < last ? hash(end) : null });
  const show = (start, end) => url.set(start < end ? range(start, end) : range(start - 1, end + 1));
  const resize = (factor) => {
    const width = Math.min(last - first, Math.max(2, Math.round((to - from) * factor)));
    const middle = at >= from && at <= to ? at : (from + to) / 2;
    const start = Math.max(first, Math.min(last - width, Math.round(middle - width / 2)));
    show(start, start + width);
  };
  const choose = (wanted, options) => {
    const index = within(wanted);
    const shift = Math.min(0, index - from) + Math.max(0, index - to);
    url.set({ base: null, head: hash(index), ...range(from + shift, to + shift) }, options);
  };
  const step = (index) => () => choose(index, { replace: true });
  const [closer, wider, whole] = [() => resize(0.5), () => resize(2), () => show(first, last)];
  const keys = { ArrowLeft: step(at - 1), ArrowRight: step(at + 1), Home: step(from), End: step(to) };
  Object.assign(keys, { "+": closer, "=": closer, "-": wider, 0: whole, Escape: whole });
  const button = (id, label, text, onclick) => h("button", { id, "aria-label": label, onclick }, text);
  return {
    show,
    choose,
    buttons: h(
      "div",
      { class: "zoom" },
      button("zoom-in", "Zoom in", "+", closer),
      button("zoom-out", "Zoom out", "−", wider),
      button("zoom-all", "Show all commits", "All", whole),
    ),
    onKey(event) {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    },
  };
}

/** uPlot selects only with a mouse, so this selects the stretch that a finger or a pen drags over. */
function selectByTouch(plot) {
  let start = null;
  const place = (event) => Math.max(0, Math.min(plot.over.clientWidth, event.clientX - plot.over.getBoundingClientRect().left));
  const select = (end, isDone) => {
    const width = Math.abs(end - start) > 12 ? Math.abs(end - start) : 0;
    plot.setSelect({ left: Math.min(start, end), width, top: 0, height: plot.over.clientHeight }, isDone);
    if (isDone) start = null;
  };
  plot.over.addEventListener("pointerdown", (event) => (start = event.pointerType === "mouse" ? null : place(event)));
  plot.over.addEventListener("pointermove", (event) => start != null && select(place(event), false));
  plot.over.addEventListener("pointerup", (event) => start != null && select(place(event), true));
  plot.over.addEventListener("pointercancel", () => start != null && select(start, true)); // The page scrolls instead.
}
