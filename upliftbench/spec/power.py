"""What a plan can detect, and what an undecided run would need."""

from typing import Literal

from pydantic import Field

from upliftbench.spec.base import Value


class Power(Value):
    """Smallest uplifts found in 80% of runs, in points. Null when none is within reach."""

    detectable_pp: float | None
    twice_the_tasks_pp: float | None
    twice_the_repeats_pp: float | None
    these_tasks: bool = Field(description="Whether the figures are for exactly these tasks.")
    advice: Literal["more-tasks", "either", "harder-tasks"]
    rests_on: Literal["assumption", "calibration", "earlier-run"]
    earlier_tasks: int = 0
    headroom_pp: float


class ToDecide(Value):
    """The whole run, the part already done included, that has an 80% chance of a verdict."""

    verdict: Literal["helps", "hurts", "no-effect"] = Field(description="If the estimate is true.")
    n_tasks: int
    repeats: int
    more_trials: int
    more_cost_usd: float | None = None
