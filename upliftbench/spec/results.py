"""One trial as the analysis sees it, whether it came from a run database or from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["graded", "capped", "refused", "lost"]


@dataclass(frozen=True, slots=True)
class TrialResult:
    """`score` is None only when the trial is lost. `repeat` counts from 1."""

    task: str
    arm: str
    repeat: int
    score: float | None
    status: Status = "graded"
    activated: bool | None = None
    turns: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    first_prompt_tokens: int | None = None
    faults: tuple[str, ...] = ()
    model: str | None = None
    id: str | None = None
    needed_human_help: bool | None = None
    outcomes: Mapping[str, float] = field(default_factory=dict)
