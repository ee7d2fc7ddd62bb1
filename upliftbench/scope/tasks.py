"""Which tasks the skills have: in a task set that is named, or in evals of their own."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from upliftbench.authoring.new_taskset import FIRST_VERSION, NewTaskSet, is_starter
from upliftbench.render.plain import counted, listed, one_line
from upliftbench.skills.read import read_package
from upliftbench.spec.errors import InputError
from upliftbench.spec.skill import SKILL_FILE, Package, Skill
from upliftbench.spec.tasks import LoadedTask, LoadedTaskSet
from upliftbench.spec.tier1 import LeftOut
from upliftbench.tasks.read import find_taskset, parse_taskset, read_taskset

if TYPE_CHECKING:
    from upliftbench.authoring.importers.base import Found

EVALS = "evals/evals.json"
_OURS = "taskset.yaml"
_NAMES = ("evals.json", "eval.yaml", "eval.yml", _OURS, "behavior-eval.json", "behavior-evals.json")
_PARALLEL_FOLDERS = ("tests", "evals", "skills-test", "skill-tests")
_LEVELS_UP = 4
MOST_REMARKS = 3


class Configured(NamedTuple):
    """The task set that upliftbench.yaml names, and the skill or package that it names with it."""

    taskset: str | Path
    skill: Path | None = None


class TaskFile(NamedTuple):
    path: Path
    owner: Skill | None = None
    """The skill that its tasks are for, unless they say so themselves."""
    is_imported: bool = False
    is_whole: bool = False
    """A task set that was named. Run alone, it keeps its own name, version and lock."""


def _places(folder: Path) -> Iterator[Path]:
    """Yield where a skill's evals may be. For plugins/P/skills/S, one such place is tests/P/S."""
    yield from (folder / "evals", folder / "tests", folder)
    full = folder.resolve()
    here = Path.cwd()
    for steps, (below, above) in enumerate(pairwise((full, *full.parents[:_LEVELS_UP])), 1):
        if (below / ".git").exists():
            return
        parts = full.parts[-steps:]
        bare = (*(part for part in parts[:-1] if part not in ("plugins", "skills")), parts[-1])
        for tests, inner in product(_PARALLEL_FOLDERS, dict.fromkeys((bare, parts))):
            place = above.joinpath(tests, *inner)
            place = place.relative_to(here) if place.is_relative_to(here) else place
            yield from (place, place / "evals")


def evals_of(root: Path, skill: Skill) -> TaskFile | None:
    """Find the first file of tasks beside the skill, or in a parallel folder of tests."""
    places = filter(Path.is_dir, _places(root / skill.path))
    for file in (place / name for place in places for name in _NAMES):
        if file.is_file():
            return TaskFile(file, skill, is_imported=file.name != _OURS)
    return None


def unused_evals(root: Path, skill: Skill) -> list[Path]:
    """List the files that lie where the skill's evals would, under names that we do not take."""
    places = [place for place in _places(root / skill.path) if place.is_dir()]
    files = (file for place in places for file in sorted(place.iterdir()))
    return [
        file
        for file in dict.fromkeys(files)
        if file.suffix.lower() in (".json", ".yaml", ".yml")
        and ("eval" in file.stem.lower() or file.parent.name == "evals")
        and "trigger" not in file.stem.lower()
    ]


def _own_files(root: Path, skills: Sequence[Skill]) -> list[TaskFile]:
    files = {}
    if (root / EVALS).is_file():
        files[root / EVALS] = TaskFile(root / EVALS, is_imported=True)
    for skill in skills:
        if file := evals_of(root, skill):
            files[file.path] = file
    return list(files.values())


