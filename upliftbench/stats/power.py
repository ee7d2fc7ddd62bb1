"""The chance that the card's interval ends above zero.

A normal approximation, with a Cornish-Fisher term for skew. Skew matters when most tasks tie and
the others gain: a low estimate then comes with a narrow interval, and is still a finding.
"""

from bisect import bisect_left
from dataclasses import dataclass
from math import inf, sqrt
from statistics import NormalDist

POWER = 0.8
_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(0.975)
# The confidence sequence is about this many standard errors wide on each side.
_SEQUENCE_Z = 3.0
_FEWEST_WINS = 4


@dataclass(frozen=True)
class Design:
    n_tasks: int
    repeats: int
    these_tasks: bool
    sequential: bool = False


@dataclass(frozen=True)
class Spread:
    """The variance of a score or difference: of tasks' true means, and of repeats about them."""

    between: float
    within: float


def _threshold(effect: float, variance: float, third: float, units: int, z: float) -> float:
    """The sample mean at which the interval touches zero, from the Dirichlet's moments."""
    room = units * (units * (units + 2) - z**2)
    if units < _FEWEST_WINS or room <= 0:
        return inf
    threshold = effect
    slope = third / variance if variance else 0
    for _ in range(8):
        # The variance of a sample whose mean is at the threshold, with the pseudo-differences.
        squares = (units - 1) * max(0, variance + slope * (min(threshold, effect) - effect)) + 1
        skew = (z**2 - 1) / 3 * slope * (1 - 1 / squares) / (units + 3)
        threshold = max(z * sqrt((units + 1) * squares / room) - skew, (1 + z**2 / 3) / units)
    return threshold


def chance_to_detect(effect: float, spread: Spread, design: Design, third: float = 0) -> float:
    """Return the chance that the interval ends above zero, when the true mean is `effect`.

    `third` is the third central moment of a resampled unit: a block, or a task's mean. On fixed
    tasks, their differences widen the interval but do not move the estimate.
    """
    if design.these_tasks:
        units = design.n_tasks * design.repeats
        variance = spread.between + spread.within
        moving = spread.within
    else:
        units = design.n_tasks
        variance = moving = spread.between + spread.within / design.repeats
    if design.sequential:
        third /= 2  # fixed stakes gain less from skew
    threshold = _threshold(effect, variance, third, units, _SEQUENCE_Z if design.sequential else _Z)
    return _NORMAL.cdf((effect - threshold) / sqrt(max(moving, 1e-12) / units))


@dataclass(frozen=True)
class Population:
    """Scores without the skill, and a skill that closes one share of every task's headroom."""

    mean: float
    spread: Spread
    least_between: float = 0.0
    """How much a skill's effect is known to vary from task to task."""

    @property
    def _coarseness(self) -> float:
        """This is 1 for pass-or-fail scores, which gain in jumps, and less for finer scores."""
        widest = self.mean * (1 - self.mean)
        return min(1, (self.spread.between + self.spread.within) / widest) if widest else 1

    def _differences(self, closed: float) -> Spread:
        between, within = self.spread.between, self.spread.within
        jumps = self._coarseness * closed * (1 - closed) * ((1 - self.mean) ** 2 + between)
        return Spread(max(closed**2 * between, self.least_between), (2 - closed) * within + jumps)

    def _third_moment(self, closed: float, repeats: int) -> float:
        """Return the third central moment of a mean of `repeats` blocks.

        It follows from the law of total cumulance, for failure rates with a Beta distribution.
        `q`, `q2` and `q3` are the first three raw moments of those rates.
        """
        q = 1 - self.mean
        left = 1 - closed
        most = self.mean * (1 - self.mean)
        variance = min(self.spread.between, most)
        skew = 2 * (1 - 2 * q) * variance**2 / (most + variance) if variance else 0
        q2, q3 = q**2 + variance, q**3 + 3 * q * variance + skew
        in_a_block = closed * q - 3 * q2 * (1 - left**2) + 2 * q3 * (1 - left**3)
        with_noise = closed * ((1 + left) * variance - (1 + left**2) * (q3 - q * q2))
        third = closed**3 * skew + 3 * with_noise / repeats + in_a_block / repeats**2
        return third * self._coarseness**2

    def power(self, uplift: float, design: Design) -> float:
        closed = uplift / (1 - self.mean)
        third = self._third_moment(closed, 1 if design.these_tasks else design.repeats)
        return chance_to_detect(uplift, self._differences(closed), design, third)

    def smallest_uplift(self, design: Design) -> float | None:
        """Return the smallest uplift that the design detects, to a tenth of a point.

        The result is None when even the whole headroom is too little.
        """
        steps = range(1, int(round(1000 * (1 - self.mean), 6)) + 1)
        first = bisect_left(steps, POWER, key=lambda step: self.power(step / 1000, design))
        return steps[first] / 1000 if first < len(steps) else None
