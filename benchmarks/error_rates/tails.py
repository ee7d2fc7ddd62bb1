"""The intervals of `upliftbench.stats` for thousands of runs at once, on pass-or-fail scores.

An interval holds a value when the bootstrap puts 2.5% or more on each side of it, so only that
share is worked out. tests/stats/test_error_rates.py checks these against the real functions.
"""

from functools import lru_cache

import numpy as np

DRAWS = 4000


def _counts(totals, repeats):
    """Count, for each run, how many of its units have each total from -repeats to repeats."""
    return (totals[..., None] == np.arange(-repeats, repeats + 1)).sum(axis=1)


@lru_cache(maxsize=3)
def _gammas(values, units):
    """Draw from Gamma(k) for each value and each count k, and for the two pseudo-differences."""
    rng = np.random.default_rng(0)
    steps = rng.standard_exponential((values, units + 1, DRAWS), dtype=np.float32)
    steps[:, 0] = 0
    return steps.cumsum(axis=1, out=steps), rng.standard_gamma(0.5, (2, DRAWS), dtype=np.float32)


def bayesian_share_below(totals, repeats, value):
    """`totals` has a row for each run, of whole differences summed over `repeats`."""
    keys = np.c_[_counts(totals, repeats), np.broadcast_to(value, len(totals))]
    distinct, where = np.unique(keys, axis=0, return_inverse=True)
    gammas, (loss, gain) = _gammas(2 * repeats + 1, totals.shape[1])
    levels = np.linspace(-1, 1, 2 * repeats + 1, dtype=np.float32)
    shares = []
    for *counts, at in distinct.tolist():
        weights = gammas[np.arange(levels.size), np.array(counts, dtype=int)]
        excess = np.einsum("i,ij", levels - at, weights) + (1 - at) * gain - (1 + at) * loss
        shares.append(np.count_nonzero(excess < 0) / DRAWS)
    return np.array(shares)[where.ravel()]


def bayesian_covers(totals, repeats, value):
    return np.abs(bayesian_share_below(totals, repeats, value) - 0.5) <= 0.475


def percentile_covers(totals, repeats, value):
    """Say whether each interval holds the value, from the resampled mean's exact distribution.

    That distribution is found by convolution.
    """
    units = totals.shape[1]
    size = 2 * repeats * units + 1
    spectrum = np.fft.rfft(_counts(totals, repeats) / units, size) ** units
    below = np.fft.irfft(spectrum, size).cumsum(axis=1)
    low, high = (np.linspace(-1, 1, size)[(below >= q).argmax(axis=1)] for q in (0.025, 0.975))
    return (low - 1e-9 <= value) & (value <= high + 1e-9)
