"""Which skills of a package changed since a git revision, or have tasks that did."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from upliftbench.authoring.own_evals import EVALS, evals_of
from upliftbench.files.documents import parse_yaml
from upliftbench.skills.git import GitError, git
from upliftbench.skills.read import Survey, package_folder
from upliftbench.skills.revision import commit_of, survey_at, survey_now
from upliftbench.spec.errors import InputError
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import Task, TaskSet
from upliftbench.tasks.read import SHIPPED, find_taskset, parse_taskset


def _differs(path: Path, commit: str) -> bool:
    """A new file that git does not ignore is a change too. So is anything outside the checkout."""
    folder, name = (path, ".") if path.is_dir() else (path.parent, path.name)
    asks = (("diff", "--name-only", commit), ("ls-files", "--others", "--exclude-standard"))
    try:
        return any(git(folder, "--literal-pathspecs", *ask, "--", name) for ask in asks)
    except GitError:
        return True


def _changed_tasks(file: Path, commit: str) -> Iterator[Task]:
    now, _ = parse_taskset(file)
    try:
        text = git(file.parent, "show", f"{commit}:./{file.name}")
        old = TaskSet.model_validate(parse_yaml(file, text).data)
    except (GitError, InputError, ValidationError):
        yield from now.tasks
        return
    earlier = {task.id: task for task in old.tasks} if old.limits == now.limits else {}
    for task in now.tasks:
        paths = [path for check in task.grader for path in check.paths]
        paths += [task.fixture] if isinstance(task.fixture, str) else []
        if earlier.get(task.id) != task or any(_differs(file.parent / p, commit) for p in paths):
            yield task


def _edited_folders(root: Path, commit: str) -> set[Path]:
    edited = git(root, "diff", "--name-only", "-z", "--no-renames", commit)
    edited += git(root, "ls-files", "-zo", "--exclude-standard", "--full-name", ":/")
    top = Path(git(root, "rev-parse", "--show-toplevel")).resolve()
    return {above for name in edited.split("\0") for above in (top / name).parents}


def changed_copies(path: Path, ref: str, found: Survey, measured: Collection[str]) -> list[str]:
    """The mirrors and translations that changed, other than those of the `measured` skills."""
    root = package_folder(path)
    same = {one.path for one in found.package.skills if one.name not in measured}
    copies = [copy.folder for copy, original in found.copies if original.folder in same]
    edited = _edited_folders(root, commit_of(root, ref)) if copies else ()
    return [str(root / folder) for folder in copies if root.resolve() / folder in edited]


def changed_skills(
    path: Path, ref: str, taskset: str | Path | None, exclude: Sequence[str] = ()
) -> tuple[str, ...]:
    """Their names. A changed task that names no skill is a task of all of them."""
    root, skills = package_folder(path), survey_now(path, exclude).package.skills
    try:
        with survey_at(path, ref, exclude) as earlier:
            same = {(skill.name, skill.digest) for skill in earlier.package.skills}
    except InputError as error:
        raise InputError(str(error).replace("--against", "--changed", 1)) from None
    commit = commit_of(root, ref)
    tested: set[str | None] = set()
    if not taskset:
        folders = _edited_folders(root, commit)
        files = {None: root / EVALS} | {one.name: evals_of(root / one.path) for one in skills}
        tested = {
            name
            for name, at in files.items()
            if at and at.is_file() and at.parent.resolve() in folders
        }
    elif (file := find_taskset(taskset)).parent.parent != SHIPPED:
        tested = {task.skill for task in _changed_tasks(file, commit)}
    return tuple(
        skill.name
        for skill in skills
        if (skill.name, skill.digest) not in same or tested & {None, *skill.aliases}
    )


def has_tasks(path: Path, taskset: str | Path | None) -> Callable[[Skill], bool]:
    root = package_folder(path)
    if not taskset:
        return lambda skill: (root / EVALS).is_file() or bool(evals_of(root / skill.path))
    named = {task.skill for task in parse_taskset(find_taskset(taskset))[0].tasks}
    return lambda skill: bool(named & {None, *skill.aliases})
