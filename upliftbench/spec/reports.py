"""The findings of the commands that make no card, about a task set or about one trial."""

from dataclasses import dataclass, field
from pathlib import Path

from upliftbench.spec.base import Value
from upliftbench.spec.card import Card
from upliftbench.spec.records import Grade, Score, Status
from upliftbench.spec.search import CHOSEN_AFTER
from upliftbench.spec.sections import CoveredSection, SectionTexts
from upliftbench.spec.tier1 import Flag
from upliftbench.spec.transcript import Message, Transcript

EXAMPLE_KINDS = ("solution", "alternative", "wrong")


@dataclass
class TaskReport:
    id: str
    line: int | None = None
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    missing_examples: list[str] = field(default_factory=list)
    judged_checks: int = 0


@dataclass(frozen=True)
class Validation:
    path: Path
    name: str
    version: str
    tasks: tuple[TaskReport, ...]
    locked: bool = False
    errors: tuple[str, ...] = ()
    """The errors of the set as a whole."""

    @property
    def failed(self) -> list[TaskReport]:
        return [task for task in self.tasks if task.errors]

    @property
    def passed(self) -> bool:
        return not self.errors and not self.failed


class Coverage(Value):
    sections: tuple[CoveredSection, ...]
    tasks_without_covers: tuple[str, ...]


class TaskCalibration(Value):
    """How the baseline did on one task.

    `mean_pct` is null when no trial counts, and `flaky` means that its scores differ.
    """

    id: str
    domain: str | None
    split: str
    scores: tuple[float, ...]
    mean_pct: float | None
    capped: int
    lost: int
    saturated: bool
    floor: bool
    flaky: bool


class Group(Value):
    n_tasks: int
    mean_pct: float | None
    saturated: int
    floor: int
    flaky: int


class Calibration(Value):
    taskset: str
    taskset_version: str
    taskset_digest: str
    taskset_locked: bool
    model: str | None
    harness: str
    experiment: str
    date: str | None
    repeats: int
    complete: bool
    cost_usd: float | None
    command: str | None
    flags: tuple[Flag, ...]
    """Those of a card's flags that put these scores in doubt."""
    overall: Group
    domains: dict[str, Group]
    tasks: tuple[TaskCalibration, ...]


class Graded(Value):
    time: str
    grader: str
    grade: Grade


class TrialReport(Value):
    """All that is stored of one trial.

    `grades` and `notes` are in the order they were given, and `artifacts` holds each file's size.
    """

    id: str
    experiment: str
    task: str
    arm: str
    repeat: int
    time: str
    transcript: Transcript
    patch: str
    artifacts: dict[str, int]
    grades: tuple[Graded, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class SeenTrial:
    """One trial as a page shows it.

    `steps` are the messages between the prompt and the answer, and `reason` says why it has no
    grade. `checks` has each result with a name, if the task names any of its checks. `loaded` is
    None unless its agent could choose to load a skill.
    """

    id: str
    repeat: int
    status: Status
    score: float | None
    reason: str
    answer: str
    steps: tuple[Message, ...]
    patch: str
    system: str
    checks: tuple[tuple[str | None, Score], ...] = ()
    loaded: bool | None = None

    @property
    def place(self) -> int:
        """Its pair's place in the search for a broken task, or 0 for a planned trial."""
        return max(0, self.repeat - CHOSEN_AFTER)


@dataclass(frozen=True)
class TaskTrials:
    """One task's trials, by arm.

    `mean_pct` counts all of these trials, even those that the card's means leave out.
    `gain` is in points, and `kinds` are what the page's filter knows, such as worse and flaky.
    """

    id: str
    prompt: str
    gain: float | None
    kinds: tuple[str, ...]
    mean_pct: dict[str, float]
    arms: dict[str, list[SeenTrial]]
    skill: str = ""
    """Empty unless the run is of several skills."""


@dataclass(frozen=True)
class Version:
    """One run of a skill in its history."""

    experiment: str
    time: str
    commit: str | None
    card: Card


@dataclass(frozen=True)
class SeenRun:
    """All that `view` shows. `diffs` has the diff of each edited skill, by its name."""

    card: Card
    tasks: list[TaskTrials]
    texts: SectionTexts
    diffs: dict[str, str]
    versions: list[Version]
