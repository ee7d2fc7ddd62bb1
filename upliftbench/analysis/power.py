"""What a plan can detect, and what it would take to decide a run that could not."""

from bisect import bisect_left
from collections.abc import Sequence
from statistics import fmean

from upliftbench.analysis.pairing import Difference, difference, scores_of
from upliftbench.spec.estimate import Power, ToDecide
from upliftbench.spec.options import MAX_TRIALS
from upliftbench.spec.protocol import (
    BASELINE,
    MIN_TASKS,
    NO_EFFECT_BAND,
    PLACEBO,
    TREATMENT,
)
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import Tier1
from upliftbench.stats.power import POWER, Design, Population, Spread, chance_to_detect

# Pass rates that follow Beta(2, 2): middling, and so about as noisy as scores get.
ASSUMED = Population(0.5, Spread(between=0.05, within=0.2))
MIN_EARLIER_TASKS = 5
# Repeats are as good as tasks while they bring this share of the improvement.
AS_GOOD = 0.75


def _variance(values: Sequence[float]) -> float:
    centre = fmean(values)
    return sum((value - centre) ** 2 for value in values) / max(len(values) - 1, 1)


def spread_of(by_task: Sequence[Sequence[float]]) -> Spread:
    """Split the variance into that between tasks and that within them, by the method of moments.

    One repeat cannot split it, so it then splits as assumed.
    """
    of_means = _variance([fmean(values) for values in by_task])
    repeated = [_variance(values) for values in by_task if len(values) > 1]
    if not repeated:
        share = ASSUMED.spread.between / (ASSUMED.spread.between + ASSUMED.spread.within)
        return Spread(share * of_means, (1 - share) * of_means)
    within = fmean(repeated)
    return Spread(max(0, of_means - within * fmean(1 / len(v) for v in by_task)), within)


def population_of(earlier: Sequence[TrialResult]) -> tuple[Population, str, int]:
    """Return the population, what it rests on, and how many tasks that had."""
    arms = (PLACEBO, BASELINE, TREATMENT)
    scores = {arm: scores_of(t for t in earlier if t.arm == arm) for arm in arms}
    control = max((PLACEBO, BASELINE), key=lambda arm: len(scores[arm]))
    by_task = [list(repeats.values()) for repeats in scores[control].values()]
    if len(by_task) < MIN_EARLIER_TASKS:
        return ASSUMED, "assumption", 0
    mean = fmean(map(fmean, by_task))
    spread = spread_of(by_task)
    gap = difference(scores, TREATMENT, control, sorted(scores[control]))
    if gap and len(gap.tasks) >= MIN_EARLIER_TASKS:
        return Population(mean, spread, spread_of(gap.blocks).between), "earlier-run", len(by_task)
    return Population(mean, spread), "calibration", len(by_task)


def _in_points(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)


def plan_power(
    n_tasks: int, repeats: int, earlier: Sequence[TrialResult] = (), *, stop_early: bool = False
) -> Power:
    """Work out what a plan can detect, for the verdict that would lead its card.

    `earlier` are trials of this task set and model.
    """
    population, rests_on, earlier_tasks = population_of(earlier)
    these_tasks = stop_early or n_tasks < MIN_TASKS

    def smallest_uplift(tasks: int, times: int) -> float | None:
        return population.smallest_uplift(Design(tasks, times, these_tasks, stop_early))

    now = smallest_uplift(n_tasks, repeats)
    with_tasks = smallest_uplift(2 * n_tasks, repeats)
    with_repeats = smallest_uplift(n_tasks, 2 * repeats)
    if now is None and population.mean > 0.8:
        advice = "harder-tasks"
    elif now and with_tasks and with_repeats and now - with_repeats >= AS_GOOD * (now - with_tasks):
        advice = "either"
    else:
        advice = "either" if these_tasks else "more-tasks"
    return Power(
        detectable_pp=_in_points(now),
        twice_the_tasks_pp=_in_points(with_tasks),
        twice_the_repeats_pp=_in_points(with_repeats),
        these_tasks=these_tasks,
        advice=advice,
        rests_on=rests_on,
        earlier_tasks=earlier_tasks,
        headroom_pp=round(100 * (1 - population.mean), 1),
    )


def to_decide(uplift: Difference, run: Tier1) -> ToDecide | None:
    """Find the smallest run that would probably give a verdict.

    It has more repeats where these tasks lead the card, and more tasks otherwise.
    """
    these_tasks = run.leads_with_these_tasks
    size = abs(uplift.estimate)
    spread = spread_of(uplift.blocks)

    def plan(count: int) -> tuple[int, int]:
        return (run.n_tasks, count) if these_tasks else (count, run.repeats)

    # The formula has its pseudo-differences at 1, and graded scores have theirs nearer.
    loss, gain = uplift.extremes_these_tasks if these_tasks else uplift.extremes
    against = -loss if uplift.estimate > 0 else gain

    def chance(distance: float, count: int, reach: float = max(-loss, gain)) -> float:
        unit = 1 if run.sequence else max(reach, 0.1)
        scaled = Spread(spread.between / unit**2, spread.within / unit**2)
        design = Design(*plan(count), these_tasks, bool(run.sequence))
        return chance_to_detect(distance / unit, scaled, design)

    def within_band(count: int) -> float:
        return chance(NO_EFFECT_BAND - size, count) + chance(NO_EFFECT_BAND + size, count) - 1

    done, other = (run.repeats, run.n_tasks) if these_tasks else (run.n_tasks, run.repeats)
    counts = range(done + 1, MAX_TRIALS // (other * len(run.arms)) + 1)
    to_a_side = bisect_left(counts, POWER, key=lambda count: chance(size, count, against))
    to_the_band = bisect_left(counts, POWER, key=within_band)
    first = min(to_a_side, to_the_band)
    if first == len(counts):
        return None
    n_tasks, repeats = plan(counts[first])
    more = (counts[first] - done) * other * len(run.arms)
    paid = sum(arm.trials + arm.errors for arm in run.arms.values()) - run.reused
    more_cost = None
    if run.cost_usd is not None and paid > 0:
        more_cost = round(run.cost_usd * more / paid, 4)
    side = "helps" if uplift.estimate > 0 else "hurts"
    return ToDecide(
        verdict=side if first == to_a_side else "no-effect",
        n_tasks=n_tasks,
        repeats=repeats,
        more_trials=more,
        more_cost_usd=more_cost,
    )
