"""The tables of Tier 1 results: the ranked ones, then the others with their reasons."""

from collections.abc import Iterator, Sequence

from upliftbench.render.figures import (
    UNKNOWN,
    VERDICT_TONES,
    Axis,
    added_tokens,
    interval,
    percent,
    signed,
)
from upliftbench.render.labels import Labels
from upliftbench.render.sections import setting
from upliftbench.render.site.board import Board, Cell, Column, Part, Row
from upliftbench.render.site.entries import Entry
from upliftbench.render.site.ranking import Standing, standings
from upliftbench.render.view import Estimate
from upliftbench.spec.protocol import PLACEBO, TREATMENT
from upliftbench.spec.tier1 import Tier1


def parts(entries: Sequence[Entry], t: Labels) -> Iterator[Part]:
    ranked, unranked = standings(entries)
    runs = [entry.card.tier1 for entry in entries if entry.card.tier1]
    # One scale for the page, so that equal intervals look equal.
    axis = Axis.around(x for run in runs if (row := _estimate(run, t)) for x in row[1:4])
    columns = [
        Column(t("board.skill"), "name"),
        Column(t("board.verdict"), "pill"),
        Column(t("board.plot"), "plot"),
        *(Column(t(f"board.{key}")) for key in ("uplift", "scores", "size", "added")),
    ]
    boards = [
        Board(
            [Column(t("board.rank"), "rank"), *columns],
            [_row(standing, t) for standing in group],
            *_heading(group[0].run, t),
            axis,
        )
        for group in ranked
    ]
    yield Part(
        "ranked", t("board.ranked"), t("board.ranked_intro"), boards, t("board.ranked_empty")
    )
    boards = [
        Board(columns, [_row(one, t) for one in group], _grade(group[0].run, t), axis=axis)
        for group in unranked
    ]
    if boards:
        yield Part("unranked", t("board.unranked"), t("board.unranked_intro"), boards)


def _heading(run: Tier1, t: Labels) -> tuple[str, str]:
    taskset, *rest = setting(run, t)
    if run.judge:
        rest.append(t("board.judged_by", models=t("card.comma").join(run.judge.models)))
    return taskset, " · ".join(rest)


def _grade(run: Tier1, t: Labels) -> str:
    grade = setting(run, t)[-1] if run.grade else t("board.no_grade")
    return grade[0].upper() + grade[1:]


def _estimate(run: Tier1, t: Labels) -> Estimate | None:
    bounds = run.ci95 or run.ci95_these_tasks
    if run.uplift_pp is None or not bounds or run.verdict in ("invalid", "not-activated"):
        return None
    text = f"{signed(run.uplift_pp)} {interval(bounds)}"
    return Estimate("", run.uplift_pp, *bounds, text, VERDICT_TONES[run.verdict])


def _notes(standing: Standing, t: Labels) -> Iterator[str]:
    run, comma = standing.run, t("card.comma")
    if standing.reasons:
        yield " · ".join(setting(run, t)[: -1 if run.grade else None])
        yield t("board.why", reasons=comma.join(t(f"unranked.{x}") for x in standing.reasons))
    yield comma.join(t(f"caution.{flag}") for flag in run.flags if f"caution.{flag}" in t.table)


def _row(standing: Standing, t: Labels) -> Row:
    entry, run, rank, _ = standing
    name, verdict, estimate = (
        entry.card.package.name,
        t(f"verdict.{run.verdict}"),
        _estimate(run, t),
    )
    narrow = []
    if run.leading_verdict != run.verdict:
        narrow.append(t("board.these_tasks", verdict=t(f"verdict.{run.leading_verdict}").lower()))
    uplift = Cell(UNKNOWN)
    if estimate:
        notes = [
            interval((estimate.low, estimate.high)),
            *([] if run.ci95 else [t("uplift.these")]),
        ]
        uplift = Cell(signed(estimate.point), estimate.point, tuple(notes), estimate.tone)
    means = {arm: summary.mean_pct for arm, summary in run.arms.items()}
    placebo, treatment, added = means.get(PLACEBO), means.get(TREATMENT), added_tokens(run)
    cells = [
        *([Cell(str(rank), rank)] if rank else []),
        Cell(name, name, tuple(filter(None, _notes(standing, t)))),
        Cell(verdict, verdict, tuple(narrow), VERDICT_TONES[run.verdict]),
        Cell("", estimate=estimate),
        uplift,
        Cell(f"{percent(placebo, 0)} → {percent(treatment, 0)}", treatment),
        Cell(f"{run.n_tasks:,} × {run.repeats:,}", run.n_tasks),
        Cell(signed(added, 0), added),
    ]
    return Row(entry.page, cells, run.verdict)
