"""What `ablate` found. Token figures are in o200k_base, and fields that end in _pp are points."""

from typing import Literal

from pydantic import Field

from upliftbench.spec.base import Value
from upliftbench.spec.protocol import PROTOCOL_VERSION
from upliftbench.spec.tier1 import EditResult, Flag, Interval, Standing

SectionStatus = Literal["needed", "harmful", "mixed", "not-seen"]
Fate = Literal[
    "moved",
    "removed",
    "restored",  # it was cut, and put back for a task that broke
    # The rest were never cut, and say why.
    "needed",
    "undecided",
    "untested",
    "failing",
    "link",  # it leads to a file that is needed
    "procedure",  # another step of its procedure stays
    "kept",  # no cut held, or it is a file that does no harm
]


class SectionEffect(Value):
    """A section of SKILL.md, or a whole file that the agent read."""

    heading: str
    file: str
    line: int
    tokens: int
    status: SectionStatus
    effect_pp: float | None = Field(
        description="What it adds to the mean score of all the tasks, through its own `tasks`. "
        "Null if it has none."
    )
    ci95_these_tasks: Interval | None = None
    tasks: tuple[str, ...] = Field(description="The tasks that it helps or harms.")
    helps: tuple[str, ...] = ()
    harms: tuple[str, ...] = ()
    undecided: bool = Field(False, description="The search suspected it, and the trials ran out.")
    tried: bool = Field(True, description="Whether any version had it swapped.")
    in_trim: Fate | None = Field(None, description="What --trim did with it.")
    restored_for: str | None = Field(None, description="The task for which it was put back.")


class Trim(Value):
    """How the last shorter skill did against the original, on fresh trials of all the tasks.

    The change is the shorter skill's score minus the original's. The tokens are those of the
    SKILL.md body.
    """

    written: bool = Field(True, description="False if it did not pass this test.")
    tokens_before: int
    tokens_after: int
    change_pp: float
    ci95: Interval
    verdict: Standing | None
    test: EditResult
    trials: int = Field(description="Those of the trim's search and of all its tests.")
    held_out: bool = Field(description="Whether some of the tasks were kept from the search.")
    held_out_test: EditResult | None = Field(None, description="The same test, on those alone.")
    removed: int
    moved: int
    restored: tuple[str, ...] = Field((), description="Sections that were cut and put back.")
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
    held_out_tasks: int = Field(0, description="Further tasks, which played no part in it.")
    changed_tasks: int = Field(description="The tasks whose score the whole skill changed.")
    uplift_pp: float | None = Field(description="The whole skill's, from the screen's few trials.")
    uplift_ci95_these_tasks: Interval | None = None
    trials: int = Field(description="The trials that were run, apart from the trim's.")
    trim_trials: int = Field(0, description="Those of the trim, even if it tested no cut in full.")
    prompts: int = Field(description="Distinct versions of the skill that were tried.")
    worst_gap_pct: float = Field(description="How far any of them is from the skill's tokens.")
    unexplained_tasks: tuple[str, ...] = Field(
        (), description="Tasks that need the skill, and for which no single section was found."
    )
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
    no_trim: Literal["nothing-to-cut", "no-cut-holds", "unmeasured"] | None = Field(
        None, description="Why --trim wrote no skill."
    )
