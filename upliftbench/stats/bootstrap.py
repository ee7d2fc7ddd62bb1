"""Resample a mean at a cost that does not grow with the number of differences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Extremes = tuple[float, float]
"""The worst loss and the best gain that a sample may have missed."""

WIDEST: Extremes = (-1.0, 1.0)
DRAWS = 10_000
MAX_POINTS = 256
# Differences that agree to this many decimals are equal; the rest is floating-point noise.
DECIMALS = 12


def checked(numbers: ArrayLike | Iterable[float], name: str, lowest: float = -1) -> Floats:
    """Return the numbers as an array, or raise a ValueError that says what is wrong with them."""
    values = np.asarray(list(numbers) if isinstance(numbers, Iterable) else numbers, dtype=float)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} must be a flat sequence of at least one number")
    values = values.round(DECIMALS)
    outside = values[~((values >= lowest) & (values <= 1))]
    if outside.size:
        raise ValueError(f"{name} must lie in [{lowest}, 1], as shares of 1; got {outside[0]}")
    return values


def checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level}")
    return level


@dataclass(frozen=True)
class Sample:
    """Distinct values in order, each with the number of observations that it stands for."""

    values: Floats
    masses: Floats

    @classmethod
    def of(cls, values: Floats, masses: Floats | None = None) -> "Sample":
        masses = np.ones(values.size) if masses is None else masses
        values = values.round(DECIMALS) + 0.0
        order = np.lexsort((masses, values))  # so that no sum depends on the order of the input
        distinct, starts = np.unique(values[order], return_index=True)
        sample = cls(distinct, np.add.reduceat(masses[order], starts))
        return sample if distinct.size <= MAX_POINTS else sample._condensed()

    @classmethod
    def of_blocks(cls, by_task: Sequence[Sequence[float]]) -> "Sample":
        """Every task weighs the same, however many blocks it has.

        The masses add up to Kish's effective sample size (Survey Sampling, 1965). That is the
        number of blocks when repeats are equal, and fewer when they are not.
        """
        repeats = np.array([len(blocks) for blocks in by_task])
        if not repeats.size or not repeats.all():
            raise ValueError("give at least one task, and at least one block for each")
        values = np.array([difference for blocks in by_task for difference in blocks], dtype=float)
        # Centring a task's blocks on a mean that includes unpaired trials can take them past 1.
        if not (np.abs(values) <= 3).all():
            raise ValueError("differences must be shares of 1, not points")
        per_task = repeats.size / (1 / np.sort(repeats)).sum()
        return cls.of(values, np.repeat(per_task / repeats, repeats).round(DECIMALS))

    def _condensed(self) -> "Sample":
        """Replace each narrow bin by two points that keep its mass, mean and variance exactly."""
        edges = np.linspace(self.values[0], self.values[-1], MAX_POINTS // 2, endpoint=False)
        _, bins = np.unique(np.digitize(self.values, edges), return_inverse=True)
        mass = np.bincount(bins, self.masses)
        mean = np.bincount(bins, self.masses * self.values) / mass
        spread = np.sqrt(np.bincount(bins, self.masses * (self.values - mean[bins]) ** 2) / mass)
        return Sample(np.r_[mean - spread, mean + spread], np.r_[mass, mass] / 2)

    def bayesian_means(
        self, seed: int, extremes: Extremes = WIDEST, *, at_loss: float = 0.5, at_gain: float = 0.5
    ) -> Floats:
        """Draw Dirichlet-weighted means, with pseudo-differences of the given mass at the extremes.

        Equal values share one gamma draw, which is exact: a sum of gammas is a gamma.
        """
        masses = np.r_[self.masses, at_loss, at_gain]
        weights = np.random.default_rng(seed).standard_gamma(masses, (DRAWS, masses.size))
        values = np.r_[self.values, extremes]
        means: Floats = np.einsum("ij,j", weights, values) / weights.sum(axis=1)
        return means

    def resampled_means(self, seed: int) -> Floats:
        size = round(self.masses.sum())
        counts = np.random.default_rng(seed).multinomial(size, self.masses / size, DRAWS)
        means: Floats = np.einsum("ij,j", counts, self.values) / size
        return means
