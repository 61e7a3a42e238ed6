// The fragment of the URL holds the whole view. Controls change the URL, and pages draw from it.
"use strict";

const url = {
  get: (key) => new URLSearchParams(location.hash.slice(1)).get(key),

  /** The fragment after these changes. `null` removes a key. */
  with(changes) {
    const view = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(changes)) {
      if (value === null) view.delete(key);
      else view.set(key, value);
    }
    return `#${view}`;
  },

  /** `replace` is for small steps, such as a key press, that would flood the Back button. */
  set(changes, { replace = false } = {}) {
    history[replace ? "replaceState" : "pushState"](null, "", url.with(changes));
    dispatchEvent(new HashChangeEvent("hashchange"));
  },
};

/** Keeps #view filled with what `draw` gives. `draw` may queue work for when its elements are in place. */
function follow(draw) {
  const view = document.getElementById("view");
  let newest = 0;
  let undo = [];
  async function update() {
    const mine = ++newest;
    const mounts = [];
    const content = await draw(mounts).catch((error) => notice(error.message));
    if (mine !== newest) return;
    const focused = view.contains(document.activeElement) && document.activeElement.id;
    const scrolled = scrollY;
    // Taking a focused field away fires its `change` event, which would start another update.
    const hush = (event) => event.stopPropagation();
    view.addEventListener("change", hush, true);
    undo.forEach((step) => step());
    fill(view, content);
    view.removeEventListener("change", hush, true);
    undo = mounts.map((mount) => mount());
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    scrollTo(scrollX, scrolled);
  }
  addEventListener("hashchange", update);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", update);
  update();
}
