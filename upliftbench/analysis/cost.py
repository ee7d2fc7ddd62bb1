"""What the skill does to the cost of a task: a ratio for each control, and what a success costs."""

from collections.abc import Callable, Collection, Mapping
from math import fsum
from typing import NamedTuple

from upliftbench.analysis.pairing import mean
from upliftbench.analysis.verdict import ByArm
from upliftbench.spec.protocol import (
    BASELINE,
    MAX_LOST_SHARE,
    PLACEBO,
    TREATMENT,
    TWIN_TOLERANCE,
    CostVerdict,
)
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import ArmCost, Cost, CostRatio, CostUnit, Tier1
from upliftbench.stats.classical import geometric_mean, ratio_interval


def _tokens(trial: TrialResult) -> float | None:
    if trial.input_tokens is None or trial.output_tokens is None:
        return None
    return trial.input_tokens + trial.output_tokens


_UNITS: dict[CostUnit, Callable[[TrialResult], float | None]] = {
    "usd": lambda trial: trial.cost_usd,
    "tokens": _tokens,
}


def _significant(value: float) -> float:
    return float(f"{value:.6g}")


class _Spent(NamedTuple):
    by_task: dict[str, list[float]]
    unknown: int


def _spent(by_arm: ByArm, unit: CostUnit) -> dict[str, _Spent]:
    """Return the costs of the arms whose costs are nearly all known.

    A cost of 0 was not measured.
    """
    found = {}
    measure = _UNITS[unit]
    for arm, trials in by_arm.items():
        counted = [trial for trial in trials if trial.status != "lost"]
        by_task: dict[str, list[float]] = {}
        for trial in counted:
            if cost := measure(trial):
                by_task.setdefault(trial.task, []).append(cost)
        unknown = len(counted) - sum(map(len, by_task.values()))
        if by_task and unknown <= MAX_LOST_SHARE * len(counted):
            found[arm] = _Spent(by_task, unknown)
    return found if TREATMENT in found else {}


def cost_ratio(
    first: Mapping[str, float], second: Mapping[str, float], level: float = 0.95, slack: float = 0
) -> CostRatio | None:
    """Compare two arms, given each one's mean cost by task.

    A verdict needs a ratio that is further from 1 than `slack`.
    """
    ratios = [first[task] / second[task] for task in sorted(first) if task in second]
    if not ratios:
        return None
    verdict: CostVerdict = "inconclusive"
    bounds = None
    if interval := ratio_interval(ratios, level):
        low, high = _significant(interval.low), _significant(interval.high)
        bounds = (low, high)
        if high < 1 / (1 + slack) or low > 1 + slack:
            verdict = "cheaper" if high < 1 else "dearer"
    return CostRatio(ratio=_significant(geometric_mean(ratios)), ci95=bounds, verdict=verdict)


def against(run: Tier1, cost: Cost, control: str, level: float = 0.95) -> CostRatio | None:
    """Return treatment's cost as a ratio to one control's.

    A run that stopped early gets no interval, since it makes no claim about tasks like these.
    """
    treated = cost.by_task.get(TREATMENT, {})
    slack = cost.slack if control == PLACEBO else 0
    found = cost_ratio(treated, cost.by_task.get(control, {}), level, slack)
    if found and "stopped-early" in run.flags:
        return CostRatio(ratio=found.ratio, ci95=None, verdict="inconclusive")
    return found


def cost_of_tasks(cost: Cost, tasks: Collection[str], level: float) -> Cost:
    """Return the cost ratios on some of a run's tasks."""
    treated = cost.by_task.get(TREATMENT, {})
    own = {task: treated[task] for task in tasks if task in treated}
    return Cost(
        unit=cost.unit,
        vs_placebo=cost_ratio(own, cost.by_task.get(PLACEBO, {}), level, cost.slack),
        vs_baseline=cost_ratio(own, cost.by_task.get(BASELINE, {}), level),
        slack=cost.slack,
    )


def _arm_cost(run: Tier1, arm: str, spent: _Spent, means: Mapping[str, float]) -> ArmCost:
    cost = mean(means.values())
    score = mean(t.mean_pct[arm] for t in run.tasks if t.id in means)
    return ArmCost(
        total=round(fsum(x for task in means for x in spent.by_task[task]), 6),
        per_trial=_significant(cost),
        per_solved=_significant(100 * cost / score) if score else None,
        unknown=spent.unknown,
    )


def cost_of(run: Tier1, by_arm: ByArm, prompt_gap: float | None) -> Cost | None:
    """Work out a run's costs in dollars, or in tokens if those are known for more arms."""
    unit: CostUnit = "usd"
    spent = _spent(by_arm, unit)
    if len(spent) < len(by_arm):
        in_tokens = _spent(by_arm, "tokens")
        if len(in_tokens) > len(spent):
            unit = "tokens"
            spent = in_tokens
    if not spent or run.verdict == "invalid":
        return None
    means = {}
    for arm, (by_task, _) in spent.items():
        tasks = [task.id for task in run.tasks if task.id in by_task]
        means[arm] = {task: _significant(mean(by_task[task])) for task in tasks}
    cost = Cost(
        unit=unit,
        vs_placebo=None,
        vs_baseline=None,
        # Our twin is only nearly as long as the skill, and that gap is not the skill's doing.
        slack=0 if prompt_gap is None else round(max(TWIN_TOLERANCE, abs(prompt_gap)), 4),
        arms={arm: _arm_cost(run, arm, spent[arm], own) for arm, own in means.items() if own},
        by_task=means,
    )
    ratios = {f"vs_{control}": against(run, cost, control) for control in (PLACEBO, BASELINE)}
    return cost.model_copy(update=ratios)
