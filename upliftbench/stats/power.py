"""The chance that the card's interval ends above zero, by a normal approximation."""

from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

POWER = 0.8
_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(0.975)


@dataclass(frozen=True)
class Spread:
    """The variance of a score or difference: of tasks' true means, and of repeats about them."""

    between: float
    within: float


def _bar(units: int, variance: float) -> float:
    """The sample mean at which `paired_interval` touches zero, from the Dirichlet's moments."""
    squares = (units - 1) * variance + 1
    room = units * (units * (units + 2) - _Z**2)
    return _Z * sqrt((units + 1) * squares / room) if room > 0 else 1.0


def chance_to_detect(
    effect: float, spread: Spread, n_tasks: int, repeats: int, *, these_tasks: bool
) -> float:
    """With `these_tasks` the tasks are fixed: their differences widen the interval, but stay."""
    if these_tasks:
        units, variance = n_tasks * repeats, spread.between + spread.within
        moving = spread.within
    else:
        units = n_tasks
        variance = moving = spread.between + spread.within / repeats
    return _NORMAL.cdf((effect - _bar(units, variance)) / sqrt(max(moving, 1e-12) / units))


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

    def power(self, uplift: float, n_tasks: int, repeats: int, *, these_tasks: bool) -> float:
        spread = self.differences(uplift)
        return chance_to_detect(uplift, spread, n_tasks, repeats, these_tasks=these_tasks)

    def smallest_uplift(self, n_tasks: int, repeats: int, *, these_tasks: bool) -> float | None:
        """To a tenth of a point. None when even the whole headroom is too little."""
        uplifts = (step / 1000 for step in range(1, int(round(1000 * (1 - self.mean), 6)) + 1))
        return next(
            (
                u
                for u in uplifts
                if self.power(u, n_tasks, repeats, these_tasks=these_tasks) >= POWER
            ),
            None,
        )
