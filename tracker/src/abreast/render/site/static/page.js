// What every page does: relative times, changes in the table of benchmarks, copy buttons, forms and the search key.
"use strict";

for (const time of document.querySelectorAll("time")) {
  const moment = new Date(time.dateTime);
  const minutes = (moment - Date.now()) / 60e3;
  const [unit, size] = [["day", 1440], ["hour", 60]].find(([, size]) => -minutes >= size) ?? ["minute", 1];
  time.title = moment.toUTCString();
  if (minutes < 1 && minutes > -30 * 1440) {
    const relative = new Intl.RelativeTimeFormat("en").format(Math.round(minutes / size), unit);
    time.textContent = minutes > -1 ? "just now" : relative;
  }
}

// The page is static, so its verdict can grow old long after it was published.
const oldVerdict = document.getElementById("old");
if (oldVerdict && new Date(oldVerdict.dataset.after) < Date.now()) oldVerdict.hidden = false;

for (const cell of document.querySelectorAll("[data-change]")) {
  fill(cell, changeCell(changeOf(...JSON.parse(cell.dataset.change))));
}

for (const button of document.querySelectorAll("[data-copy]")) {
  let timer;
  button.addEventListener("click", async () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // Browsers keep the clipboard from pages served over plain HTTP.
    }
    clearTimeout(timer);
    timer = setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

for (const form of document.querySelectorAll("form[action]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(`${form.getAttribute("action")}#${new URLSearchParams(new FormData(form))}`);
  });
}

// Not a link, which would overwrite the view in the fragment.
document.getElementById("skip").addEventListener("click", () => document.querySelector("main").focus());

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    document.getElementById("search").focus();
  }
});
