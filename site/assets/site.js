// Sorting and filtering. Every page is complete without this file.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function sortBy(header) {
  const table = header.closest("table");
  const numeric = header.matches(".c-number, .c-rank");
  const was = header.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : header.matches(".c-number");
  all("th[aria-sort]", table).forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const collator = new Intl.Collator(document.documentElement.lang, { numeric: true });
  const rows = all("tbody tr", table).map((row) => [row.cells[header.cellIndex].dataset.value, row]);
  rows.sort(([a], [b]) => {
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (numeric ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
  });
  table.tBodies[0].append(...rows.map(([, row]) => row));
}

for (const header of all(".board thead th:not(.c-plot)")) {
  if (header.closest("table").tBodies[0].rows.length < 2) continue;
  const button = document.createElement("button");
  button.append(...header.childNodes);
  button.addEventListener("click", () => sortBy(header));
  header.append(button);
}

function enableFilters(filters) {
  const [search, verdict, showing, noMatch] = ["search", "verdict", "showing", "no-match"].map(
    (id) => document.getElementById(id),
  );
  const rows = all(".board").flatMap((board) => {
    const heading = board.querySelector("h3")?.textContent ?? "";
    return all("tbody tr", board).map((row) => [row, `${heading} ${row.textContent}`.toLowerCase()]);
  });
  function apply() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const active = Boolean(words.length || verdict.value);
    for (const [row, text] of rows) {
      const wanted = !verdict.value || row.dataset.verdict === verdict.value;
      row.hidden = !wanted || !words.every((word) => text.includes(word));
    }
    for (const group of all(".board, .part")) {
      group.hidden = active && !group.querySelector("tbody tr:not([hidden])");
    }
    const shown = rows.filter(([row]) => !row.hidden).length;
    const text = showing.dataset.text.replace("{shown}", shown).replace("{total}", rows.length);
    showing.textContent = active ? text : "";
    noMatch.hidden = !active || shown > 0;
  }
  filters.hidden = false;
  filters.addEventListener("input", apply);
  addEventListener("pageshow", apply); // going back restores the fields
}

all(".filters").forEach(enableFilters);

// Only the browser knows where the site is served from.
for (const line of all("#paste")) {
  if (location.protocol.startsWith("http")) {
    const root = new URL(line.dataset.root, location.href).href;
    line.textContent = line.textContent.replaceAll("SITE_URL/", () => root);
  }
}
