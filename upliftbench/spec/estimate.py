"""What a plan will do, cost and detect, and what an undecided run would need."""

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


class Estimate(Value):
    plan: str
    experiment: str
    model: str
    tasks: int
    skills: int = Field(0, description="How many skills the tasks name.")
    arms: tuple[str, ...]
    repeats: int
    trials: int
    trials_to_run: int
    trials_to_grade: int
    trials_reused: int = Field(0, description="To be taken from earlier runs, at no cost.")
    trials_to_follow_up: int = Field(
        0, description="The most that an edit's suspects may get, beyond this estimate."
    )
    input_tokens: int
    output_tokens: int
    cached_tokens: int = Field(0, description="The part of the input that is read from a cache.")
    reasoning_tokens: int = Field(0, description="The part of the output that is reasoning.")
    cost_usd: float | None
    writing_minutes: int | None = Field(
        None, description="For local:3B, how long two CPU cores take to write the output."
    )
    from_earlier_trials: bool
    visible: tuple[str, ...]
    hidden: tuple[str, ...]
    power: Power | None = None
