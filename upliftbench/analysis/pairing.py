"""Line trials up by task and block, and take the difference between two arms."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import copysign, fsum

from upliftbench.spec.protocol import PROTOCOL_VERSION, major
from upliftbench.spec.records import TrialResult
from upliftbench.stats import Interval, paired_interval, these_tasks_interval
from upliftbench.stats.bootstrap import DECIMALS, WIDEST, Extremes
from upliftbench.stats.intervals import graded_extremes


def rounded(value: float, decimals: int = 2) -> float:
    return round(value, decimals) + 0.0  # adding 0.0 turns -0.0 into 0.0


def points(share: float) -> float:
    return rounded(100 * share)


def _bound(share: float) -> float:
    """Give a bound in points. It is never rounded to zero, since its sign decides the verdict."""
    bound = points(share)
    if bound == 0 and share != 0:
        return copysign(0.01, share)
    return bound


def interval_points(interval: Interval) -> tuple[float, float]:
    return _bound(interval.low), _bound(interval.high)


Scores = Mapping[str, Mapping[int, float]]
"""One arm's scores, by task and then by repeat."""


def mean(values: Iterable[float]) -> float:
    """Return the mean. It is summed exactly, so the order of the values cannot matter."""
    listed = list(values)
    return fsum(listed) / len(listed)


def without_chosen(results: Iterable[TrialResult]) -> list[TrialResult]:
    """Drop the trials of a search. It chose the tasks that lost, so they would bias any mean."""
    return [result for result in results if result.stake is None]


def whole_blocks(results: Sequence[TrialResult], arms: Sequence[str]) -> list[TrialResult]:
    """Keep the trials of the blocks that were attempted in every arm."""
    wanted = [result for result in results if result.arm in arms]
    attempted = Counter((result.task, result.repeat) for result in wanted)
    return [result for result in wanted if attempted[result.task, result.repeat] == len(arms)]


def scores_of(trials: Iterable[TrialResult], lost_as: float | None = None) -> Scores:
    """Gather trials' scores.

    Lost trials are left out, unless `lost_as` supposes a score for them.
    """
    scores: dict[str, dict[int, float]] = {}
    for trial in trials:
        if trial.status == "graded":
            score = trial.score
        elif trial.status == "lost":
            score = lost_as
        else:
            score = 0.0
        if score is not None:
            scores.setdefault(trial.task, {})[trial.repeat] = score
    return scores


def shared_tasks(arms: Iterable[Scores]) -> list[str]:
    tasks = [set(scores) for scores in arms]
    return sorted(set.intersection(*tasks)) if tasks else []


def _blocks(first: Mapping[int, float], second: Mapping[int, float]) -> list[float]:
    if first.keys() == second.keys():
        return [first[repeat] - second[repeat] for repeat in first]
    # Trials whose partner is missing pair up in order. Any still left over move the blocks'
    # centre, so that the interval is about the same number as the estimate.
    pairs = [(repeat, repeat) for repeat in first if repeat in second]
    pairs += zip(sorted(first.keys() - second), sorted(second.keys() - first), strict=False)
    blocks = [first[one] - second[other] for one, other in pairs]
    shift = mean(first.values()) - mean(second.values()) - mean(blocks)
    return [block + shift for block in blocks]


@dataclass(frozen=True)
class Difference:
    """One arm minus another, on one or more tasks that both have. Figures are shares of 1."""

    first: Scores
    second: Scores
    tasks: Sequence[str]
    protocol: str = PROTOCOL_VERSION

    @cached_property
    def _means(self) -> list[tuple[float, float]]:
        return [(mean(self.first[t].values()), mean(self.second[t].values())) for t in self.tasks]

    @cached_property
    def by_task(self) -> list[float]:
        return [one - other for one, other in self._means]

    @cached_property
    def blocks(self) -> list[list[float]]:
        return [_blocks(self.first[task], self.second[task]) for task in self.tasks]

    @cached_property
    def estimate(self) -> float:
        # Rounded, or a true 0 could come out as 1e-17 and pass for a gain.
        return round(mean(self.by_task), DECIMALS)

    @cached_property
    def is_graded(self) -> bool:
        """Whether any score lies between 0 and 1.

        Version 1 of the protocol took all scores for passes and fails.
        """
        arms = (self.first, self.second)
        scores = (x for arm in arms for task in self.tasks for x in arm[task].values())
        return major(self.protocol) > 1 and any(0 < score < 1 for score in scores)

    @cached_property
    def extremes(self) -> Extremes:
        """How far the difference could go on another task, which may score as any of these does."""
        return graded_extremes(self._means, ()) if self.is_graded else WIDEST

    @cached_property
    def extremes_these_tasks(self) -> Extremes:
        if not self.is_graded:
            return WIDEST
        one, other = map(mean, zip(*self._means, strict=True))
        return graded_extremes([(one, other)], (x for blocks in self.blocks for x in blocks))

    def like_these(self, level: float = 0.95) -> Interval:
        return paired_interval(self.by_task, level, extremes=self.extremes)

    def these_tasks(self, level: float = 0.95) -> Interval:
        return these_tasks_interval(self.blocks, level, extremes=self.extremes_these_tasks)

    interval = cached_property(like_these)
    interval_these_tasks = cached_property(these_tasks)

    def intervals(self, level: float) -> tuple[Interval, Interval]:
        """Return the interval for tasks like these, and the one for exactly these."""
        if level == 0.95:
            return self.interval, self.interval_these_tasks
        return self.like_these(level), self.these_tasks(level)


def difference(
    scores: Mapping[str, Scores],
    first: str,
    second: str,
    tasks: Sequence[str],
    protocol: str = PROTOCOL_VERSION,
) -> Difference | None:
    """Return one arm minus another, or None if either is absent or they share none of the tasks."""
    one, other = scores.get(first, {}), scores.get(second, {})
    shared = [task for task in tasks if task in one and task in other]
    return Difference(one, other, shared, protocol) if shared else None
