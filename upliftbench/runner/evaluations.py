"""Keep task sets and run databases that lie inside a skill from the agent, whatever their names."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from upliftbench.spec.errors import InputError
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import TaskSet
from upliftbench.store.migrations import APPLICATION_ID
from upliftbench.tasks.read import parse_taskset

_TASKSET_KEYS = (b"tasks", b"prompt", b"grader")
_BESIDE_A_DATABASE = r"(-wal|-shm|-journal|(\.\w+)?\.lock)?"


def _named_by(taskset: TaskSet) -> Iterator[str]:
    for task in taskset.tasks:
        yield from (path for check in task.grader for path in check.paths)
        yield from (one.folder for _, kind in task.examples for one in kind if one.folder)
        if isinstance(task.fixture, str):
            yield task.fixture


def _taskset_patterns(folder: Path, name: str) -> Iterator[str]:
    """The file, its lock and judges' record, and the graders, examples and fixtures it names."""
    with suppress(InputError):
        taskset, _ = parse_taskset(folder / name)
        path = PurePosixPath(name)
        yield from (re.escape(str(path.with_suffix(x))) for x in (path.suffix, ".lock", ".judges"))
        for named in _named_by(taskset):
            if (target := (folder / name).parent.joinpath(named).resolve()).is_relative_to(folder):
                yield re.escape(target.relative_to(folder).as_posix()) + "(/.*)?"


def without_evaluations(skill: Skill, package: Path, db: Path) -> Skill:
    """`db` is named since it may hold no page yet. Any other database is known by its header."""
    folder, ours = (package / skill.path).resolve(), db.resolve()
    databases = [ours.relative_to(folder).as_posix()] if ours.is_relative_to(folder) else []
    patterns: list[str] = []
    for name, file in skill.resources.items():
        if file.data.startswith(b"SQLite") and file.data[68:72] == APPLICATION_ID.to_bytes(4):
            databases.append(name)
        elif all(key in file.data.lower() for key in _TASKSET_KEYS):
            patterns += _taskset_patterns(folder, name)
    for name in databases:
        drafts = re.escape(posixpath.join(posixpath.dirname(name), "probes/"))
        patterns += [
            re.escape(name) + _BESIDE_A_DATABASE,
            drafts + r".*\.(triggers|constraints)\.json",
        ]
    if not patterns:
        return skill
    hidden = set(filter(re.compile("|".join(set(patterns))).fullmatch, skill.resources))
    files = {name: file for name, file in skill.files.items() if name not in hidden}
    return replace(skill, files=files, hidden=(*skill.hidden, *sorted(hidden)))
