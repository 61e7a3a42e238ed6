// Makes a benchmark's CSV in the browser, for a site without the files. The table is that of spreadsheet.py.
"use strict";

/** Prefixes a quote to text that a spreadsheet would run as a formula. A negative number is left alone. */
function csvText(text) {
  const safe = /^\s*[=+\-@]/.test(text) && !/^-(\d+\.?\d*|\.\d+)$/.test(text) ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** The text in pieces, one for each case, since the whole can be longer than a string may be. */
async function csvOf(file) {
  const lines = await Promise.all(
    [...pageLines().values()].map(async (folder) => {
      const line = { ...(await load(`${folder}/line`)), folder };
      return [line, (await loadGrid(line, file)).cases];
    }),
  );
  const keys = [...new Set(lines.flatMap(([, cases]) => cases.flatMap((kase) => [...kase.params.keys()])))];
  const [before, after] = [["runner", "commit", "date"], ["unit", "measured", "level", "low", "high"]];
  const names = keys.map((key) => ([...before, ...after].includes(key) ? `param_${key}` : csvText(key)));
  const pieces = [`${[...before, ...names, ...after].join()}\r\n`];
  for (const [line, cases] of lines) {
    for (const [position, kase] of cases.entries()) {
      const { values, level, low, high } = await withHistory(line, file, kase, position);
      const about = [...keys.map((key) => kase.params.get(key) ?? ""), kase.unit].map(csvText);
      const digits = kase.unit === "seconds" ? 7 : 10;
      const rows = line.commits.map(({ hash, date }, index) => {
        const numbers = [values, level, low, high].map((array) => array[index]);
        if (numbers.every((number) => number == null)) return "";
        const cells = numbers.map((number) => (number == null ? "" : Number(number.toPrecision(digits))));
        return `${[csvText(line.label), hash, date, ...about, ...cells].join()}\r\n`;
      });
      pieces.push(rows.join(""));
    }
  }
  return pieces;
}

document.getElementById("make-csv")?.addEventListener("click", async ({ target }) => {
  const { file } = document.getElementById("view").dataset;
  target.disabled = true;
  try {
    const href = URL.createObjectURL(new Blob(await csvOf(file), { type: "text/csv" }));
    h("a", { href, download: `${file}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60e3);
  } catch (error) {
    document.getElementById("view").prepend(notice(error.message));
  }
  target.disabled = false;
});
