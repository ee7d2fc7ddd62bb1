// Sorting, filtering and copying. Every page is complete without this file.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const fromAddress = (name) => new URLSearchParams(location.search).get(name) ?? "";

// The address holds the view, so that it can be shared, reloaded and read in another language.
function remember(name, value) {
  const address = new URL(location);
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  history.replaceState(null, "", address);
  updateLanguageLinks();
}

// Call `show` now, and whenever Back or Forward changes the address. A browser restores the old
// values of fields just after these events, so `show` waits until it has.
function followAddress(show) {
  show();
  for (const event of ["popstate", "pageshow"]) addEventListener(event, () => setTimeout(show));
}

function updateLanguageLinks() {
  for (const link of all("a.language")) Object.assign(link, { search: location.search, hash: location.hash });
}

function clearSortMarks(table) {
  for (const header of all("th[aria-sort]", table)) header.removeAttribute("aria-sort");
}

function sortBy(header, descending) {
  const table = header.closest("table");
  const numeric = header.matches(".c-number, .c-rank");
  clearSortMarks(table);
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const collator = new Intl.Collator(document.documentElement.lang, { numeric: true });
  const rows = all("tbody tr", table).map((row) => [row.cells[header.cellIndex].dataset.value, row]);
  // Ties keep the page's own order, whatever was sorted before.
  rows.sort(([, a], [, b]) => a.dataset.place - b.dataset.place);
  rows.sort(([a], [b]) => {
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (numeric ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
  });
  table.tBodies[0].append(...rows.map(([, row]) => row));
}

function enableSorting(table) {
  const name = `sort-${table.dataset.key}`;
  const rows = all("tbody tr", table);
  const sortedAtFirst = table.querySelector("th[aria-sort]");
  rows.forEach((row, place) => (row.dataset.place = place));
  for (const header of all("thead th:not(.c-plot)", table)) {
    const [button, column] = [document.createElement("button"), header.cellIndex + 1];
    button.append(...header.childNodes);
    button.addEventListener("click", () => {
      const was = header.getAttribute("aria-sort");
      const descending = was ? was === "ascending" : header.matches(".c-number");
      sortBy(header, descending);
      remember(name, descending ? -column : column);
    });
    header.append(button);
  }
  // The table is sorted again only if the address asks for another order than the one it has.
  let shown = "";
  table.addEventListener("click", () => (shown = fromAddress(name)));
  followAddress(() => {
    if (shown === fromAddress(name)) return;
    shown = fromAddress(name);
    const header = table.tHead.rows[0].cells[Math.abs(shown) - 1];
    if (header) return sortBy(header, shown < 0);
    clearSortMarks(table);
    sortedAtFirst?.setAttribute("aria-sort", "ascending");
    table.tBodies[0].append(...rows);
  });
}

// Read an address as people paste it. `folders` are those below its repository's branch.
function parseAddress(word) {
  const bare = word.replace(/[?#].*/, "").replace(/^(?:https?:\/\/|git@)(?:www\.)?([^/:]+)[/:]/, "$1/");
  const [repository, below = ""] = bare.split(/(?:\/-)?\/(?:tree|blob)\/[^/]*/);
  return { repository: repository.replace(/(\.git)?\/?$/, ""), folders: below.split("/").filter(Boolean) };
}

// An address within a skill's folder finds that skill. One above the skills finds the whole package.
function atAddress(word, rows) {
  const { repository, folders } = parseAddress(word);
  const own = rows.filter(({ repositories }) => repositories.some((one) => `/${one}/`.includes(`/${repository}/`)));
  const below = folders.map((folder) => `${folder}/`).join("");
  // A skill may have moved since its card was made, and some cards have no path.
  const name = folders.includes("skills") ? folders[folders.lastIndexOf("skills") + 1] : folders[0];
  const isThere = ({ skill, path }) => (path && below.startsWith(`${path}/`)) || (skill && skill === name);
  const skills = own.filter(isThere).map(({ skill }) => skill);
  if (skills.length) return own.filter(({ skill }) => skills.includes(skill));
  const holdsSkills = ["", "skills/"].includes(below) || own.some(({ path }) => path.startsWith(below));
  const isOfTheOnlySkill = below === "skill.md/" && own.some(({ path }) => path === ".");
  return holdsSkills || isOfTheOnlySkill || below === "readme.md/" ? own : [];
}

// Dots and dashes count as spaces, and a number is matched whole: "opus 5.5" finds opus-5-5.
const spaced = (text) => ` ${text.toLowerCase().replace(/[\s._/·@,-]+/g, " ").trim()} `;

function withWord(word, rows) {
  const wanted = /^[\d.-]+$/.test(word) ? spaced(word) : spaced(word).trim();
  return rows.filter(({ names }) => names.includes(wanted));
}

// What a search reads of a row: its names and its verdict, and none of its figures.
function searchable(row) {
  const heading = row.closest(".board").querySelector("h3");
  const repositories = row.dataset.addresses.toLowerCase().split(" ").filter(Boolean).map((x) => parseAddress(x).repository);
  const shown = [heading, ...all(".c-name, .c-pill .pill", row)].map((one) => one?.textContent ?? "");
  const [skill, path] = [row.dataset.skill.toLowerCase(), (row.dataset.path ?? "").toLowerCase()];
  const isListed = !row.closest("[data-only-in-search]");
  return { row, repositories, skill, path, isListed, names: spaced([...shown, skill, ...repositories].join(" ")) };
}

function enableFilters(filters) {
  const [search, verdict, showing, noMatch] = ["search", "verdict", "showing", "no-match"].map(
    (id) => document.getElementById(id),
  );
  const rows = all(".board tbody tr").map(searchable);
  function apply() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const active = Boolean(words.length || verdict.value);
    const candidates = words.length ? rows : rows.filter(({ isListed }) => isListed);
    let found = candidates;
    for (const word of words) found = (/^git@|\.\w+\/./.test(word) ? atAddress : withWord)(word, found);
    const shown = new Set(found.filter(({ row }) => !verdict.value || row.dataset.verdict === verdict.value));
    for (const one of rows) one.row.hidden = !shown.has(one);
    for (const group of all(".board, .part")) {
      const mayHide = active || group.closest("[data-only-in-search]");
      group.hidden = Boolean(mayHide) && !group.querySelector("tbody tr:not([hidden])");
    }
    for (const link of all(".tools nav a")) {
      const part = document.querySelector(link.hash);
      link.hidden = part.hidden;
      link.querySelector("small").textContent = all("tbody tr:not([hidden])", part).length;
    }
    const text = showing.dataset.text.replace("{shown}", shown.size).replace("{total}", candidates.length);
    showing.textContent = active ? text : "";
    noMatch.hidden = !active || shown.size > 0;
  }
  filters.hidden = false;
  filters.addEventListener("input", () => {
    apply();
    remember("q", search.value);
    remember("verdict", verdict.value);
  });
  followAddress(() => {
    search.value = fromAddress("q");
    verdict.value = all("option", verdict).find(({ value }) => value === fromAddress("verdict"))?.value ?? "";
    apply();
  });
}

function enableCopying(line) {
  // Only the browser knows where the site is served from.
  if (location.protocol.startsWith("http")) {
    const root = new URL(line.dataset.root, location.href).href;
    line.textContent = line.textContent.replaceAll("SITE_URL/", () => root);
  }
  const button = document.getElementById("copy");
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(line.textContent);
    button.textContent = button.dataset.done;
  });
}

all(".board table").filter((table) => table.tBodies[0].rows.length > 1).forEach(enableSorting);
all(".filters").forEach(enableFilters);
all("#paste").forEach(enableCopying);
addEventListener("hashchange", updateLanguageLinks);
followAddress(updateLanguageLinks);
