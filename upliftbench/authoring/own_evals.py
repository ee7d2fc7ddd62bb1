"""The tasks that skills bring along: beside each one, or in a parallel folder of tests."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, product
from pathlib import Path

from upliftbench.authoring.importers import read_file
from upliftbench.authoring.importers.assemble import assemble
from upliftbench.authoring.importers.base import NewTask
from upliftbench.authoring.new_taskset import FIRST_VERSION, NewTaskSet, is_starter
from upliftbench.authoring.validate import names_skill
from upliftbench.files.documents import parse_yaml, read_text
from upliftbench.render.plain import counted, listed, one_line
from upliftbench.render.tasksets import lacking, set_aside
from upliftbench.skills.read import package_folder, read_package
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import CONFIG
from upliftbench.spec.skill import SKILL_FILE, Package, Skill
from upliftbench.spec.tasks import LoadedTask, LoadedTaskSet
from upliftbench.tasks.read import find_taskset, parse_taskset, read_taskset

EVALS = "evals/evals.json"
_OURS = "taskset.yaml"
_NAMES = ("evals.json", "eval.yaml", "eval.yml", _OURS)
_LEVELS_UP = 4
MOST_REMARKS = 3


def _places(folder: Path) -> Iterator[Path]:
    """For plugins/P/skills/S, the parallel ones are such as tests/P/S and plugins/P/tests/S."""
    yield from (folder / "evals", folder / "tests", folder)
    full = folder.resolve()
    for steps, (below, above) in enumerate(pairwise((full, *full.parents[:_LEVELS_UP])), 1):
        if (below / ".git").exists():
            return
        parts = full.parts[-steps:]
        bare = (*(part for part in parts[:-1] if part not in ("plugins", "skills")), parts[-1])
        for tests, inner in product(("tests", "evals"), dict.fromkeys((bare, parts))):
            place = above.joinpath(tests, *inner)
            is_near = place.is_relative_to(Path.cwd())
            yield place.relative_to(Path.cwd()) if is_near else place


@lru_cache(maxsize=1)
def _settings_in(text: str) -> dict[str, object]:
    """Parsed once, though it is asked for each skill of a package."""
    data = parse_yaml(CONFIG, text).data
    return {str(key).lower(): x for key, x in data.items()} if isinstance(data, dict) else {}


def _configured() -> tuple[Path, Path] | None:
    """The one skill that upliftbench.yaml names, and the task set that it names beside it."""
    with suppress(InputError, OSError):  # the command line has reported any fault in it
        named = _settings_in(read_text(CONFIG))
        skill, taskset = (str(named.get(key) or "") for key in ("skill", "taskset"))
        if skill and taskset and Path(skill, SKILL_FILE).is_file():
            return Path(skill).resolve(), find_taskset(taskset)
    return None


def evals_of(folder: Path) -> Path | None:
    """The file with the tasks of the skill in this folder."""
    files = (place / name for place in _places(folder) if place.is_dir() for name in _NAMES)
    if found := next((file for file in files if file.is_file()), None):
        return found
    pair = _configured()
    return pair[1] if pair and pair[0] == folder.resolve() and not is_starter(pair[1]) else None


def default_taskset(
    path: Path, configured: str | Path, exclude: Sequence[str]
) -> str | Path | None:
    """The task set for the skills at `path`, where upliftbench.yaml names `configured`.

    Beside one skill, that is this skill's own and would mismeasure another. None stands for each
    skill's own evals.
    """
    file, pair, root = find_taskset(configured), _configured(), package_folder(path)
    is_for_these = pair[0] == root.resolve() if pair else not (root / SKILL_FILE).is_file()
    if is_for_these and not is_starter(file):
        return configured
    skills = read_package(path, exclude).skills
    if not (own := [evals for skill in skills if (evals := evals_of(root / skill.path))]):
        return configured
    named = {task.skill for task in parse_taskset(file)[0].tasks}
    is_for_any = None in named and not pair and not is_starter(file)
    if is_for_any or any(named & {*skill.aliases} for skill in skills):
        return configured
    if len(skills) > 1:
        return None
    # Named as a whole, a set keeps its name, version and lock.
    return configured if own[0].samefile(file) else own[0].parent if own[0].name == _OURS else None


def _imported(
    path: Path, owner: Skill | None, package: Package, root: Path
) -> tuple[list[NewTask], list[str]]:
    """`owner` is the skill that the file is for; a package's own file has none."""
    known = {alias: skill.name for skill in package.skills for alias in skill.aliases}
    found = read_file(path, package.skills, root / owner.path if owner else None)
    # A file that gives one unknown name throughout was written before a renaming.
    renamed = len({task.skill for task in found.tasks} - {None}) == 1
    for task in found.tasks:
        if task.skill in known:
            # A case that names a neighbour tests that its own skill keeps out of the way.
            task.skill = owner.name if owner and owner.path != "." else known[task.skill]
        elif task.skill and not renamed:
            task.lacks.append(f'the skill "{task.skill}"')
        else:
            task.skill = owner.name if owner else None
        if owner and len(package.skills) > 1:
            task.id = f"{owner.name}-{task.id}"
    return found.tasks, [f"{path}: {note}" for note in found.notes]


