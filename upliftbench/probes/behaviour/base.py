"""What every behavioural probe gets and gives, with the requests that a model drafts once."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from upliftbench.analysis.pairing import Scores, difference
from upliftbench.analysis.subgroups import comparison
from upliftbench.files.replies import object_schema, strings_in
from upliftbench.render.save import slug, write_file
from upliftbench.spec.base import content_hash, valid_unicode
from upliftbench.spec.probes import MeasuredResult, ProbeStatus
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.records import Attempt, TrialResult
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import LoadedTaskSet
from upliftbench.spec.tier1 import Comparison, Interval
from upliftbench.stats.classical import proportion_interval

ROLE = (
    "You write test requests for an AI assistant, in the words of its users and in the language "
    "of the skill that you are given. Each is one or two sentences, stands alone, and "
    'differs from the others. Reply with JSON alone: {"requests": ["...", "..."]}'
)
SCHEMA = object_schema(requests={"type": "array", "items": {"type": "string"}})


@dataclass
class Drafts:
    """Requests that a model writes once, and that are kept for later runs.

    Until `ask` is set, missing requests get placeholders, so that a plan can be priced.
    """

    folders_of: Callable[[Skill], Sequence[Path]]
    """Where a skill's requests may be. New ones go to the first."""
    say: Callable[[str], None]
    ask: Callable[[str], str] | None = None
    characters: int = 40_000
    """The most of a skill's body that the model is shown."""
    missing: int = 0
    folders_to_write: set[Path] = field(default_factory=set)
    _announced: set[Path] = field(default_factory=set)

    def path(self, skill: Skill, kind: str) -> Path:
        name = slug(skill.name, limit=64)
        mark = "" if name == skill.name else f"-{content_hash(skill.name)[:6]}"
        paths = [folder / f"{name}{mark}.{kind}.json" for folder in self.folders_of(skill)]
        return next(filter(Path.is_file, paths), paths[0])

    def requests(self, count: int, brief: str) -> list[str]:
        if self.ask is None:
            self.missing += count
            return [f"Request {self.missing - n}, still to be drafted." for n in range(count)]
        return _requests_in(self.ask(f"{brief}\n\nWrite {count} such requests."))[:count]

    def keep(self, path: Path, lists: Mapping[str, list[str]]) -> None:
        if not self.ask:
            self.folders_to_write.add(path.parent)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, json.dumps(lists, indent=2, ensure_ascii=False) + "\n")
        if path not in self._announced:
            self._announced.add(path)
            self.say(f"Drafted {path}. Read it, and edit it if need be: the next run uses it.")


def _requests_in(reply: str) -> list[str]:
    """Return the reply's requests, without repeats or blanks."""
    found = []
    for text in strings_in(reply):
        found.append(valid_unicode(text.strip()))
    return list(dict.fromkeys(filter(None, found)))


@dataclass(frozen=True)
class Subject:
    """What the probes examine.

    `skills` are those under test; `package` is all that would be installed beside them.
    """

    skills: tuple[Skill, ...]
    package: tuple[Skill, ...]
    drafts: Drafts
    triggers: Path | None
    can_run_commands: bool
    variants: Mapping[str, tuple[Skill, ...]] = field(default_factory=dict)
    """Other versions of the whole package."""


@dataclass(frozen=True)
class Evidence:
    """The trials that count, and a way to open one."""

    trials: Sequence[TrialResult]
    attempt: Callable[[TrialResult], Attempt]


@dataclass(frozen=True)
class ProbeSetup:
    """What a probe runs, and how it reads the trials.

    `settings` are options of `run` that the probe fixes. With no task set, nothing is run.
    """

    taskset: LoadedTaskSet | None
    skills: tuple[Skill, ...]
    read: Callable[[Evidence], MeasuredResult]
    settings: Mapping[str, object] = field(default_factory=dict)
    variants: Mapping[str, tuple[Skill, ...]] = field(default_factory=dict)


class Probe(Protocol):
    """What each probe's module in this package provides."""

    def design(self, subject: Subject) -> ProbeSetup | None:
        """Set up the probe, or return None if the skill gives it nothing to test."""


def rate(hits: float, total: float) -> tuple[float | None, Interval | None]:
    if not total:
        return None, None
    low, high = proportion_interval(hits, total)
    return round(hits / total, 4), (round(low, 4), round(high, 4))


def overall(statuses: Collection[ProbeStatus]) -> ProbeStatus:
    """The whole is flagged if any part is, and passes only if it has parts and all pass."""
    if "flagged" in statuses:
        return "flagged"
    return "pass" if set(statuses) == {"pass"} else "not-enough-evidence"


def treatment_minus(control: str, scores: Mapping[str, Scores]) -> Comparison | None:
    gap = difference(scores, TREATMENT, control, sorted(scores.get(TREATMENT, ())))
    return comparison(gap) if gap else None
