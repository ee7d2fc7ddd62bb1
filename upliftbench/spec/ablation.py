"""What `ablate` found. Token figures are in o200k_base, and fields that end in _pp are points."""

from typing import Literal

from pydantic import Field

from upliftbench.spec.base import Value
from upliftbench.spec.protocol import PROTOCOL_VERSION
from upliftbench.spec.tier1 import EditResult, Flag, Interval, Standing

SectionStatus = Literal["needed", "harmful", "not-seen"]


class SectionEffect(Value):
    """A section of SKILL.md, or a whole file that the agent read."""

    heading: str
    file: str
    line: int
    tokens: int
    status: SectionStatus
    effect_pp: float = Field(description="What it adds to the mean score of all the tasks.")
    tasks: tuple[str, ...] = Field(description="The tasks that need it, or that it harms.")
    undecided: bool = Field(False, description="The search suspected it, and the trials ran out.")


class Trim(Value):
    """How the shorter skill did against the original, on fresh trials.

    The change is the shorter skill's score minus the original's. The tokens are those of the
    SKILL.md body.
    """

    tokens_before: int
    tokens_after: int
    change_pp: float
    ci95: Interval
    verdict: Standing | None
    test: EditResult
    trials: int
    held_out: bool = Field(description="Whether it was tested on tasks that the search never saw.")
    removed: int
    moved: int
    moved_to: str | None
    could_read: bool = Field(description="Whether the agent had a tool to read what was moved.")


class Ablation(Value):
    protocol: str = PROTOCOL_VERSION
    skill: str
    skill_digest: str
    model: str | None
    harness: str
    taskset: str
    n_tasks: int
    changed_tasks: int = Field(description="The tasks whose score the whole skill changed.")
    uplift_pp: float | None = Field(description="The whole skill's, from the screen's few trials.")
    trials: int = Field(description="The trials that were run, apart from the trim's.")
    prompts: int = Field(description="Distinct versions of the skill that were tried.")
    worst_gap_pct: float = Field(description="How far any of them is from the skill's tokens.")
    unsearched_tasks: tuple[str, ...] = Field(
        (), description="Tasks left out of the search, which may need sections too."
    )
    unfit: Literal["floor", "not-activated"] | None = Field(
        None, description="Why no section could show an effect."
    )
    lost_tasks: tuple[str, ...] = Field(description="The tasks that have a lost trial.")
    cost_usd: float | None
    flags: tuple[Flag, ...]
    command: str
    sections: tuple[SectionEffect, ...]
    trim: Trim | None = None
