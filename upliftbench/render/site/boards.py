"""The front page's tables, in no markup. Every string is translated plain text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote

from upliftbench.render.figures import (
    COST_TONES,
    UNKNOWN,
    VERDICT_TONES,
    Axis,
    added_tokens,
    interval,
    interval_row,
    number,
    percent,
    ratio_interval,
    ratio_text,
    signed,
)
from upliftbench.render.labels import Labels
from upliftbench.render.sections import setting
from upliftbench.render.sections.abilities import by_kind
from upliftbench.render.sections.probes import TONES
from upliftbench.render.sections.published import reported
from upliftbench.render.sections.static import KINDS, always_on, ran
from upliftbench.render.site.entries import Entry
from upliftbench.render.site.packages import Package, SkillPlace, skill_of
from upliftbench.render.site.ranking import Placing, standings
from upliftbench.render.view import IntervalRow, Tone
from upliftbench.spec.base import valid_unicode
from upliftbench.spec.card import PackageInfo
from upliftbench.spec.probes import MODEL_PROBES
from upliftbench.spec.protocol import BASELINE, PLACEBO, TREATMENT
from upliftbench.spec.skill import is_context_file
from upliftbench.spec.tier0 import Ability, Tier0
from upliftbench.spec.tier1 import Tier1


class Column(NamedTuple):
    """A `name` links to the row's page. A `plot` draws its cells' estimates on the board's axis."""

    title: str
    kind: Literal["rank", "name", "pill", "plot", "number", "text"] = "number"


class Cell(NamedTuple):
    """`value` is what the column sorts by. A cell without one sorts last."""

    text: str
    value: float | str | None = None
    notes: tuple[str, ...] = ()
    tone: Tone = "plain"
    estimate: IntervalRow | None = None


class Row(NamedTuple):
    """A search finds a row by its `addresses` and its `skill` too, although it shows neither.

    `skill` is empty in the row of several skills. `path` is that skill's, where it is known.
    """

    page: str
    cells: list[Cell]
    verdict: str = ""
    addresses: str = ""
    skill: str = ""
    path: str = ""


def _card_row(entry: Entry, cells: list[Cell], verdict: str = "") -> Row:
    card = entry.card
    addresses = f"{card.package.repository or ''} {card.published.url if card.published else ''}"
    return Row(entry.page, cells, verdict, addresses, skill_of(entry) or "")


class Board(NamedTuple):
    columns: list[Column]
    rows: list[Row]
    title: str = ""
    subtitle: str = ""
    axis: Axis | None = None
    tag: str = ""
    link: tuple[str, str] | None = None
    """The link's text and address."""


class Part(NamedTuple):
    """A heading of the front page and its tables. `empty` stands in for them if there are none."""

    key: str
    title: str
    intro: str
    boards: list[Board]
    empty: str = ""
    only_in_search: bool = False


def count_cell(count: int | None, tone: Tone = "plain") -> Cell:
    return Cell(number(count), count, tone=tone if count else "plain")


_FIGURES = (
    *("board.skills", "cost.catalog", "board.largest", "cost.resources"),
    *("board.errors", "board.warnings"),
)
_UNINSTALL: dict[str, Tone] = {"clean": "good", "residue": "warn", "not-run": "plain"}


def _may_do(abilities: Sequence[Ability] | None, t: Labels) -> Cell:
    if abilities is None:
        return Cell(UNKNOWN)
    counts = {kind: len(names) for kind, names in by_kind(abilities).items()}
    text = " · ".join(f"{t(f'ability.{kind}')}\u00a0{count:,}" for kind, count in counts.items())
    return Cell(text or t("package.none"), text or None)


