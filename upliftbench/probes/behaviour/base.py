"""What every behavioural probe gets and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from upliftbench.analysis.pairing import Scores, difference
from upliftbench.analysis.subgroups import comparison
from upliftbench.probes.behaviour.drafts import Drafts
from upliftbench.spec.probes import MeasuredResult
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.records import Attempt
from upliftbench.spec.results import TrialResult
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import LoadedTaskSet
from upliftbench.spec.tier1 import Comparison, Interval
from upliftbench.stats.proportion import proportion_interval


@dataclass(frozen=True)
class Subject:
    """`skills` are those under test; `package` is all that would be installed beside them."""

    skills: tuple[Skill, ...]
    package: tuple[Skill, ...]
    drafts: Drafts
    triggers: Path | None
    can_run_commands: bool


@dataclass(frozen=True)
class Evidence:
    """The trials that count, and a way to open one."""

    trials: Sequence[TrialResult]
    attempt: Callable[[TrialResult], Attempt]


@dataclass(frozen=True)
class Design:
    """`settings` are options of `run` that the probe fixes. With no task set, nothing is run."""

    taskset: LoadedTaskSet | None
    skills: tuple[Skill, ...]
    read: Callable[[Evidence], MeasuredResult]
    settings: Mapping[str, object] = field(default_factory=dict)


class Probe(Protocol):
    """A module of this package."""

    def design(self, subject: Subject) -> Design | None:
        """None when the skill gives it nothing to test."""


def rate(hits: float, total: float) -> tuple[float | None, Interval | None]:
    if not total:
        return None, None
    low, high = proportion_interval(hits, total)
    return round(hits / total, 4), (round(low, 4), round(high, 4))


def treatment_minus(control: str, scores: Mapping[str, Scores]) -> Comparison | None:
    gap = difference(scores, TREATMENT, control, sorted(scores.get(TREATMENT, ())))
    return comparison(gap) if gap else None
