"""A skill's sections, what their tasks showed, and why a task failed."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from upliftbench.spec.base import Value

SectionStatus = Literal["untested", "hurts", "helps", "known", "failing", "unclear"]
CauseKind = Literal[
    "not-loaded",  # the agent did not load the skill
    "file-unread",  # it never read a file that the task covers
    "command-failed",  # a command failed alike in every trial that failed
    "cap",
    "refused",
    "not-followed",  # the agent had what the task covers before it
    "uncovered",  # the task's `covers` names nothing in the skill
]
SectionTexts = Mapping[tuple[str, str, int | None], str]
"""The text of each section, by its skill, its file and its line."""


class CoveredSection(Value):
    """The text under a heading of the main file, or another file, with the tasks that cover it."""

    skill: str
    heading: str | None = Field(
        description="Empty for a whole file, or for the text above any heading. Null on a card "
        "written for publishing."
    )
    file: str
    line: int | None = Field(description="Null for a whole file.")
    tokens: int
    tasks: tuple[str, ...]


class SectionResult(CoveredSection):
    """How a section's tasks did. That does not show that the section is the cause."""

    status: SectionStatus
    unread: bool = Field(False, description="A file that no trial of its tasks read.")
    mean_pct: dict[str, float] = Field({}, description="Of the treatment and the placebo.")
    ci95_these_tasks: tuple[float, float] | None = Field(
        None, description="Of their difference. Null if the run allows no claim."
    )


class Cause(Value):
    """What most of a task's failed trials with the skill have in common."""

    kind: CauseKind
    names: tuple[str, ...] = Field(
        (),
        description="The sections, the files, the command or the cap. Empty on a published card.",
    )
