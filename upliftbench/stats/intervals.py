"""The card's three intervals for a mean paired difference."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from upliftbench.stats.bootstrap import Floats, Sample, checked, checked_level


class Interval(NamedTuple):
    low: float
    high: float


def central(means: Floats, level: float) -> Interval:
    tail = (1 - checked_level(level)) / 2
    low, high = np.quantile(means, [tail, 1 - tail]).clip(-1, 1)
    return Interval(float(low), float(high))


def paired_interval(differences: Iterable[float], level: float = 0.95, seed: int = 0) -> Interval:
    """The mean difference on tasks like these, from one difference in [-1, 1] for each task.

    Rubin's Bayesian bootstrap (1981), with half an observation added at -1 and at +1.
    """
    return central(Sample.of(checked(differences, "differences")).bayesian_means(seed), level)


def these_tasks_interval(
    by_task: Sequence[Sequence[float]], level: float = 0.95, seed: int = 0
) -> Interval:
    """The mean difference on exactly these tasks, from each task's block differences.

    The same bootstrap as `paired_interval`, with all blocks pooled in one draw.
    """
    return central(Sample.of_blocks(by_task).bayesian_means(seed), level)


def percentile_interval(
    differences: Iterable[float], level: float = 0.95, seed: int = 0
) -> Interval:
    """Efron's percentile bootstrap (1979). Too narrow on small sets; for comparison only."""
    return central(Sample.of(checked(differences, "differences")).resampled_means(seed), level)
