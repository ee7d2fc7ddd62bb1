"""Move trees between memory and disk, and show how two differ. Symlinks are never followed."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from difflib import unified_diff
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from upliftbench.spec.base import valid_unicode
from upliftbench.spec.errors import InputError
from upliftbench.spec.tree import File, Tree

MAX_TREE_FILES = 50_000
MAX_TREE_BYTES = 200_000_000
MAX_PATH_BYTES = 1_000


class TreeTooLargeError(InputError):
    pass


def check_size(source: object, files: int, size: int) -> None:
    if files > MAX_TREE_FILES or size > MAX_TREE_BYTES:
        limit = f"{MAX_TREE_FILES:,} files or {MAX_TREE_BYTES // 10**6} MB"
        raise TreeTooLargeError(f"{source}: over the limit of {limit}; exclude some of it")


def _unlock(path: Path, bits: int) -> None:
    mode = path.lstat().st_mode
    if mode & bits != bits and not path.is_symlink():
        path.chmod(mode | bits)


def _entries(
    root: Path, skip: Callable[[str], bool], unlock: bool
) -> Iterator[tuple[str, Path | None]]:
    pending = [(root, "")]
    while pending:
        folder, prefix = pending.pop()
        if len(os.fsencode(prefix)) > MAX_PATH_BYTES:
            raise TreeTooLargeError(f"{root}: holds a path of over {MAX_PATH_BYTES:,} bytes")
        if unlock:
            _unlock(folder, 0o700)
        with os.scandir(folder) as listing:
            entries = list(listing)
        if prefix and not entries:
            yield prefix.rstrip("/"), None
        for entry in entries:
            name = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                if not skip(name + "/"):
                    pending.append((Path(entry.path), name + "/"))
            elif (entry.is_symlink() or entry.is_file()) and not skip(name):
                if unlock:
                    _unlock(Path(entry.path), 0o400)
                yield name, Path(entry.path)


def _read(path: Path | None) -> File:
    if path is None:
        return File(b"", "folder")
    if path.is_symlink():
        return File(os.fsencode(os.readlink(path)), "symlink")  # noqa: PTH115 (Path tidies it)
    return File(path.read_bytes(), "executable" if path.stat().st_mode & 0o100 else "file")


def read_tree(
    folder: Path,
    exclude: Sequence[str] = (),
    *,
    unlock: bool = False,
    skip: Callable[[str], bool] = lambda _: False,
) -> Tree:
    """Read a folder into a tree. A single file gives a tree of that file.

    `unlock` undoes a chmod that bars reading.
    """
    if folder.is_file():
        entries: Iterator[tuple[str, Path | None]] = iter([(folder.name, folder.resolve())])
    else:
        excluded = GitIgnoreSpec.from_lines(exclude).match_file
        entries = _entries(folder, lambda name: excluded(name) or skip(name), unlock)
    paths = {}
    size = 0
    for name, path in entries:
        paths[name] = path
        if path:
            size += path.lstat().st_size
        check_size(folder, len(paths), size)
    return {name: _read(paths[name]) for name in sorted(paths)}


def _folders(name: str) -> Iterator[str]:
    return map(str, PurePosixPath(name).parents[:-1])


def overlay(below: Tree, above: Tree) -> Tree:
    """Lay one tree over another.

    `above` wins, also where `below` has a file or link in the place of one of its folders.
    """
    needed = {folder for name in above for folder in _folders(name)}
    files = {name for name, file in above.items() if file.kind != "folder"}
    kept = {
        name: file
        for name, file in below.items()
        if name not in needed and files.isdisjoint(_folders(name))
    }
    return {**kept, **above}


def write_tree(tree: Tree, folder: Path) -> None:
    """Write into an empty folder. To lay one tree over another, use `overlay` first."""
    folder.mkdir(parents=True, exist_ok=True)
    root = folder.resolve()
    made = {root}
    for name, file in tree.items():
        path = root / name
        if path.parent not in made or path.name == "..":
            if ".." in path.parts or not path.parent.resolve().is_relative_to(root):
                raise InputError(f'"{name}" would be written outside {folder}')
            path.parent.mkdir(parents=True, exist_ok=True)
            made.add(path.parent)
        if file.kind == "folder":
            path.mkdir(exist_ok=True)
        elif file.kind == "symlink":
            path.symlink_to(os.fsdecode(file.data))
        else:
            with path.open("xb") as stream:
                stream.write(file.data)
            if file.kind == "executable":
                path.chmod(0o755)


# Matching lines takes quadratic time at worst. The store keeps the files themselves whole.
MAX_DIFF_LINES = 5_000
MAX_DIFF_BYTES = 500_000
_MODES = {"file": "100644", "executable": "100755", "symlink": "120000"}


def _lines(file: File | None) -> list[str] | None:
    data = file.data if file else b""
    if b"\0" in data or len(data) > MAX_DIFF_BYTES or data.count(b"\n") > MAX_DIFF_LINES:
        return None
    return list(io.StringIO(data.decode(errors="replace"), newline="\n"))


def _diff(name: str, old: File | None, new: File | None) -> Iterator[str]:
    yield f"diff --git a/{name} b/{name}\n"
    if old and new:
        if old.kind != new.kind:
            yield f"old mode {_MODES[old.kind]}\nnew mode {_MODES[new.kind]}\n"
        if old.data == new.data:
            return
    elif old:
        yield f"deleted file mode {_MODES[old.kind]}\n"
    elif new:
        yield f"new file mode {_MODES[new.kind]}\n"
    source = f"a/{name}" if old else "/dev/null"
    target = f"b/{name}" if new else "/dev/null"
    before, after = _lines(old), _lines(new)
    if before is None or after is None:
        yield f"Binary or large files {source} and {target} differ\n"
        return
    for line in unified_diff(before, after, source, target):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _files(tree: Tree) -> Tree:
    return {
        name: file
        for name, file in tree.items()
        if file.kind != "folder" and ".git" not in name.split("/")
    }


def patch(before: Tree, after: Tree) -> str:
    """Return the diff of two trees, as git writes it, without empty folders or git's own files."""
    old, new = _files(before), _files(after)
    changed = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    lines: list[str] = []
    for name in changed:
        lines.extend(_diff(name, old.get(name), new.get(name)))
    return valid_unicode("".join(lines))
