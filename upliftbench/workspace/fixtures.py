"""Read a task's fixture: a folder, or a git repository at a commit."""

import io
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from upliftbench.spec.errors import InputError
from upliftbench.spec.tasks import GitFixture
from upliftbench.spec.tree import File, FileKind, Tree
from upliftbench.workspace.scratch import scratch_folder
from upliftbench.workspace.trees import check_size, read_tree

LEFT_OUT = (
    *(".env", ".env.*", "!.env.example", ".envrc", ".netrc", ".pypirc", ".git-credentials"),
    *(".ssh", ".aws", ".git", ".uplift", "__pycache__", ".DS_Store"),
)
_KINDS: dict[bytes, FileKind] = {b"100755": "executable", b"120000": "symlink"}
_URL = re.compile(r"(https?|ssh|git|file)://|\w[\w.-]*@[\w.-]+:")


class _GitError(Exception):
    pass


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    # A git hook that runs us sets these two for its own repository.
    env = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            input=stdin,
            capture_output=True,
            env=env | {"GIT_TERMINAL_PROMPT": "0"},
        )
    except FileNotFoundError:
        raise InputError("a git fixture needs git; install it") from None
    if done.returncode:
        raise _GitError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return done.stdout


def _read_commit(repository: Path, commit: str, exclude: Sequence[str]) -> Tree:
    """From the objects, since a checkout or an archive would apply filters and attributes."""
    skip, entries, total = GitIgnoreSpec.from_lines(exclude), {}, 0
    for line in _git(repository, "ls-tree", "-rlz", "--end-of-options", commit).split(b"\0")[:-1]:
        facts, _, path = line.partition(b"\t")
        mode, kind, blob, size = facts.split()
        if kind == b"blob" and not skip.match_file(name := os.fsdecode(path)):
            entries[name] = (_KINDS.get(mode, "file"), blob)
            total += int(size)
    check_size(f"commit {commit}", len(entries), total)
    wanted = b"".join(blob + b"\n" for _, blob in entries.values())
    stream, tree = io.BytesIO(_git(repository, "cat-file", "--batch", stdin=wanted)), {}
    for name, (file_kind, _) in entries.items():
        length = int(stream.readline().split()[2])
        tree[name] = File(stream.read(length + 1)[:-1], file_kind)
    return tree


def _read_remote(url: str, commit: str, exclude: Sequence[str]) -> Tree:
    with scratch_folder({}) as folder:
        _git(folder, "init", "--bare")
        try:
            _git(folder, "fetch", "--depth=1", "--", url, commit)
            commit = "FETCH_HEAD"
        except _GitError:  # A server hands out a single commit only by its full hash.
            _git(folder, "fetch", "--tags", "--", url, "+refs/heads/*:refs/heads/*")
        return _read_commit(folder, commit, exclude)


def read_fixture(root: Path, fixture: str | GitFixture, exclude: Sequence[str] = ()) -> Tree:
    """A commit gives its files without the history, which may hold the solution."""
    exclude = (*LEFT_OUT, *exclude)
    if isinstance(fixture, str):
        return read_tree(root / fixture, exclude)
    try:
        if _URL.match(fixture.git):
            return _read_remote(fixture.git, fixture.commit, exclude)
        return _read_commit(root / fixture.git, fixture.commit, exclude)
    except _GitError as error:
        source = re.sub(r"//[^/]*@", "//", fixture.git)
        raise InputError(
            f'{source}: cannot read commit "{fixture.commit}" ({error}); check `git` and `commit`'
        ) from None
