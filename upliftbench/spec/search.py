"""The search for a task that an edit broke: what was changed, what was bet, and what was found."""

from typing import Literal, NamedTuple

from pydantic import Field

from upliftbench.spec.base import Value

CHOSEN_AFTER = 1_000_000
"""The repeat of a chosen pair is this plus its place in the search. No planned repeat is higher."""


class Bet(NamedTuple):
    """A chosen pair of trials, and the share of the wealth that was staked on it before it ran."""

    repeat: int
    task: str
    stake: float


class ChangedSection(Value):
    """A section or a whole file that differs between the two versions."""

    skill: str
    file: str
    heading: str = Field(description="Empty for a whole file, or for the text above any heading.")
    how: Literal["edited", "added", "removed", "renamed"]
    tasks: tuple[str, ...] | None = Field(
        description="Those that cover it. Null if no task of the skill has `covers`."
    )


class FollowedTask(Value):
    """All of a task's pairs. It was chosen for them, so they tend to overstate its loss."""

    id: str
    pairs: int
    old_pct: float
    new_pct: float


class Catch(Value):
    """How often such a search finds one task that falls so far, by simulation."""

    old_pct: int
    new_pct: int
    chance_pct: int


class SearchResult(Value):
    trials: int = Field(description="The chosen trials, which count in no mean.")
    wealth: float = Field(description="At 40, some task is shown to be broken.")
    is_open: bool = Field(description="Chosen trials are still due, or are lost.")
    broken: tuple[FollowedTask, ...] = Field((), description="The likeliest. Others may be too.")
    suspects: tuple[FollowedTask, ...] = Field((), description="They lost, which may be chance.")
    undecided: tuple[str, ...] = Field((), description="Suspects that lost too often to be passed.")
    tasks_passed: int = Field(description="Tasks on which the old version ever scored 5%.")


class Answers(Value):
    """One pair of a task that lost, with each answer cut short."""

    task: str
    old: str
    new: str
    reason: str = Field(description="Why the new answer failed.")
