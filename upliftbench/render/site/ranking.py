"""Which results the protocol ranks, and against which others."""

from collections.abc import Iterable
from typing import NamedTuple

from upliftbench.render.site.entries import Entry
from upliftbench.spec.protocol import (
    MIN_RANKED_REPEATS,
    MIN_TASKS,
    PLACEBO,
    PROTOCOL_VERSION,
    TREATMENT,
    major,
)
from upliftbench.spec.tier1 import Tier1


class Placing(NamedTuple):
    entry: Entry
    run: Tier1
    rank: int | None = None
    reasons: tuple[str, ...] = ()


class Standings(NamedTuple):
    """The results, with one list for each table.

    Unranked results are split by grade, and those published elsewhere by their source.
    """

    ranked: list[list[Placing]]
    unranked: list[list[Placing]]
    elsewhere: list[list[Placing]]


def reasons_not_ranked(run: Tier1, protocol: str) -> tuple[str, ...]:
    stopped = "stopped-early" in run.flags
    reasons = {
        "invalid": run.verdict == "invalid",
        "no-placebo": PLACEBO not in run.arms,
        "no-treatment": TREATMENT not in run.arms,
        "not-activated": run.verdict == "not-activated",
        "floor": run.is_at_floor,
        "shared-cap": "shared-cap" in run.flags,
        "few-tasks": run.n_tasks < MIN_TASKS,
        "few-repeats": run.repeats < MIN_RANKED_REPEATS,
        "stopped-early": stopped,
        # Ending a run by hand when it looks good is an early stop too.
        "partial": "partial" in run.flags and not stopped,
        # Choosing which tasks get a second chance can move the result.
        "redone": "redone" in run.flags,
        "unlocked": not run.taskset_locked,
        "grade-c": run.grade == "C",
        "model-changed": "model-changed" in run.flags,
        "unknown-setting": not all(
            (run.taskset_digest, run.model, run.harness, run.activation, run.grade)
        ),
        "old-protocol": major(protocol) != major(PROTOCOL_VERSION) and not run.is_pass_or_fail,
    }
    found = tuple(reason for reason, applies in reasons.items() if applies)
    if not found and (run.uplift_pp is None or not run.ci95):
        return ("invalid",)
    return found


def _grade(run: Tier1) -> tuple[str, ...]:
    calibration = "uncalibrated" if "judge-uncalibrated" in run.flags else ""
    return run.grade or "unknown", calibration


def _setting(run: Tier1) -> tuple[str, ...]:
    judges = sorted(run.judge.models) if run.judge else []
    parts = (run.taskset, run.taskset_digest, run.model, run.harness, run.activation, *judges)
    return *_grade(run), *map(str, parts)


def _ranked(group: list[Placing]) -> list[Placing]:
    """Equal uplifts share a rank."""
    first_at: dict[float | None, int] = {}
    ordered = sorted(group, key=lambda placing: -(placing.run.uplift_pp or 0))
    return [
        placing._replace(rank=first_at.setdefault(placing.run.uplift_pp, place))
        for place, placing in enumerate(ordered, 1)
    ]


def standings(entries: Iterable[Entry]) -> Standings:
    ranked: dict[tuple[str, ...], list[Placing]] = {}
    unranked: dict[tuple[str, ...], list[Placing]] = {}
    elsewhere: dict[tuple[bool, str], list[Placing]] = {}
    for entry in entries:
        if not (run := entry.card.tier1):
            continue
        if source := entry.card.published:
            key = PLACEBO not in run.arms, source.credit
            elsewhere.setdefault(key, []).append(Placing(entry, run, None, ("published",)))
        elif reasons := reasons_not_ranked(run, entry.card.protocol):
            unranked.setdefault(_grade(run), []).append(Placing(entry, run, None, reasons))
        else:
            ranked.setdefault(_setting(run), []).append(Placing(entry, run))
    demos = {key for key, group in ranked.items() if "demo" in group[0].run.flags}
    # Demos come last. Otherwise the order is by grade, and then the largest table first.
    largest_first = sorted(ranked, key=lambda key: (key in demos, key[:2], -len(ranked[key]), key))
    return Standings(
        [_ranked(ranked[key]) for key in largest_first],
        [unranked[key] for key in sorted(unranked)],
        [elsewhere[key] for key in sorted(elsewhere, key=lambda x: (x[0], len(elsewhere[x])))],
    )
