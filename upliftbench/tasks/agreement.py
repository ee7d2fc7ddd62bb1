"""taskset.judges: how well judges agreed with reference labels. No lock covers it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from upliftbench.files.documents import read_text
from upliftbench.spec.base import Value, content_hash
from upliftbench.spec.checks import JudgeCheck
from upliftbench.spec.errors import InputError
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.tasks import LoadedTaskSet, Task
from upliftbench.spec.tier1 import JudgeSummary

_HASH_LENGTH = 16


class Agreement(Value):
    """What is known of one judge, or one panel."""

    summary: JudgeSummary | None = Field(None, description="Null until a measurement is whole.")
    labels: str | None = Field(None, description="The name of the labels' file, if there was one.")
    tasks: dict[str, str] = Field({}, description="How each judged task was graded, as a hash.")
    scores: dict[str, float] = Field({}, description="By answer, so that none is paid for twice.")
    addresses: str | None = Field(None, description="Of the judges on loopback, as a hash.")
    served_by: str | None = Field(None, description="The models that answered there, as a hash.")


class Agreements(Value):
    format: Literal[1]
    panels: dict[str, Agreement]


def short_hash(value: object) -> str:
    return content_hash(value)[:_HASH_LENGTH]


def names_hash(names: Iterable[str]) -> str | None:
    """Hash the distinct names, since a server may name its model by a private path.

    The result is None if there are no names.
    """
    distinct = sorted(set(names))
    return short_hash(distinct) if distinct else None


def agreement_path(taskset_file: Path) -> Path:
    return taskset_file.with_suffix(".judges")


def _panel_key(judges: Sequence[ModelSpec]) -> str:
    """Name a panel by a hash, since the file is published and a judge's address may be private."""
    return short_hash(sorted(content_hash(judge.identity) for judge in judges))


def judging_hash(task: Task) -> str:
    """A hash of all that a judge is told of a task."""
    checks = [check for check in task.grader if isinstance(check, JudgeCheck)]
    return short_hash(
        [
            task.model_dump(include={"prompt", "counterpart"}, exclude_defaults=True),
            [(check.version, check.model_dump(exclude_defaults=True)) for check in checks],
        ]
    )


def judged_tasks(taskset: LoadedTaskSet) -> dict[str, str]:
    tasks = (loaded.task for loaded in taskset.tasks)
    return {task.id: judging_hash(task) for task in tasks if task.needs_judge}


def _panels(taskset_file: Path) -> dict[str, Agreement]:
    file = agreement_path(taskset_file)
    if not file.is_file():
        return {}
    try:
        return Agreements.model_validate_json(read_text(file)).panels
    except ValidationError:
        fix = "restore it, upgrade upliftbench, or delete it and run `upliftbench taskset judge`"
        raise InputError.at(file, None, f"not a record that this release can read; {fix}") from None


def read_agreement(taskset_file: Path, judges: Sequence[ModelSpec]) -> Agreement:
    return _panels(taskset_file).get(_panel_key(judges), Agreement())


def write_agreement(taskset_file: Path, judges: Sequence[ModelSpec], agreement: Agreement) -> None:
    """Save the agreement of these judges, and keep the records of other judges."""
    record = Agreements(format=1, panels=_panels(taskset_file) | {_panel_key(judges): agreement})
    file = agreement_path(taskset_file)
    draft = file.with_suffix(".judges.tmp")
    draft.write_bytes(f"{record.model_dump_json(indent=2)}\n".encode())
    draft.replace(file)


def find_agreement(
    taskset_file: Path, taskset: LoadedTaskSet, judges: Sequence[ModelSpec]
) -> Agreement:
    """Return the saved agreement of these judges.

    It is empty unless these very judges were measured, on these tasks as they are graded now.
    """
    if not (tasks := judged_tasks(taskset)):
        return Agreement()
    agreement = read_agreement(taskset_file, judges)
    return agreement if tasks.items() <= agreement.tasks.items() else Agreement()
