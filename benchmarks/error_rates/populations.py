"""Task populations. Each draws true pass rates of a given shape: placebo's, then treatment's."""

import numpy as np

SEVEN_PLACEBO = np.array([0, 0, 11, 5, 24, 18, 22]) / 30
SEVEN_TREATMENT = np.array([28, 18, 21, 14, 29, 22, 22]) / 30


def mostly_settled(rng, shape):
    """58% of tasks always pass, 13% never do, and the rest are uniform."""
    kind = rng.random(shape)
    return np.where(kind < 0.58, 1.0, np.where(kind < 0.71, 0.0, rng.random(shape)))


def middling(rng, shape):
    return rng.beta(2, 2, shape)


def polarised(rng, shape):
    return rng.beta(0.5, 0.5, shape)


def closing(rates, share):
    def draw(rng, shape):
        placebo = rates(rng, shape)
        return placebo, placebo + share * (1 - placebo)

    return draw


def unrelated(rng, shape):
    return polarised(rng, shape), polarised(rng, shape)


def seven_tasks(rng, shape):
    which = rng.integers(7, size=shape)
    return SEVEN_PLACEBO[which], SEVEN_TREATMENT[which]


def some_gain(share, gain, others):
    """A share of the tasks gains; the others pass at one rate in both arms."""

    def draw(rng, shape):
        gains = rng.random(shape) < share
        return np.where(gains, (1 - gain) / 2, others), np.where(gains, (1 + gain) / 2, others)

    return draw


# Each with its true uplift.
POPULATIONS = {
    "No effect, mostly settled": (closing(mostly_settled, 0), 0),
    "40% of headroom closed": (closing(mostly_settled, 0.4), 0.4 * (0.13 + 0.29 / 2)),
    "No effect, Beta(2, 2)": (closing(middling, 0), 0),
    "Unrelated Beta(½, ½)": (unrelated, 0),
    "The seven tasks": (seven_tasks, (SEVEN_TREATMENT - SEVEN_PLACEBO).mean()),
    "One in seven gains 89": (some_gain(1 / 7, 0.89, 0.9), 0.89 / 7),
    "85% gain 97": (some_gain(0.85, 0.97, 0.9), 0.85 * 0.97),
}
WEAK_SPOT = (some_gain(0.07, 1, 1), 0.07)


def blocks(rng, placebo, treatment, repeats):
    """Treatment minus placebo, in -1, 0 and 1, with a new last axis for the repeats."""
    shape = (*placebo.shape, repeats)
    passes = [rng.random(shape) < rates[..., None] for rates in (treatment, placebo)]
    return passes[0].astype(np.int8) - passes[1]


def percent(share):
    """Write a share as a percentage, or as a dash if there was nothing to count."""
    return "–" if np.isnan(share) else f"{100 * share:.1f}%"