def _skill_row(package: Package, name: str, place: SkillPlace, t: Labels) -> Row:
    runs = [entry.card.tier1 for entry in place.measured if entry.card.tier1]
    verdict = Cell(t("package.unmeasured"))
    if len(runs) == 1:
        verdict = verdict_cell(runs[0], t)
        verdict = verdict._replace(notes=tuple(filter(None, (runs[0].model, *verdict.notes))))
    elif runs:
        verdict = Cell(t("package.results", n=len(runs)))
    abilities = None if place.abilities is None else [*place.abilities, *place.shared]
    cells = [
        Cell(name, name, (package.name, *left_out(place.excluded, t))),
        verdict,
        *(count_cell(getattr(place.cost.tokens, kind)) for kind in KINDS),
        _may_do(abilities, t),
    ]
    page = f"{package.page}#skill={quote(valid_unicode(name))}"
    given = runs[0].verdict if len(runs) == 1 else ""
    return Row(page, cells, given, package.repository or "", name, place.cost.path)


def skill_parts(packages: Sequence[Package], t: Labels) -> Iterator[Part]:
    rows = [
        _skill_row(package, name, place, t)
        for package in packages
        for name, place in package.skills.items()
    ]
    columns = [
        Column(t("board.skill"), "name"),
        Column(t("board.verdict"), "pill"),
        *(Column(t(f"cost.{kind}")) for kind in KINDS),
        Column(t("package.may_do_column"), "text"),
    ]
    if rows:
        boards = [Board(columns, rows)]
        yield Part("skills", t("board.skills"), t("package.found"), boards, only_in_search=True)


def cost_parts(packages: Sequence[Package], t: Labels) -> Iterator[Part]:
    rows = []
    for package in packages:
        for entry in package.probed:
            if static := entry.card.tier0:
                cells = _cells(entry.card.package, static, t)
                rows.append(Row(package.page, cells, addresses=package.repository or ""))
    columns = [
        Column(t("board.package"), "name"),
        *(Column(t(key)) for key in _FIGURES),
        Column(t("board.uninstall"), "pill"),
        Column(t("package.may_do_column"), "text"),
    ]
    if rows:
        yield Part("cost", t("board.static"), t("board.static_intro"), [Board(columns, rows)])


def left_out(excluded: Sequence[str], t: Labels) -> list[str]:
    return [t("package.without", globs=", ".join(excluded))] if excluded else []


def _cells(package: PackageInfo, static: Tier0, t: Labels) -> list[Cell]:
    repository = (package.repository or "").removeprefix("https://").removeprefix("github.com/")
    origin = " @ ".join(filter(None, (repository, (package.commit or "")[:7])))
    largest = max((skill.tokens.activation for skill in static.skills), default=0)
    costs = (always_on(static), largest, static.totals.resources)
    found = Counter(finding.severity for finding in static.findings)
    # A probe that did not run gives a dash: 0 would be a false all-clear.
    counted = ran(static, "static-cost")
    no_findings = 0 if ran(static, "skill-shape") else None
    uninstall = t(f"uninstall.{static.uninstall}")
    return [
        Cell(
            package.name,
            package.name,
            tuple(filter(None, (origin, *left_out(static.excluded, t)))),
        ),
        count_cell(len(static.skills)),
        *(count_cell(cost if counted else None) for cost in costs),
        count_cell(found["error"] or no_findings, "bad"),
        count_cell(found["warning"] or no_findings, "warn"),
        Cell(uninstall, uninstall, tone=_UNINSTALL[static.uninstall]),
        _may_do(static.abilities, t),
    ]


def probe_parts(entries: Sequence[Entry], t: Labels) -> Iterator[Part]:
    columns = [Column(t("board.package"), "name"), *(Column(name, "pill") for name in MODEL_PROBES)]
    if rows := [_probe_row(entry, t) for entry in entries if entry.card.measured_probes]:
        yield Part("behaviour", t("probes.title"), t("probes.board_intro"), [Board(columns, rows)])


def _probe_row(entry: Entry, t: Labels) -> Row:
    card = entry.card
    models = tuple(sorted({probe.model for probe in card.measured_probes.values() if probe.model}))
    cells = [Cell(card.package.name, card.package.name, models)]
    for status in (card.probes[name].status for name in MODEL_PROBES):
        cells.append(Cell(t(f"probes.{status}"), status, tone=TONES.get(status, "plain")))
    return _card_row(entry, cells)