def _named_for(owner: Skill, taskset: LoadedTaskSet, package: Package) -> Iterator[LoadedTask]:
    prefix = f"{owner.name}-" * (len(package.skills) > 1)
    for loaded in taskset.tasks:
        named = {"id": prefix + loaded.task.id, "skill": loaded.task.skill or owner.name}
        yield replace(loaded, task=loaded.task.model_copy(update=named))


def _remarks(new: NewTaskSet, *, briefly: bool) -> Iterator[str]:
    tasks = new.taskset.tasks
    left_out, aside = list(lacking(tasks)), list(set_aside(tasks))
    if briefly and len(new.notes) + len(aside) + len(left_out) > 2 * MOST_REMARKS:
        yield (
            f"note: {len(aside):,} checks that only the skill's arm could pass are set aside, and "
            f"there are {len(new.notes):,} other notes; --select NAME shows a skill's own"
        )
        more = len(left_out) - MOST_REMARKS
        left_out[MOST_REMARKS:] = [f"{more:,} more tasks"] * (more > 0)
    else:
        yield from (f"note: {one_line(line, None)}" for line in (*new.notes, *aside))
    yield from (f"warning: left out: {line}" for line in left_out)
    if named := [task.id for task in tasks if not task.lacks and names_skill(task)]:
        yield f"warning: the prompt names the skill, which the baseline lacks, in {listed(named)}"


def own_taskset(
    skill: Path,
    say: Callable[[str], None],
    exclude: Sequence[str] = (),
    select: Collection[str] = (),
    package: Package | None = None,
) -> LoadedTaskSet:
    """The evals of a skill, or of a package's skills. `say` is told what is left out."""
    root, package = package_folder(skill), package or read_package(skill, exclude)
    chosen = [one for one in package.skills if not select or {*select} & {*one.aliases}]
    files = {one.path: evals_of(root / one.path) for one in chosen}
    owners: dict[Path, Skill | None] = {root / EVALS: None} if (root / EVALS).is_file() else {}
    owners |= {file: one for one in chosen if (file := files[one.path])}
    if not owners:
        raise InputError(
            f"{skill} has no {EVALS}, so there are no tasks to run; give --taskset PATH or NAME, "
            f"or have a model propose some: upliftbench taskset draft {skill} --model MODEL"
        )
    tasks: list[NewTask] = []
    ready: list[LoadedTask] = []
    notes: list[str] = []
    unread, generated = [], False
    for path, owner in owners.items():
        try:
            if owner and (path.name == _OURS or path.name not in _NAMES):
                ready += _named_for(owner, ours := read_taskset(path), package)
                generated |= ours.generated
            else:
                some, said = _imported(path, owner, package, root)
                tasks, notes = tasks + some, [*notes, *said]
        except InputError as error:
            # One bad file must not keep a whole package from running.
            if len(owners) == 1:
                raise
            unread.append(one_line(str(error), None))
    first = next(iter(owners))
    where = str(first) if len(owners) == 1 else f"{len(owners):,} files of evals"
    if not (tasks or ready):
        raise InputError(
            unread[0]
            if unread
            else f"no tasks in {where}; add some, or give --taskset PATH or NAME"
        )
    name, total = f"{package.name}-evals", len(tasks) + len(ready)
    new = assemble(name, tasks, notes) if tasks else None
    if new:
        ready[:0] = new.runnable()
    say(f"Using {len(ready):,} of {counted(total, 'task')} in {where}.")
    for line in _remarks(new, briefly=len(chosen) > 1) if new else ():
        say(line)
    if unread:
        say(f"warning: left out {counted(len(unread), 'file')} that cannot be read: {unread[0]}")
    if untested := [one.name for one in chosen if not files[one.path]]:
        say(f"note: no evals of their own in {listed(untested)}")
    tested = {loaded.task.skill for loaded in ready}
    idle = [one.name for one in chosen if files[one.path] and not tested & {None, *one.aliases}]
    if ready and idle:
        say(f"warning: no task is left for {listed(idle)}")
    if not ready:
        raise InputError(
            f"no task in {where} can run; supply what they lack, or edit a copy: "
            f"upliftbench taskset import {first} --out tasks"
        )
    if twice := [id for id, n in Counter(one.task.id for one in ready).items() if n > 1]:
        raise InputError(f'two files of evals give the task "{twice[0]}"; rename one of them')
    return LoadedTaskSet(name, FIRST_VERSION, tuple(ready), generated)
