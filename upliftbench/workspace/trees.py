"""Move trees between memory and disk. Symlinks are kept as links, and never followed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from upliftbench.spec.errors import InputError
from upliftbench.spec.tree import File, Tree

MAX_TREE_FILES = 50_000
MAX_TREE_BYTES = 200_000_000


class TreeTooLargeError(InputError):
    pass


def _entries(folder: str, prefix: str, skip: GitIgnoreSpec) -> Iterator[tuple[str, Path | None]]:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    if prefix and not entries:
        yield prefix.rstrip("/"), None
    for entry in entries:
        name = prefix + entry.name
        if entry.is_dir(follow_symlinks=False):
            if not skip.match_file(name + "/"):
                yield from _entries(entry.path, name + "/", skip)
        elif (entry.is_symlink() or entry.is_file()) and not skip.match_file(name):
            yield name, Path(entry.path)


def _read(path: Path | None) -> File:
    if path is None:
        return File(b"", "folder")
    if path.is_symlink():
        return File(os.fsencode(path.readlink()), "symlink")
    return File(path.read_bytes(), "executable" if path.stat().st_mode & 0o100 else "file")


def read_tree(folder: Path, exclude: Sequence[str] = ()) -> Tree:
    """A single file gives a tree of that file."""
    if folder.is_file():
        entries: Iterator[tuple[str, Path | None]] = iter([(folder.name, folder.resolve())])
    else:
        entries = _entries(str(folder), "", GitIgnoreSpec.from_lines(exclude))
    paths, size = {}, 0
    for name, path in entries:
        paths[name] = path
        size += path.lstat().st_size if path else 0
        if len(paths) > MAX_TREE_FILES or size > MAX_TREE_BYTES:
            limit = f"{MAX_TREE_FILES:,} files or {MAX_TREE_BYTES // 10**6} MB"
            raise TreeTooLargeError(f"{folder}: over the limit of {limit}; exclude some of it")
    return {name: _read(path) for name, path in paths.items()}


def write_tree(tree: Tree, folder: Path) -> None:
    """Write into an empty folder. To lay one tree over another, merge them in memory first."""
    folder.mkdir(parents=True, exist_ok=True)
    root = folder.resolve()
    for name, file in tree.items():
        path = root / name
        if ".." in path.parts or not path.parent.resolve().is_relative_to(root):
            raise InputError(f'"{name}" would be written outside {folder}')
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.kind == "folder":
            path.mkdir(exist_ok=True)
        elif file.kind == "symlink":
            path.symlink_to(os.fsdecode(file.data))
        else:
            with path.open("xb") as stream:
                stream.write(file.data)
            if file.kind == "executable":
                path.chmod(0o755)