def _columns(t: Labels, *keys: str) -> list[Column]:
    return [
        Column(t("board.skill"), "name"),
        Column(t("board.verdict"), "pill"),
        Column(t("board.plot"), "plot"),
        *(Column(t(key)) for key in keys),
    ]


def uplift_parts(entries: Sequence[Entry], t: Labels) -> Iterator[Part]:
    ranked, unranked, elsewhere = standings(entries)
    ours = (one for group in (*ranked, *unranked) for one in group)
    # One scale for all of ours, so that equal intervals look equal.
    axis = _axis(estimate_of(one.run) for one in ours)
    figures = ("page.uplift", "board.scores", "uplift.n", "ratio.placebo", "overhead.added_tokens")
    columns = _columns(t, *figures)
    boards = []
    for group in ranked:
        if len(group) > 1:
            own_columns = [Column(t("board.rank"), "rank"), *columns]
            rows = [_row(one, t) for one in group]
        else:  # A table with one row shows no rank.
            own_columns = columns
            rows = [_row(group[0]._replace(rank=None), t)]
        run = group[0].run
        title, subtitle = _heading(group, t)
        tag = t("board.demo") if "demo" in run.flags else ""
        link = (t("board.tasks"), run.taskset_url) if run.taskset_url else None
        boards.append(Board(own_columns, rows, title, subtitle, axis, tag, link))
    yield Part(
        "ranked", t("board.ranked"), t("board.ranked_intro"), boards, t("board.ranked_empty")
    )
    boards = [
        Board(columns, [_row(one, t) for one in group], _grade(group[0], t), axis=axis)
        for group in unranked
    ]
    if boards:
        yield Part("unranked", t("board.unranked"), t("board.unranked_intro"), boards)
    if boards := [_published_board(group, t) for group in elsewhere]:
        yield Part("elsewhere", t("elsewhere.title"), t("elsewhere.intro"), boards)


def _axis(estimates: Iterable[IntervalRow | None]) -> Axis:
    return Axis.around(x for row in estimates if row for x in (row.point, row.low, row.high))


def _published_board(group: Sequence[Placing], t: Labels) -> Board:
    source = group[0].entry.card.published
    assert source
    if PLACEBO in group[0].run.arms:
        figures = ["page.uplift", "elsewhere.reported", "board.scores", "uplift.n", "ratio.placebo"]
    else:
        figures = ["page.raw_gain", "elsewhere.reported", "board.raw_scores", "uplift.n"]
    rows = [_published_row(one.entry, one.run, t) for one in group]
    return Board(
        _columns(t, *figures),
        rows,
        source.credit,
        f"{source.licence} · {source.commit[:8]}",
        _axis(row.cells[2].estimate for row in rows),
        link=(t("site.their_source"), source.url),
    )


def _published_row(entry: Entry, run: Tier1, t: Labels) -> Row:
    source = entry.card.published
    assert source
    name = entry.card.package.name
    has_placebo = PLACEBO in run.arms
    estimate = estimate_of(run)
    if not has_placebo and run.raw_gain_pp is not None and run.raw_gain_ci95:
        estimate = interval_row("", run.raw_gain_pp, run.raw_gain_ci95)
    gain = _gain(estimate)
    theirs, *notes = reported(source, t)
    if bounds := run.raw_gain_ci95_these_tasks:
        gain = gain._replace(notes=(*gain.notes, t("elsewhere.these"), interval(bounds)))
    cells = [
        Cell(name, name, tuple(filter(None, (" · ".join(setting(entry.card, t)), source.note)))),
        verdict_cell(run, t),
        Cell("", estimate=estimate),
        gain,
        Cell(theirs, source.difference_pp, tuple(notes)),
        *_scores_and_size(run, PLACEBO if has_placebo else BASELINE),
    ]
    if has_placebo:
        cells.append(_cost(run, t))
    return _card_row(entry, cells, run.verdict)


