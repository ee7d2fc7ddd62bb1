"""Several models, cohorts or skills in one table, corrected for the number of rows."""

from collections.abc import Sequence

from upliftbench.analysis.compare import arm_scores
from upliftbench.analysis.pairing import mean
from upliftbench.analysis.points import interval_points
from upliftbench.analysis.verdict import interval_verdict
from upliftbench.spec.card import Card
from upliftbench.spec.comparison import CardTable, TableRow
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import BASELINE, PLACEBO, TREATMENT
from upliftbench.spec.tier1 import Tier1
from upliftbench.stats import Interval, paired_interval
from upliftbench.stats.significance import family_level
from upliftbench.stats.unpaired import two_runs_interval


def _labels(cards: Sequence[Card], runs: Sequence[Tier1]) -> list[str]:
    """The model, and as much else as it takes to tell the rows apart."""
    columns: list[list[str | None]] = [
        [card.package.name for card in cards],
        [card.package.commit and card.package.commit[:12] for card in cards],
        *([getattr(r, key) for r in runs] for key in ("model", "activation", "harness", "taskset")),
    ]
    shown = [column for column in columns if len(set(column)) > 1 or column is columns[2]]
    names = [" · ".join(filter(None, (column[i] for column in shown))) for i in range(len(runs))]
    if len(set(names)) == len(names) and all(names):
        return names
    return [
        " · ".join(filter(None, (f"{i + 1}. {name or run.model or card.package.name}", run.date)))
        for i, (name, run, card) in enumerate(zip(names, runs, cards, strict=True))
    ]


def _widened(run: Tier1, control: str, these_tasks: bool, level: float) -> Interval | None:
    """Never narrower than the card's own, so a table can only take a verdict away."""
    own = run.leading_interval if control == PLACEBO else run.raw_gain_ci95
    treated, others = arm_scores(run, TREATMENT), arm_scores(run, control)
    pairs = [(scores, others[task]) for task, scores in treated.items() if task in others]
    if not own or not pairs or run.sequence:
        return None
    if these_tasks:
        low, high = two_runs_interval(pairs, level)
    else:
        low, high = paired_interval([mean(one) - mean(other) for one, other in pairs], level)
    return Interval(min(low, own[0] / 100), max(high, own[1] / 100))


def _row(label: str, run: Tier1, level: float) -> TableRow:
    control = PLACEBO if PLACEBO in run.arms else BASELINE
    these_tasks = control == PLACEBO and run.leads_with_these_tasks
    interval = _widened(run, control, these_tasks, level)
    verdict = run.leading_verdict
    if verdict in ("helps", "hurts", "no-effect", "placebo-harm"):
        verdict = interval_verdict(interval, run.raw_gain_pp) if interval else "inconclusive"
    means = {name: arm.mean_pct for name, arm in run.arms.items()}
    return TableRow(
        label=label,
        measure="uplift" if control == PLACEBO else "raw-gain",
        n_tasks=run.n_tasks,
        control_pct=means.get(control),
        treatment_pct=means.get(TREATMENT),
        difference_pp=run.uplift_pp if control == PLACEBO else run.raw_gain_pp,
        interval=interval and interval_points(interval),
        these_tasks=these_tasks,
        verdict=verdict,
    )


def side_by_side(cards: Sequence[Card]) -> CardTable:
    runs = [card.tier1 for card in cards if card.tier1]
    if len(runs) < len(cards):
        name = next(card.package.name for card in cards if not card.tier1)
        raise InputError(f"the card of {name} has no model run to set beside others; leave it out")
    if len(grades := sorted({run.grade for run in runs if run.grade})) > 1:
        raise InputError(f"grades {' and '.join(grades)} never share a table; give one at a time")
    level = family_level(len(runs))
    rows = (_row(label, run, level) for label, run in zip(_labels(cards, runs), runs, strict=True))
    return CardTable(rows=tuple(rows), cards=tuple(cards))
