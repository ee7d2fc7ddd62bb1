"""Textbook methods: Cohen's κ, rates, ratios, the sign test, and several comparisons."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from upliftbench.stats.bootstrap import checked_level
from upliftbench.stats.intervals import Interval


def cohens_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    """Cohen (1960), "A coefficient of agreement for nominal scales".

    The result is None when chance alone would give full agreement, which is when both raters
    always give one and the same rating.
    """
    n = len(first)
    agreed = sum(a == b for a, b in zip(first, second, strict=True))
    counts = Counter(second)
    # In whole numbers, so that a kappa of exactly 0.6 is not rounded below a threshold.
    by_chance = sum(count * counts[rating] for rating, count in Counter(first).items())
    return (n * agreed - by_chance) / (n * n - by_chance) if by_chance != n * n else None


def proportion_interval(hits: float, total: float, level: float = 0.95) -> Interval:
    """Jeffreys' interval (Brown, Cai and DasGupta, 2001). `hits` may be a sum of shares."""
    from scipy.special import betaincinv  # slow to import

    tail = (1 - level) / 2
    low, high = betaincinv(hits + 0.5, total - hits + 0.5, [tail, 1 - tail])
    return Interval(float(low) if hits else 0.0, float(high) if hits < total else 1.0)


def geometric_mean(ratios: Sequence[float]) -> float:
    return float(np.exp(np.log(ratios).mean()))


def ratio_interval(ratios: Sequence[float], level: float = 0.95) -> Interval | None:
    """Return an interval for the geometric mean, by Student's t on the logarithms.

    A single ratio gives None.
    """
    n = len(ratios)
    if n < 2:
        return None
    from scipy.special import stdtrit  # slow to import

    logs = np.log(ratios)
    reach = stdtrit(n - 1, (1 + checked_level(level)) / 2) * logs.std(ddof=1) / n**0.5
    # Two tasks at a high level can reach past what a float holds.
    low, high = np.exp((logs.mean() + np.array([-reach, reach])).clip(-20, 20))
    return Interval(float(low), float(high))


def sign_test(above: int, below: int) -> float:
    """The exact two-sided p-value for pairs that differ one way and the other."""
    if above == below:
        return 1.0
    from scipy.special import bdtr  # slow to import, and most runs have no use for it

    return min(1.0, 2 * float(bdtr(min(above, below), above + below, 0.5)))


def family_level(comparisons: int, level: float = 0.95) -> float:
    """The level for each of several intervals, so that all hold together at `level`.

    Bonferroni's correction (Dunn, 1961). It holds when the comparisons share an arm, and unlike
    step-down methods it gives intervals, so a table's verdicts agree with what it draws.
    """
    if comparisons < 1:
        raise ValueError(f"comparisons must be 1 or more; got {comparisons}")
    return 1 - (1 - checked_level(level)) / comparisons