def _heading(group: Sequence[Placing], t: Labels) -> tuple[str, str]:
    # Context files share a table with forced skills, so a skill's row names the setting if it can.
    row = min(group, key=lambda one: is_context_file(one.entry.card.package.name))
    taskset, *rest = setting(row.entry.card, t)
    if judge := row.run.judge:
        rest.append(t("board.judged_by", models=t("card.comma").join(judge.models)))
    return taskset, " · ".join(rest)


def _grade(row: Placing, t: Labels) -> str:
    grade = setting(row.entry.card, t)[-1] if row.run.grade else t("board.no_grade")
    return grade[0].upper() + grade[1:]


def estimate_of(run: Tier1) -> IntervalRow | None:
    bounds = run.ci95 or run.ci95_these_tasks
    if run.uplift_pp is None or not bounds or run.verdict in ("invalid", "not-activated"):
        return None
    return interval_row("", run.uplift_pp, bounds, VERDICT_TONES[run.verdict])


def _notes(placing: Placing, t: Labels) -> Iterator[str]:
    run, comma = placing.run, t("card.comma")
    if placing.reasons:
        parts = setting(placing.entry.card, t)
        if run.grade:
            parts.pop()  # The table's title gives the grade.
        yield " · ".join(parts)
        yield t("board.why", reasons=comma.join(t(f"unranked.{x}") for x in placing.reasons))
    yield cautions(run, t)
    if static := placing.entry.card.tier0:
        yield from left_out(static.excluded, t)


def cautions(run: Tier1, t: Labels) -> str:
    said = [t(f"caution.{flag}") for flag in run.flags if f"caution.{flag}" in t.table]
    return t("board.cautions", cautions=t("card.comma").join(said)) if said else ""


def verdict_cell(run: Tier1, t: Labels) -> Cell:
    verdict = t(f"verdict.{run.verdict}")
    notes = []
    if run.leading_verdict != run.verdict:
        notes.append(t("board.these_tasks", verdict=t(f"verdict.{run.leading_verdict}").lower()))
    return Cell(verdict, verdict, tuple(notes), VERDICT_TONES[run.verdict])


def _gain(estimate: IntervalRow | None, *notes: str) -> Cell:
    if not estimate:
        return Cell(UNKNOWN)
    bounds = interval((estimate.low, estimate.high))
    return Cell(signed(estimate.point), estimate.point, (bounds, *notes), estimate.tone)


def _scores_and_size(run: Tier1, control: str) -> list[Cell]:
    means = {arm: summary.mean_pct for arm, summary in run.arms.items()}
    treatment = means.get(TREATMENT)
    return [
        Cell(f"{percent(means.get(control), 0)} → {percent(treatment, 0)}", treatment),
        Cell(f"{run.n_tasks:,} × {run.repeats:,}", run.n_tasks),
    ]


def _cost(run: Tier1, t: Labels) -> Cell:
    cost = run.cost.vs_placebo if run.cost else None
    if not cost:
        return Cell(UNKNOWN)
    notes = [ratio_interval(cost.ci95)] if cost.ci95 else []
    if cost.verdict != "inconclusive":
        notes.append(t(f"ratio.{cost.verdict}"))
    if run.cost and (installed := run.cost.vs_baseline):
        notes.append(t("board.against_none", ratio=ratio_text(installed.ratio)))
    return Cell(ratio_text(cost.ratio), cost.ratio, tuple(notes), COST_TONES[cost.verdict])


def _row(placing: Placing, t: Labels) -> Row:
    entry, run, rank, _ = placing
    name = entry.card.package.name
    estimate = estimate_of(run)
    added = added_tokens(run)
    scope = [] if run.ci95 else [t("uplift.these")]
    cells = [
        Cell(name, name, tuple(filter(None, _notes(placing, t)))),
        verdict_cell(run, t),
        Cell("", estimate=estimate),
        _gain(estimate, *scope),
        *_scores_and_size(run, PLACEBO),
        _cost(run, t),
        Cell(signed(added, 0), added),
    ]
    if rank:
        cells.insert(0, Cell(str(rank), rank))
    return _card_row(entry, cells, run.verdict)
