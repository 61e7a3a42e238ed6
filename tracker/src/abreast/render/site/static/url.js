// The fragment of the URL holds the whole view. Controls change the URL, and pages draw from it.
//
// Once a view is drawn, the defaults that it used are written into the address too, so that a copied link shows the
// same data after the next publish. What the reader chose is kept apart, in the history entry's state, so that
// defaults are worked out afresh when a choice changes.
"use strict";

const url = {
  /** What the reader, or the link that they followed, chose. A query such as `?q=` counts too. */
  chosen() {
    const view = new URLSearchParams(history.state?.chosen ?? (location.hash.slice(1) || location.search));
    if (view.has("at") && !view.has("head")) view.set("head", view.get("at")); // Older links say `at`.
    view.delete("at");
    return view;
  },

  get: (key) => url.chosen().get(key),

  /** The fragment after these changes. `null` removes a key. */
  with(changes) {
    const view = url.chosen();
    for (const [key, value] of Object.entries(changes)) {
      if (value === null) view.delete(key);
      else view.set(key, value);
    }
    return `#${view}`;
  },

  /** `replace` is for small steps, such as a key press, that would flood the Back button. */
  set(changes, { replace = false } = {}) {
    history[replace ? "replaceState" : "pushState"](null, "", location.pathname + url.with(changes));
    dispatchEvent(new HashChangeEvent("hashchange"));
  },
};

/** What the view that is being drawn has to say about the URL. */
const drawing = {
  /** The value that it used for each key, whether chosen or by default. */
  used: {},
  /** What is wrong with the link, such as an unknown commit. */
  problems: new Set(),
};

/** Keeps #view filled with what `draw` gives. `draw` may queue work for when its elements are in place. */
function follow(draw) {
  const view = document.getElementById("view");
  let [newest, queue, undo] = [0, Promise.resolve(), []];

  async function update(mine) {
    if (mine !== newest) return;
    Object.assign(drawing, { used: {}, problems: new Set() });
    const mounts = [];
    const content = await draw(mounts).catch((error) => notice(error.message));
    if (mine !== newest) return;
    const restore = rememberFocus(view);
    // Taking a focused field away fires these events, which would commit text that is still being typed.
    const silence = (event) => event.stopPropagation();
    for (const type of ["change", "blur"]) view.addEventListener(type, silence, true);
    undo.forEach((step) => step());
    fill(view, [...drawing.problems].map(notice), content);
    for (const type of ["change", "blur"]) view.removeEventListener(type, silence, true);
    undo = mounts.map((mount) => mount());
    restore();
    if (Object.keys(drawing.used).length) {
      history.replaceState({ chosen: `${url.chosen()}` }, "", location.pathname + url.with(drawing.used));
    }
  }

  // Updates run one at a time, since they share `drawing`.
  const request = () => {
    const mine = ++newest;
    queue = queue.then(() => update(mine)).catch(reportError);
  };
  addEventListener("hashchange", request);
  addEventListener("popstate", request);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", request);
  request();
}

/** Gives a function that brings back the scroll position, the focus and any half-typed text, after a redraw. */
function rememberFocus(view) {
  const old = view.contains(document.activeElement) ? document.activeElement : {};
  const { id, value, selectionStart, selectionEnd } = old;
  const typing = old instanceof HTMLInputElement && value !== old.dataset.committed;
  const scrolled = scrollY;
  return () => {
    const element = id && document.getElementById(id);
    if (element) {
      element.focus({ preventScroll: true });
      if (typing) element.value = value;
      if (element.value === value) element.setSelectionRange?.(selectionStart, selectionEnd);
    }
    scrollTo(scrollX, scrolled);
  };
}
