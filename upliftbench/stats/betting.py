"""A confidence sequence for the mean of differences in [-1, 1], which may be read at any time.

After Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting" (2024).
A gambler bets that the mean is above m. By Ville's inequality, if it is not, their wealth reaches
40 times its start in at most 1 run of 40. The stakes are a fixed mixture and never learn from the
data: only then does a round of unlike tasks stay a fair game (protocol/methods.md).
"""

from collections.abc import Sequence

import numpy as np

from upliftbench.stats.bootstrap import Floats, checked_level
from upliftbench.stats.intervals import Interval

STAKES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98])
_HALVINGS = 30


def log_payoffs(differences: Floats, above: float) -> Floats:
    """Return the log of what each stake wins on each difference, betting on a mean over `above`.

    The stakes are the last axis of the result.
    """
    payoffs: Floats = np.log1p(STAKES * ((differences[..., None] - above) / (1 + above)))
    return payoffs


def wealth(log_wealth: Floats) -> Floats:
    """Return the wealth of all the stakes together.

    It is capped far above any threshold, so that it cannot overflow.
    """
    together: Floats = np.exp(np.minimum(log_wealth, 100)).mean(axis=-1)
    return together


def rejects(log_wealth: Floats, level: float = 0.95) -> np.ndarray:
    """Whether the stakes together have won enough to rule out one side at this two-sided level."""
    return np.asarray(wealth(log_wealth) >= 2 / (1 - checked_level(level)))


def _lower_bound(differences: Floats, level: float) -> float:
    values, counts = np.unique(differences, return_counts=True)
    ruled_out, kept = -1.0, 1.0
    for _ in range(_HALVINGS):
        middle = (ruled_out + kept) / 2
        if rejects(np.einsum("i,ij", counts, log_payoffs(values, middle)), level):
            ruled_out = middle
        else:
            kept = middle
    return ruled_out


def sequence_interval(differences: Sequence[float | None], level: float = 0.95) -> Interval:
    """Return the interval of the means that no bet has ruled out.

    A lost block is given as None, and goes against each bet in full.
    """
    values = np.array(differences, dtype=float)
    return Interval(
        _lower_bound(np.nan_to_num(values, nan=-1), level),
        -_lower_bound(np.nan_to_num(-values, nan=-1), level),
    )