def task_files(
    root: Path, skills: Sequence[Skill], configured: Configured | None, *, every_one: bool
) -> list[TaskFile]:
    """Return the files that hold the tasks, if --taskset is not given.

    A skill's own evals give way to a configured set that has tasks for it, unless `every_one`.
    """
    own = _own_files(root, skills)
    if not configured:
        return own
    path = find_taskset(configured.taskset)
    named = TaskFile(path, is_whole=True)
    own = [file for file in own if not (file.path.samefile(path) and len(skills) == 1)]
    if is_starter(path):
        files = [file for file in own if not file.path.samefile(path)] or [named]
    elif configured.skill and (configured.skill / SKILL_FILE).is_file():
        files = _beside_one_skill(root, skills, own, named, configured.skill, every_one)
    else:
        tested = {task.skill for task in parse_taskset(path)[0].tasks}
        covered = {skill.path for skill in skills if tested & {None, *skill.aliases}}
        own = [file for file in own if not file.path.samefile(path)]
        if covered and not every_one:
            own = [file for file in own if file.owner and file.owner.path not in covered]
        files = [named, *own] if covered or not own else own
    if len(skills) == len(files) == 1 and not files[0].is_imported:
        return [TaskFile(files[0].path, is_whole=True)]
    return files


def _beside_one_skill(
    root: Path,
    skills: Sequence[Skill],
    own: list[TaskFile],
    named: TaskFile,
    folder: Path,
    every_one: bool,
) -> list[TaskFile]:
    """Return the task files, where upliftbench.yaml names a set together with one skill.

    That set is only for the skill in `folder`, and for its copies.
    """
    if root.samefile(folder):
        return [named._replace(owner=skills[0]), *own] if every_one and own else [named]
    names = {alias for skill in read_package(folder).skills for alias in skill.aliases} - {"."}
    tested = {task.skill for task in parse_taskset(named.path)[0].tasks} - {None}
    if len(skills) == 1 and tested.intersection(skills[0].aliases):
        return [named]
    has_its_own = {file.owner.path for file in own if file.owner}
    for skill in skills:
        is_wanted = every_one or skill.path not in has_its_own
        is_listed = any(file.path.samefile(named.path) for file in own)
        if skill.name in names and is_wanted and not is_listed:
            return [*own, TaskFile(named.path, skill)]
    return own


def skills_named_in(file: TaskFile) -> set[str | None]:
    """Name the skills that its tasks may be for. None stands for every skill."""
    if file.owner:
        return {file.owner.name}
    if not file.is_imported:
        with suppress(InputError):
            return {task.skill for task in parse_taskset(file.path)[0].tasks}
    return {None}


@dataclass
class Tasks:
    """What was read from some files, and what was not."""

    runnable: list[LoadedTask] = field(default_factory=list)
    imported: NewTaskSet | None = None
    generated: bool = False
    key_files: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def read_tasks(
    files: Sequence[TaskFile], package: Package, root: Path, exclude: Sequence[str]
) -> Tasks:
    """Read these files. One that cannot be read is left out, and the others are still read."""
    # The importers are slow to load, and a named task set needs none.
    from upliftbench.authoring.importers.assemble import assemble

    found = Tasks()
    imported = []
    notes: list[str] = []
    for file in files:
        try:
            if file.is_imported:
                read = _imported(file, package, root, exclude)
                imported += read.tasks
                notes += (f"{file.path}: {note}" for note in read.notes)
            else:
                ours = read_taskset(file.path)
                found.runnable += (_named_for(file.owner, one, package) for one in ours.tasks)
                found.generated |= ours.generated
                found.key_files += ours.key_files
        except InputError as error:
            skill = file.owner.name if file.owner else None
            name = skill or file.path.as_posix()
            detail = one_line(str(error), None)
            found.left_out.append(LeftOut(name=name, why="unreadable", detail=detail, skill=skill))
    if imported:
        found.imported = assemble(f"{package.name}-evals", imported, notes)
        found.runnable[:0] = found.imported.runnable()
        found.left_out += (
            LeftOut(
                name=task.id, why="lacks", detail=f"lacks {'; '.join(task.lacks)}", skill=task.skill
            )
            for task in found.imported.taskset.tasks
            if task.lacks
        )
    return found


