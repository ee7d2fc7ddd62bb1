"""Read a task's fixture: a folder, or a git repository at a commit."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from upliftbench.skills.git import GitError, git_bytes
from upliftbench.skills.listing import literal_glob
from upliftbench.skills.private import Filter, key_filter
from upliftbench.spec.errors import InputError
from upliftbench.spec.tasks import GitFixture, Task
from upliftbench.spec.tree import File, FileKind, Tree
from upliftbench.workspace.scratch import scratch_folder
from upliftbench.workspace.trees import check_size, read_tree

_CLUTTER = (".git", ".uplift", "__pycache__", ".DS_Store")
_OWN_FILES = ("taskset.*", "*.judges", "results")
_KINDS: dict[bytes, FileKind] = {b"100755": "executable", b"120000": "symlink"}
_URL = re.compile(r"(https?|ssh|git|file)://|\w[\w.-]*@[\w.-]+:")


def _read_commit(repository: Path, commit: str, exclude: Sequence[str]) -> Tree:
    """Read git's objects, since a checkout or an archive would apply filters and attributes."""
    skip = GitIgnoreSpec.from_lines(exclude)
    entries = {}
    total = 0
    listing = git_bytes(repository, "ls-tree", "-rlz", "--end-of-options", commit)
    for line in listing.split(b"\0")[:-1]:
        facts, _, path = line.partition(b"\t")
        mode, kind, blob, size = facts.split()
        name = os.fsdecode(path)
        if kind == b"blob" and not skip.match_file(name):
            entries[name] = (_KINDS.get(mode, "file"), blob)
            total += int(size)
    check_size(f"commit {commit}", len(entries), total)
    wanted = b"".join(blob + b"\n" for _, blob in entries.values())
    stream = io.BytesIO(git_bytes(repository, "cat-file", "--batch", stdin=wanted))
    tree = {}
    for name, (file_kind, _) in entries.items():
        length = int(stream.readline().split()[2])
        tree[name] = File(stream.read(length + 1)[:-1], file_kind)
    return tree


def _read_remote(url: str, commit: str, exclude: Sequence[str]) -> Tree:
    with scratch_folder({}) as folder:
        git_bytes(folder, "init", "--bare")
        try:
            git_bytes(folder, "fetch", "--depth=1", "--", url, commit)
            commit = "FETCH_HEAD"
        except GitError:  # A server hands out a single commit only by its full hash.
            git_bytes(folder, "fetch", "--tags", "--", url, "+refs/heads/*:refs/heads/*")
        return _read_commit(folder, commit, exclude)


def _as_gitignore(pattern: str) -> str:
    """Turn ./key.txt into /key.txt. As typed it matches nothing, and the agent would get it."""
    pattern = re.sub(r"^(!?)\./", r"\1/", pattern)
    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        problem = f'exclude: "{pattern}" is not a valid pattern; write it as in .gitignore'
        raise InputError(problem) from None
    return pattern


def nothing(*_: object) -> bool:
    """The filter that leaves no file out."""
    return False


def read_fixture(
    root: Path,
    fixture: str | GitFixture,
    exclude: Sequence[str] = (),
    leave_out: Filter | None = None,
) -> Tree:
    """Read a fixture's files. A commit comes without its history, which may hold the solution.

    By default, `leave_out` takes the key files that `exclude` does not bring back.
    """
    exclude = (*_CLUTTER, *map(_as_gitignore, exclude))
    is_left_out = leave_out or key_filter(exclude)
    if isinstance(fixture, str):
        folder = root / fixture

        def read(name: str) -> bytes:
            """A symlink stays a link, so what it leads to is not read."""
            path = folder / name
            return b"" if path.is_symlink() else path.read_bytes()

        return read_tree(folder, exclude, skip=lambda name: is_left_out(name, read))
    try:
        if _URL.match(fixture.git):
            tree = _read_remote(fixture.git, fixture.commit, exclude)
        else:
            tree = _read_commit(root / fixture.git, fixture.commit, exclude)
    except GitError as error:
        source = re.sub(r"//[^/]*@", "//", fixture.git)
        raise InputError(
            f'{source}: cannot read commit "{fixture.commit}" ({error}); check `git` and `commit`'
        ) from None
    return {
        name: file for name, file in tree.items() if not is_left_out(name, lambda at: tree[at].data)
    }


def answer_files(task: Task) -> Iterator[str]:
    """The graders' files and the examples, which no agent may see."""
    for check in task.grader:
        yield from check.paths
    for _, examples in task.examples:
        for example in examples:
            if example.folder:
                yield example.folder


def read_build_context(
    root: Path, dockerfile: str, secret: Iterable[str], leave_out: Filter | None = None
) -> Tree:
    """Read the Dockerfile's folder, leaving out the task set's own files and emptying each skill.

    An image is the same in every arm, so a skill in it would reach the controls too.
    """
    folder = (root / dockerfile).parent.resolve()
    places = [(root / name).resolve() for name in secret]
    places += [file.resolve() for kind in _OWN_FILES for file in root.glob(kind)]
    hidden = (path.relative_to(folder) for path in places if folder in path.parents)
    exclude = [f"/{literal_glob(path.as_posix())}" for path in hidden]
    tree = read_fixture(folder, ".", exclude, leave_out)
    if any(name.lower() == "skill.md" for name in tree):
        raise InputError(
            f"{dockerfile} is in a skill's folder, so its image could give every arm the skill; "
            "move it to a folder of its own"
        )
    skills = tuple(name[: -len("skill.md")] for name in tree if name.lower().endswith("/skill.md"))
    kept = {name: file for name, file in tree.items() if not name.startswith(skills)}
    return kept | {skill.removesuffix("/"): File(b"", "folder") for skill in skills}
