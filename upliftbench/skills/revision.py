"""A package as it was at a git revision, read from git's objects with no checkout."""

import posixpath
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar, NamedTuple

from upliftbench.skills import listing as limits
from upliftbench.skills.git import GitError, git, place_in_checkout, start_git
from upliftbench.skills.listing import Listing, ancestors, join, list_package, parent, skip_rule
from upliftbench.skills.read import Survey, names_a_file, package_folder, survey_listing, survey_of
from upliftbench.spec.errors import InputError
from upliftbench.spec.tree import File

_SYMLINK, _EXECUTABLE = "120000", "100755"
_MAX_LINK_STEPS = 40


class _Blob(NamedTuple):
    mode: str
    id: str


@dataclass(frozen=True)
class _Objects:
    """Reads git's objects one at a time, so a big repository costs only the files that are read."""

    sizes: subprocess.Popen[bytes]
    contents: subprocess.Popen[bytes]
    commit: str
    folder: str
    """The package's folder, from the top of the repository."""

    def size(self, blob: _Blob) -> int:
        return self._ask(self.sizes, blob.id)

    def has(self, path: str) -> bool:
        try:
            return path.isprintable() and self._ask(self.sizes, f"{self.commit}:{path}") >= 0
        except GitError:
            return False

    def data(self, blob: _Blob) -> bytes:
        assert self.contents.stdout
        return self.contents.stdout.read(self._ask(self.contents, blob.id) + 1)[:-1]

    @staticmethod
    def _ask(process: subprocess.Popen[bytes], name: str) -> int:
        assert process.stdin and process.stdout
        process.stdin.write(f"{name}\n".encode())
        process.stdin.flush()
        size = process.stdout.readline().rpartition(b" ")[2].strip()
        if not size.isdigit():
            raise GitError(f"object {name[:12]} is missing from this clone")
        return int(size)


@dataclass(frozen=True)
class _GitListing(Listing):
    blobs: Mapping[str, _Blob]
    objects: _Objects
    is_on_disk: ClassVar[bool] = False

    def exists_outside(self, path: str) -> bool:
        end = posixpath.normpath(join(self.objects.folder, path))
        if end.partition("/")[0] in (".", ".."):
            return super().exists_outside(path)
        return self.objects.has(end)

    def _size(self, path: str) -> int:
        return self.objects.size(self.blobs[path])

    def _read(self, path: str) -> File:
        blob = self.blobs[path]
        return File(self.objects.data(blob), "executable" if blob.mode == _EXECUTABLE else "file")


def _folder(path: Path) -> Path:
    """The package's folder, which need not exist, since the change may have deleted it."""
    if path.exists():
        return package_folder(path).resolve()
    return (path.parent if names_a_file(path) else path).resolve()


def commit_of(checkout: Path, ref: str) -> str:
    is_shallow = git(checkout, "rev-parse", "--is-shallow-repository") == "true"
    # A clone made for one branch often has the others only as the remote's.
    for name in (ref, f"origin/{ref}"):
        try:
            return git(checkout, "rev-parse", "--verify", "--end-of-options", name + "^{commit}")
        except GitError:
            continue
    if ref == "HEAD":  # Before a branch's first commit, all is new.
        return git(checkout, "hash-object", "-t", "tree", "--stdin")
    fix = "name a branch, tag or commit"
    if is_shallow:
        fix = "this clone is shallow: fetch it first, or check out with fetch-depth: 0"
    raise InputError(f"no such revision; {fix}")


def _blobs(checkout: Path, commit: str, inner: str) -> dict[str, _Blob]:
    blobs = {}
    rows = git(checkout, "--literal-pathspecs", "ls-tree", "-rz", commit, "--", f"{inner}/")
    for row in rows.split("\0")[:-1]:
        facts, _, path = row.partition("\t")
        mode, kind, blob = facts.split()
        if kind == "blob":
            blobs[path.removeprefix(f"{inner}/")] = _Blob(mode, blob)
    return blobs


