"""Find and read the files that an eval file names, apart from the private ones."""

from collections.abc import Sequence
from pathlib import Path

from upliftbench.skills.private import Filter, Ignored, key_filter
from upliftbench.spec.skill import SKILL_FILE
from upliftbench.spec.tree import Tree
from upliftbench.tasks.fixtures import read_fixture


class Finder:
    """Finds the files of one eval file.

    `left_out` gathers the key files, and the files that git ignores.
    """

    def __init__(self, file: Path, exclude: Sequence[str] = ()) -> None:
        self._file = file.resolve()
        self.wanted = [pattern for pattern in exclude if pattern.startswith("!")]
        self.left_out: list[str] = []
        self._filters: dict[Path, Filter] = {}

    def _filter(self, root: Path) -> Filter:
        if root not in self._filters:
            is_inside = self._file.is_relative_to(root)
            named = self._file.relative_to(root).as_posix() if is_inside else SKILL_FILE
            ignored = Ignored(root, self.wanted, named)
            is_key = key_filter(self.wanted, root)
            # A checkout's settings may hold the token that it was made with.
            self._filters[root] = lambda path, read: (
                ".git" in path.split("/") or path in ignored or is_key(path, read)
            )
        return self._filters[root]

    def _is_private(self, path: str, root: Path) -> bool:
        is_private = self._filter(root)(path, lambda name: (root / name).read_bytes())
        if is_private:
            self.left_out.append(path)
        return is_private

    def find(self, name: str, bases: Sequence[Path], *within: Path) -> Path | None:
        """Find the first place under `bases` where `name` exists and is not private.

        It must lie below `within`, or someone's evals could send any file to a model.
        """
        for base in bases:
            path = (base / name.replace("\\", "/").replace("\0", "")).resolve()
            root = root_of(path, within) if path.exists() else None
            if root is None:
                continue
            if path == root or not self._is_private(_relative_name(path, root), root):
                return path
        return None

    def filter_below(self, folder: Path, *within: Path) -> Filter:
        """Make the filter for reading a folder that `find` gave, or that is itself a root."""
        root = root_of(folder, within) or folder
        prefix = "" if folder == root else _relative_name(folder, root)
        return lambda path, _: self._is_private(prefix + path, root)

    def tree(self, folder: Path, *within: Path, exclude: Sequence[str] = ()) -> Tree:
        return read_fixture(folder, ".", exclude, self.filter_below(folder, *within))


def root_of(path: Path, roots: Sequence[Path]) -> Path | None:
    """Return the outermost of the roots that hold this path."""
    holding = (root for root in map(Path.resolve, roots) if path.is_relative_to(root))
    return min(holding, default=None)


def _relative_name(path: Path, root: Path) -> str:
    """Name the path as a filter expects it, with a slash after a folder."""
    name = path.relative_to(root).as_posix()
    return f"{name}/" if path.is_dir() else name