def _imported(file: TaskFile, package: Package, root: Path, exclude: Sequence[str]) -> "Found":
    from upliftbench.authoring.importers import read_file

    owner = file.owner
    found = read_file(file.path, package.skills, root / owner.path if owner else None, exclude)
    known = {alias: skill.name for skill in package.skills for alias in skill.aliases}
    # A file that gives one unknown name throughout was written before a renaming.
    renamed = len({task.skill for task in found.tasks} - {None}) == 1
    for task in found.tasks:
        if task.skill in known:
            # A case that names a neighbour tests that its own skill keeps out of the way.
            task.skill = owner.name if owner and owner.path != "." else known[task.skill]
        else:
            if task.skill and not renamed:
                task.lacks.append(f'the skill "{task.skill}"')
            task.skill = owner.name if owner else None
        if owner and len(package.skills) > 1:
            task.id = f"{owner.name}-{task.id}"
    return found


def _named_for(owner: Skill | None, loaded: LoadedTask, package: Package) -> LoadedTask:
    if not owner:
        return loaded
    task = loaded.task
    id = f"{owner.name}-{task.id}" if len(package.skills) > 1 else task.id
    named = task.model_copy(update={"id": id, "skill": task.skill or owner.name})
    return replace(loaded, task=named)


def _notes(new: NewTaskSet, *, briefly: bool) -> Iterator[str]:
    from upliftbench.render.tasksets import set_aside

    aside = list(set_aside(new.taskset.tasks))
    if briefly and len(new.notes) + len(aside) > 2 * MOST_REMARKS:
        yield (
            f"note: {len(aside):,} checks that only the skill's arm could pass are set aside, and "
            f"there are {len(new.notes):,} other notes; --select NAME shows a skill's own"
        )
    else:
        yield from (f"note: {one_line(line, None)}" for line in (*new.notes, *aside))


def _tasks_that_name_their_skill(new: NewTaskSet) -> list[str]:
    from upliftbench.authoring.validate import names_skill

    return [task.id for task in new.taskset.tasks if not task.lacks and names_skill(task)]


def as_one_set(
    files: Sequence[TaskFile],
    tasks: Tasks,
    package: Package,
    say: Callable[[str], None],
    warn: Callable[[str], None],
) -> LoadedTaskSet:
    """Make one task set of what was read from these files. It is an error if no task can run."""
    where = str(files[0].path) if len(files) == 1 else f"{len(files):,} files of evals"
    total = len(tasks.runnable) + sum(one.why == "lacks" for one in tasks.left_out)
    if not total:
        unread = (one.detail for one in tasks.left_out)
        raise InputError(
            next(unread, f"no tasks in {where}; add some, or give --taskset PATH or NAME")
        )
    say(f"Using {len(tasks.runnable):,} of {counted(total, 'task')} in {where}.")
    if tasks.imported:
        for line in _notes(tasks.imported, briefly=len(files) > 1):
            say(line)
        if named := listed(_tasks_that_name_their_skill(tasks.imported)):
            warn(f"warning: the prompt names the skill, which the baseline lacks, in {named}")
    if not tasks.runnable:
        first = next(one for one in tasks.left_out if one.why == "lacks")
        raise InputError(
            f'no task in {where} can run, as "{first.name}" {first.detail}; supply what '
            f"they lack, or edit a copy: upliftbench taskset import {files[0].path} --out tasks"
        )
    if twice := [id for id, n in Counter(one.task.id for one in tasks.runnable).items() if n > 1]:
        raise InputError(f'two files of evals give the task "{twice[0]}"; rename one of them')
    name = f"{package.name}-evals"
    runnable = tuple(tasks.runnable)
    return LoadedTaskSet(
        name, FIRST_VERSION, runnable, tasks.generated, key_files=(*tasks.key_files,)
    )