def _link_end(path: str, targets: Mapping[str, str]) -> str | None:
    """As os.path.realpath, with None for a place outside."""
    at, pending, steps = ".", path.split("/")[::-1], 0
    while pending:
        part = pending.pop()
        if part == ".." and at == ".":
            return None
        at = posixpath.normpath(join(at, part))
        if at in targets and (steps := steps + 1) <= _MAX_LINK_STEPS:
            if targets[at].startswith("/"):
                return None
            pending += targets[at].split("/")[::-1]
            at = parent(at)
    return at


def _list(
    root: Path, blobs: dict[str, _Blob], objects: _Objects, exclude: Sequence[str]
) -> Listing:
    is_skipped = skip_rule(exclude)

    @cache
    def skipped_above(folder: str) -> str | None:
        """The outermost folder that is not entered."""
        if folder == ".":
            return None
        is_out = is_skipped(f"{folder}/") or f"{folder}/pyvenv.cfg" in blobs
        return skipped_above(parent(folder)) or (f"{folder}/" if is_out else None)

    files, skipped, targets = set(), set(), {}
    for path, blob in blobs.items():
        if left_out := skipped_above(parent(path)) or (path if is_skipped(path) else None):
            skipped.add(left_out)
        elif blob.mode == _SYMLINK:
            targets[path] = objects.data(blob).decode(errors="replace")
        else:
            files.add(path)
    if len(files) + len(targets) > limits.MAX_FILES:
        raise limits.too_many_files(root)
    inner = {parent(path.removesuffix("/")) for path in (*files, *targets, *skipped)}
    folders = frozenset({".", *inner, *(above for path in inner for above in ancestors(path))})
    links = {path: _link_end(path, targets) for path in targets}
    return _GitListing(root, frozenset(files), folders, links, frozenset(skipped), blobs, objects)


@contextmanager
def survey_at(path: Path, ref: str, exclude: Sequence[str] = ()) -> Iterator[Survey]:
    """The package has no skills if the folder did not exist then."""
    folder = _folder(path)
    checkout = next(above for above in (folder, *folder.parents) if above.is_dir())
    try:
        commit = commit_of(checkout, ref)
        blobs = _blobs(checkout, commit, folder.relative_to(checkout).as_posix())
        with (
            start_git(checkout, "cat-file", "--batch-check") as sizes,
            start_git(checkout, "cat-file", "--batch") as contents,
        ):
            objects = _Objects(sizes, contents, commit, place_in_checkout(folder) or ".")
            yield survey_of(path, _list(folder, blobs, objects, exclude), exclude)
    except GitError as error:
        fix = "it needs a git checkout that holds that revision"
        raise InputError(f"--against {ref}: {str(error).removeprefix('fatal: ')}; {fix}") from None
    except InputError as error:
        raise InputError(f"--against {ref}: {error}") from None


def survey_now(path: Path, exclude: Sequence[str] = ()) -> Survey:
    """The folder without the files that git ignores, since no revision can have those."""
    folder = _folder(path)
    if not folder.exists():
        return survey_listing(Listing(folder, frozenset(), frozenset({"."}), {}, frozenset()))
    try:
        ignored = git(folder, "ls-files", "-zoi", "--exclude-standard", "--directory")
    except GitError:  # The folder is itself ignored.
        ignored = ""
    return survey_of(path, list_package(folder, exclude, set(ignored.split("\0"))), exclude)


@contextmanager
def at_revision(path: Path, ref: str) -> Iterator[Path | None]:
    """A scratch folder with the skills as they were, and nothing else. None if there were none."""
    from upliftbench.workspace.scratch import scratch_folder

    with survey_at(path, ref) as found:
        name, skills = found.listing.root.name, found.package.skills
    tree = {join(skill.path, at): file for skill in skills for at, file in skill.files.items()}
    context = next((skill for skill in skills if skill.is_context), None)
    with scratch_folder({name: context.files_as_named if context else tree}) as scratch:
        yield scratch / name / (context.path if context else "") if tree else None
