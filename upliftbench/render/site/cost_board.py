"""The Tier 0 table: one row for each package."""

from collections import Counter
from collections.abc import Iterator, Sequence

from upliftbench.render.labels import Labels
from upliftbench.render.sections.cost import always_on, ran
from upliftbench.render.site.board import Board, Cell, Column, Part, Row, count_cell
from upliftbench.render.site.entries import Entry
from upliftbench.render.view import Tone
from upliftbench.spec.card import PackageInfo
from upliftbench.spec.tier0 import Tier0

_FIGURES = ("skills", "always", "largest", "resources", "errors", "warnings")
_UNINSTALL: dict[str, Tone] = {"clean": "good", "residue": "warn", "not-run": "plain"}


def parts(entries: Sequence[Entry], t: Labels) -> Iterator[Part]:
    rows: dict[tuple[str, str | None], Row] = {}
    # A package that was also run has several cards. Its row is from the card of its own, if any.
    for entry in sorted(entries, key=lambda entry: entry.card.tier1 is not None):
        package, static = entry.card.package, entry.card.tier0
        key = package.name, package.digest or package.repository
        if static and key not in rows:
            rows[key] = Row(entry.page, _cells(package, static, t))
    columns = [
        Column(t("board.package"), "name"),
        *(Column(t(f"board.{key}")) for key in _FIGURES),
        Column(t("board.uninstall"), "pill"),
    ]
    if rows:
        board = Board(columns, sorted(rows.values(), key=lambda row: row.cells[0].text.casefold()))
        yield Part("cost", t("board.static"), t("board.static_intro"), [board])


def _cells(package: PackageInfo, static: Tier0, t: Labels) -> list[Cell]:
    repository = (package.repository or "").removeprefix("https://").removeprefix("github.com/")
    origin = " @ ".join(filter(None, (repository, (package.commit or "")[:7])))
    largest = max((skill.tokens.activation for skill in static.skills), default=0)
    costs = (always_on(static), largest, static.totals.resources)
    found = Counter(finding.severity for finding in static.findings)
    # A probe that did not run gives a dash: 0 would be a false all-clear.
    counted, looked = ran(static, "static-cost"), ran(static, "skill-shape")
    uninstall = t(f"uninstall.{static.uninstall}")
    return [
        Cell(package.name, package.name, (origin,) if origin else ()),
        count_cell(len(static.skills)),
        *(count_cell(cost if counted else None) for cost in costs),
        count_cell(found["error"] or (0 if looked else None), "bad"),
        count_cell(found["warning"] or (0 if looked else None), "warn"),
        Cell(uninstall, uninstall, tone=_UNINSTALL[static.uninstall]),
    ]
