"""Shares of 1, as the card writes them."""

from upliftbench.stats import Interval


def rounded(value: float, decimals: int = 2) -> float:
    return round(value, decimals) + 0.0  # adding 0.0 turns -0.0 into 0.0


def points(share: float) -> float:
    return rounded(100 * share)


def _bound(share: float) -> float:
    """Never rounded to zero, since the side of zero that a bound is on is the verdict."""
    return points(share) or 0.01 * ((share > 0) - (share < 0))


def interval_points(interval: Interval) -> tuple[float, float]:
    return _bound(interval.low), _bound(interval.high)
