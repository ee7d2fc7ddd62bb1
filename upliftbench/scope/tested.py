"""Pair the chosen skills with their tasks, and leave out each skill that no task would show."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from upliftbench.authoring.new_taskset import is_starter
from upliftbench.render.plain import listed
from upliftbench.scope.changes import Changes
from upliftbench.scope.choice import Choice
from upliftbench.scope.tasks import (
    EVALS,
    TaskFile,
    as_one_set,
    evals_of,
    read_tasks,
    skills_named_in,
    unused_evals,
)
from upliftbench.spec.errors import InputError
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import LoadedTaskSet
from upliftbench.spec.tier1 import LeftOut
from upliftbench.tasks.read import matching_tasks, read_taskset


def with_tasks(
    choice: Choice, skills: tuple[Skill, ...], files: Sequence[TaskFile]
) -> tuple[tuple[Skill, ...], LoadedTaskSet, Path | None]:
    """Return the skills to run, their tasks, and the tasks' file if they are one whole set."""
    options = choice.options
    package = choice.found.package
    is_narrowed = len(skills) < len(package.skills)
    paths = {skill.path for skill in skills}
    names = {x for one in skills for x in one.aliases}
    files = [file for file in files if not file.owner or file.owner.path in paths]
    if is_narrowed and len(files) > 1:
        files = [file for file in files if skills_named_in(file) & {None, *names}]
    if not skills and not choice.left_out:
        raise InputError("--untested leaves no skill to run; name one with --select")
    if not skills:
        raise choice.only_left_out()
    if not files:
        choice.leave_out(*(LeftOut(name=one.name, why="no-tasks") for one in skills))
        if options.changed and choice.left_out:
            raise choice.only_left_out()
        _name_unread_files(choice, choice.found.package.skills)
        raise InputError(
            f"{choice.path} has no {EVALS}, so there are no tasks to run; give --taskset PATH "
            "or NAME, or have a model propose some: upliftbench taskset draft "
            f"{choice.path} --model MODEL"
        )
    whole = files[0].path if len(files) == 1 and files[0].is_whole else None
    if whole:
        taskset = read_taskset(whole, options.task)
        _name_unused_evals(choice, skills, whole)
    else:
        tasks = read_tasks(files, package, choice.root, options.exclude)
        choice.leave_out(*(x for x in tasks.left_out if x.skill is None or x.skill in names))
        taskset = as_one_set(files, tasks, package, choice.say, choice.warn)
    choice.leave_out(*_without_tasks(choice, skills, taskset, whole))
    tested = {one.task.skill for one in taskset.tasks}
    if is_narrowed or options.changed:
        skills = tuple(skill for skill in skills if tested & {None, *skill.aliases})
    if not skills:
        raise choice.nothing("The skills that are left are listed as untested")
    return skills, taskset, whole


def _name_unused_evals(choice: Choice, skills: Sequence[Skill], used: Path) -> None:
    if len(choice.found.package.skills) > 1:
        own = ((skill.name, evals_of(choice.root, skill)) for skill in skills)
        if names := [name for name, file in own if file and not file.path.samefile(used)]:
            choice.say(f"note: {used} is run, and not the own evals of {listed(names)}")


def _name_unread_files(choice: Choice, skills: Sequence[Skill]) -> None:
    untested = (skill for skill in skills if not evals_of(choice.root, skill))
    if files := [str(file) for skill in untested for file in unused_evals(choice.root, skill)]:
        how = "`upliftbench taskset import FILE` makes a task set of one"
        choice.say(f"note: not used, since `run` looks for other names: {listed(files)}; {how}")


def _without_tasks(
    choice: Choice, skills: Sequence[Skill], taskset: LoadedTaskSet, file: Path | None
) -> Iterator[LeftOut]:
    tested = {one.task.skill for one in taskset.tasks}
    explained = {one.name for one in choice.left_out}
    known = {alias for skill in choice.found.package.skills for alias in skill.aliases}
    for skill in skills:
        if file and is_starter(file):
            yield LeftOut(name=skill.name, why="starter-tasks", detail=file.as_posix())
        elif not tested & {None, *skill.aliases} and skill.name not in explained:
            _name_unread_files(choice, [skill])
            yield LeftOut(name=skill.name, why="no-tasks", skill=skill.name)
    for name in sorted(filter(None, tested - known - explained)):
        if not choice.options.select:
            yield LeftOut(name=name, why="unknown-skill")


def without_a_row(
    choice: Choice, skills: Sequence[Skill], taskset: LoadedTaskSet, changes: Changes
) -> Iterator[LeftOut]:
    """Yield the changed skills that have tasks, but would get no row of their own in the card."""
    options = choice.options
    tasks = [loaded.task for loaded in taskset.tasks]
    ids = matching_tasks([task.id for task in tasks], options.task) if options.task else None
    before_filters = {task.skill for task in tasks}
    tested = {
        task.skill
        for task in tasks
        if options.split in (None, task.split) and (ids is None or task.id in ids)
    }
    others = [x for x in choice.found.package.skills if not choice.is_untested(*x.aliases)]
    is_alone = len(others) <= 1 or len(options.select) == 1
    for skill in skills:
        if tested.intersection(skill.aliases) or (is_alone and None in tested):
            continue
        if before_filters.intersection(skill.aliases):
            yield LeftOut(name=skill.name, why="filtered", skill=skill.name)
        elif None in tested and changes.is_edited(skill):
            yield LeftOut(name=skill.name, why="shared-tasks", skill=skill.name)
