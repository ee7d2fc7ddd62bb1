"""Make tasks from commits whose tests fail before the change and pass after it."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from upliftbench.authoring.new_taskset import FIRST_VERSION, NewTaskSet, slug
from upliftbench.authoring.validate import try_out
from upliftbench.render.plain import counted, one_line
from upliftbench.skills.git import GitError, git
from upliftbench.spec.errors import InputError
from upliftbench.spec.tasks import GitFixture, Task, TaskSet
from upliftbench.spec.tree import Tree
from upliftbench.tasks.fixtures import read_fixture
from upliftbench.workspace.sandbox import sandbox_problem

PLACEHOLDER = "{tests}"
ADVICE = (
    "Each prompt is a commit message. Rewrite those that give the fix away, or that leave out "
    "a name that the tests need."
)

_TEST_FILE = re.compile(r"(?:^|/)(?:test[_-][^/]*|[^/]*[._-](?:tests?|spec)|tests?)\.\w+$")
_TEST_SUPPORT = re.compile(r"(?:^|/)(?:(?:tests?|__tests__|testdata)/|conftest\.py$)")
_TRAILER = re.compile(r"^(?:[\w-]+-by|Change-Id): .*$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class MineOptions:
    count: int = 10
    scan: int = 200
    revision: str = "HEAD"
    command: str | None = None
    seconds: float = 120
    exclude: Sequence[str] = ()


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    message: str


class _Skipped(Exception):
    """This commit makes no task; the message says why."""


def _git(repository: Path, *arguments: str) -> str:
    try:
        return git(repository, *arguments)
    except GitError as error:
        raise InputError.at(
            repository, None, f"{error}; name a git repository with commits"
        ) from None


def _commits(repository: Path, options: MineOptions) -> Iterator[Commit]:
    log = _git(
        repository,
        "log",
        "-z",
        "--no-merges",
        "--min-parents=1",
        "--no-show-signature",
        f"--max-count={options.scan}",
        "--format=%H %P %B",
        "--end-of-options",
        options.revision,
        "--",
    )
    return (Commit(*entry.split(" ", 2)) for entry in log.split("\0") if entry)


def _changed(repository: Path, commit: Commit) -> list[str]:
    flags = ("-r", "-z", "--name-only", "--no-renames", "--diff-filter=d")
    return _git(repository, "diff-tree", *flags, commit.parent, commit.id).split("\0")[:-1]


def _is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path) or _TEST_SUPPORT.search(path))


def _command(template: str | None, tests: Sequence[str], files: Tree) -> str:
    all_paths = [f"./{test}" for test in tests]

    def paths(*suffixes: str) -> list[str]:
        return [path for path in all_paths if path.endswith(suffixes)]

    if template and (tests or PLACEHOLDER not in template):
        return template.replace(PLACEHOLDER, shlex.join(all_paths))
    if python := paths(".py"):
        prefix = "PYTHONPATH=src " if any(name.startswith("src/") for name in files) else ""
        return f"{prefix}python -m pytest -q {shlex.join(python)}"
    if scripts := paths(".js", ".mjs", ".cjs"):
        return f"node --test {shlex.join(scripts)}"
    if packages := sorted({f"./{PurePosixPath(test).parent}" for test in paths(".go")}):
        return f"go test {shlex.join(packages)}"
    raise _Skipped("no known way to run its tests; give --command")


def _task(
    repository: Path, commit: Commit, changed: Sequence[str], options: MineOptions
) -> tuple[Task, dict[str, Tree]]:
    if not (message := _TRAILER.sub("", commit.message).strip()):
        raise _Skipped("it has no message to make a prompt of")
    name = f"{slug(message.splitlines()[0], 40) or 'commit'}-{commit.id[:7]}"
    try:
        after = read_fixture(repository, GitFixture(git=".", commit=commit.id), options.exclude)
    except InputError as error:
        raise _Skipped(error) from None
    present = [path for path in changed if path in after]
    tests = {path: after[path] for path in present if _is_test(path)}
    solution = {path: after[path] for path in present if path not in tests}
    command = _command(options.command, [path for path in tests if _TEST_FILE.search(path)], after)
    check = {"command": command, "files": f"graders/{name}", "seconds": options.seconds}
    task = Task.model_validate(
        {
            "id": name,
            "prompt": f"Make this change to the project in the workspace:\n\n{message}",
            "fixture": {"git": str(repository), "commit": commit.parent},
            "exclude": options.exclude,
            "grader": {"kind": "tests", **check},
            "examples": {"solution": {"folder": f"solutions/{name}"}},
        }
    )
    folders: dict[str, Tree] = {f"graders/{name}": tests, f"solutions/{name}": solution}
    report = try_out(task, folders, solution_name="the commit itself")
    if report.scores.get("empty") == 1:
        raise _Skipped("its tests pass before the change")
    if report.errors:
        raise _Skipped(report.errors[0])
    return task, folders


def _seen_from(out: Path, repository: Path) -> str:
    """Make the path relative, so that the task set works when both are checked out elsewhere."""
    return Path(os.path.relpath(repository, out.resolve())).as_posix()


def mine(source: Path, out: Path, options: MineOptions, say: Callable[[str], None]) -> NewTaskSet:
    """Make a task set that will be written in `out`. Every command runs in the sandbox."""
    repository = Path(_git(source, "rev-parse", "--show-toplevel")).resolve()
    if problem := sandbox_problem():
        raise InputError(f"mine runs the repository's tests only in a sandbox, but {problem}")
    tasks: list[Task] = []
    folders: dict[str, Tree] = {}
    scanned = tried = 0
    for commit in _commits(repository, options):
        scanned += 1
        changed = _changed(repository, commit)
        has_tests = any(_is_test(path) for path in changed)
        has_code = any(not _is_test(path) for path in changed)
        if not (has_tests and has_code):
            continue
        tried += 1
        try:
            task, files = _task(repository, commit, changed, options)
        except _Skipped as why:
            say(f"skipped {commit.id[:7]}: {one_line(str(why), 400)}")
            continue
        fixture = GitFixture(git=_seen_from(out, repository), commit=commit.parent)
        tasks.append(task.model_copy(update={"fixture": fixture}))
        folders |= files
        say(f"kept {task.id}")
        if len(tasks) == options.count:
            break
    if not tasks:
        raise InputError(
            f"{source}: found no task in {counted(scanned, 'commit')}, of which {tried:,} changed "
            "both tests and code; raise --scan, or give a --command that runs the tests offline"
        )
    taskset = TaskSet(
        name=f"{slug(repository.name) or 'repository'}-commits",
        version=FIRST_VERSION,
        description="Mined from commits whose tests fail before the change and pass after it.",
        generated=True,
        tasks=tuple(tasks),
    )
    return NewTaskSet(taskset, folders, (ADVICE,))
