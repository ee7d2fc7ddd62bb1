"""Tests of significance, and the correction for making several."""

from upliftbench.stats.bootstrap import checked_level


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
