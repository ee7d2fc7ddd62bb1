"""An interval for a rate."""

from upliftbench.stats.intervals import Interval


def proportion_interval(hits: float, total: float, level: float = 0.95) -> Interval:
    """Jeffreys' interval (Brown, Cai and DasGupta, 2001). `hits` may be a sum of shares."""
    from scipy.special import betaincinv  # slow to import

    tail = (1 - level) / 2
    low, high = betaincinv(hits + 0.5, total - hits + 0.5, [tail, 1 - tail])
    return Interval(float(low) if hits else 0.0, float(high) if hits < total else 1.0)
