"""The chance that the card's interval ends above zero, by a normal approximation."""

from dataclasses import dataclass
from math import inf, sqrt
from statistics import NormalDist

POWER = 0.8
_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(0.975)
# The confidence sequence is about this many standard errors wide on each side.
_SEQUENCE_Z = 3.1
# The pseudo-differences weigh 1, and their tails are longer than a normal's.
_PSEUDO_SQUARES = 1.24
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


def _bar(units: int, variance: float, z: float) -> float:
    """The sample mean at which `paired_interval` touches zero, from the Dirichlet's moments."""
    room = units * (units * (units + 2) - z**2)
    if units < _FEWEST_WINS or room <= 0:
        return inf
    return z * sqrt((units + 1) * ((units - 1) * variance + _PSEUDO_SQUARES) / room)


def chance_to_detect(effect: float, spread: Spread, design: Design) -> float:
    """On fixed tasks, their differences widen the interval but do not move the estimate."""
    if design.these_tasks:
        units, variance = design.n_tasks * design.repeats, spread.between + spread.within
        moving = spread.within
    else:
        units = design.n_tasks
        variance = moving = spread.between + spread.within / design.repeats
    bar = _bar(units, variance, _SEQUENCE_Z if design.sequential else _Z)
    return _NORMAL.cdf((effect - bar) / sqrt(max(moving, 1e-12) / units))


@dataclass(frozen=True)
class Population:
    """Scores without the skill, and a skill that closes one share of every task's headroom."""

    mean: float
    spread: Spread
    least_between: float = 0.0
    """How much a skill's effect is known to vary from task to task."""

    def differences(self, uplift: float) -> Spread:
        headroom, between, within = 1 - self.mean, self.spread.between, self.spread.within
        closed = uplift / headroom
        # Pass-or-fail scores gain in jumps. Finer scores gain more evenly.
        widest = self.mean * headroom
        jumpy = min(1, (between + within) / widest) if widest else 1
        jumps = jumpy * closed * (1 - closed) * (headroom**2 + between)
        return Spread(max(closed**2 * between, self.least_between), (2 - closed) * within + jumps)

    def power(self, uplift: float, design: Design) -> float:
        return chance_to_detect(uplift, self.differences(uplift), design)

    def smallest_uplift(self, design: Design) -> float | None:
        """To a tenth of a point. None when even the whole headroom is too little."""
        uplifts = (step / 1000 for step in range(1, int(round(1000 * (1 - self.mean), 6)) + 1))
        return next((uplift for uplift in uplifts if self.power(uplift, design) >= POWER), None)
