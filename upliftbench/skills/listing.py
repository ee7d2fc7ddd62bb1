"""List a package's files once, and know which an agent never sees. Nothing outside is read."""

import bisect
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from upliftbench.skills.private import Ignored, key_filter
from upliftbench.spec.errors import InputError
from upliftbench.spec.tree import File

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

NO_LIMIT = 2**63
TASKSET_FILE = re.compile(r"(?:^|/)taskset\.ya?ml$", re.I)

_HIDDEN = re.compile(
    r"""
    # Deeper down, folders with these names are usually what the skill teaches.
    ^(?: eval | evaluations? | tests? | benchmarks? | graders? | results | task-?sets?
       | \.github | \.claude-plugin | \.codex-plugin )/
    | (?:^|/) \.?evals/
    | (?:^|/) probes/[^/]*\.constraints\.json$
    | (?:^|/) (?: (?:[^/]*[._-])? (?:evals?|eval[_-](?:set|queries)|triggers|test-prompts)
                  \.(?:jsonl?|ya?ml)
                | (?:taskset|upliftbench|promptfooconfig)\.(?:ya?ml|lock)
                | [^/]*\.pyc | \._[^/]* | \.DS_Store | Thumbs\.db | desktop\.ini )$
    """,
    re.I | re.X,
)


def is_hidden(path: str) -> bool:
    """Whether a path within a skill is an evaluation or a file such as .DS_Store."""
    return bool(_HIDDEN.search(path))


def globs(patterns: Sequence[str], flag: str = "--exclude") -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except (ValueError, re.error) as error:
        raise InputError(f"{flag}: {error}; write globs as in .gitignore") from None


def literal_glob(path: str) -> str:
    """Escape a path, so that it matches only itself as part of a .gitignore pattern."""
    return re.sub(r"[*?[\\]", r"\\\g<0>", path)


MAX_FILES = 200_000
MAX_FILE_BYTES = 50_000_000
MAX_SKILL_FILE_BYTES = 10_000_000
MAX_TOTAL_BYTES = 300_000_000

# Never part of a package, and often huge, so they are not even listed.
_NOT_ENTERED = frozenset(
    {".git", ".hg", ".svn", ".uplift", ".venv", ".tox", ".cache", "node_modules", "__pycache__"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", "__MACOSX", "skill-analysis"}
)


def join(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "."


def ancestors(path: str) -> Iterator[str]:
    while path != ".":
        path = parent(path)
        yield path


def is_within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(folder + "/")


@dataclass(frozen=True)
class Listing:
    """Paths are POSIX and relative to `root`, which is "." itself."""

    root: Path
    files: frozenset[str]
    folders: frozenset[str]
    links: Mapping[str, str | None]
    """Where each symlink ends; None if that is outside the package."""
    skipped: frozenset[str]
    """Folders that were not entered, with a closing slash, and files that were left out."""
    ignored: frozenset[str] = field(default=frozenset(), kw_only=True)
    """The part of `skipped` that git ignores."""
    key_files: frozenset[str] = field(default=frozenset(), kw_only=True)
    """The part of `skipped` that `without_key_files` put there."""

    is_on_disk: ClassVar[bool] = True

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted([*self.files, *self.links, *self.skipped])

    def below(self, folder: str) -> list[str]:
        if folder == ".":
            return self._sorted
        # "0" is the character after "/".
        start = bisect.bisect_left(self._sorted, folder + "/")
        end = bisect.bisect_left(self._sorted, folder + "0")
        return self._sorted[start:end]

    def follow(self, path: str) -> str | None:
        """The listed file that `path` is, or links to."""
        target = self.links.get(path, path)
        return target if target in self.files else None

    def resolve(self, path: str) -> str | None:
        """Follow the symlinks in `path`, which need not exist. None means that it leads outside."""
        at: str | None = "."
        for part in path.split("/"):
            if at is None or (at == "." and part == ".."):
                return None
            if part == "..":
                at = parent(at)
            elif part not in ("", "."):
                at = join(at, part)
            at = self.links.get(at, at)
        return at

    def exists(self, path: str) -> bool:
        """Any path inside a skipped folder is taken to exist."""
        if path in self.files or path in self.folders or path in self.skipped:
            return True
        return any(f"{folder}/" in self.skipped for folder in (path, *ancestors(path)))

    def is_private(self, path: str) -> bool:
        """Whether a file is left out as a key file, or since git ignores it or a folder above."""
        if path in self.key_files or path in self.ignored:
            return True
        return any(f"{folder}/" in self.ignored for folder in ancestors(path))

    def exists_outside(self, path: str) -> bool:
        """Whether a path that is not listed, such as "../a.md", exists. It is not opened."""
        return os.path.lexists(os.path.normpath(f"{self.root}/{path}"))

    @cached_property
    def _top(self) -> Path | None:
        return next((at for at in (self.root, *self.root.parents) if (at / ".git").exists()), None)

    @property
    def place_in_repository(self) -> str | None:
        return self.root.relative_to(self._top).as_posix() if self._top else None

    def of_repository(self, exclude: Sequence[str]) -> "Listing":
        """List the whole checkout that holds this folder, at the same revision."""
        return list_package(self._top or self.root, exclude)

    def size(self, path: str, limit: int = MAX_FILE_BYTES) -> int:
        size = self._size(path)
        if size > limit:
            fix = "split it, or leave it out with --exclude"
            raise InputError.at(path, None, f"over the limit of {limit // 10**6} MB; {fix}")
        return size

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> File:
        self.size(path, limit)
        return self._read(path)

    def _size(self, path: str) -> int:
        return os.lstat(f"{self.root}/{path}").st_size

    def _read(self, path: str) -> File:
        with open(f"{self.root}/{path}", "rb") as stream:  # noqa: PTH123 (pathlib is slower)
            executable = os.fstat(stream.fileno()).st_mode & 0o100
            return File(stream.read(), "executable" if executable else "file")


def not_text(path: str) -> InputError:
    return InputError.at(path, None, "this is not UTF-8 text; save the file as UTF-8")


def too_many_files(root: Path) -> InputError:
    fix = "name the folder that holds the skills, or use --exclude"
    return InputError.at(root, None, f"over the limit of {MAX_FILES:,} files; {fix}")


def _entries(root: Path, pending: list[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    while pending:
        folder = pending.pop()
        with os.scandir(f"{root}/{folder}") as entries:
            yield from ((join(folder, entry.name), entry) for entry in entries)


def skip_rule(exclude: Sequence[str]) -> Callable[[str], bool]:
    """Return a test of whether a path is left out. A folder's path must end with a slash."""
    spec = globs(exclude) if exclude else None

    def is_skipped(path: str) -> bool:
        name = path.removesuffix("/").rpartition("/")[2]
        return name in _NOT_ENTERED or (spec is not None and spec.match_file(path))

    return is_skipped


def list_package(root: Path, exclude: Sequence[str] = ()) -> Listing:
    """List the folder, leaving out what git ignores.

    A pattern such as `!dist/tool.js` in `exclude` brings an ignored file back.
    """
    root = root.resolve()
    is_skipped = skip_rule(exclude)
    ignored_by_git = Ignored(root, exclude)
    files, skipped, ignored = set(), set(), set()
    folders = {"."}
    pending = ["."]
    links: dict[str, str | None] = {}
    for count, (path, entry) in enumerate(_entries(root, pending)):
        if count >= MAX_FILES:
            raise too_many_files(root)
        if not path.isascii() and any("\ud800" <= character <= "\udfff" for character in path):
            shown = os.fsencode(path).decode(errors="replace")
            raise InputError.at(shown, None, "this file's name is not UTF-8; rename it")
        is_folder = entry.is_dir(follow_symlinks=False)
        marked = f"{path}/" if is_folder else path
        is_environment = is_folder and os.access(f"{entry.path}/pyvenv.cfg", os.F_OK)
        if is_environment or is_skipped(marked):
            skipped.add(marked)
        elif marked in ignored_by_git:
            ignored.add(marked)
        elif is_folder:
            folders.add(path)
            pending.append(path)
        elif entry.is_symlink():
            target = Path(os.path.realpath(entry.path))
            inside = target.is_relative_to(root)
            links[path] = target.relative_to(root).as_posix() if inside else None
        elif entry.is_file():
            files.add(path)
    return Listing(
        root,
        frozenset(files),
        frozenset(folders),
        links,
        frozenset(skipped | ignored),
        ignored=frozenset(ignored),
    )


def without_key_files(listing: Listing, exclude: Sequence[str]) -> Listing:
    """Move the key files among the skipped ones.

    This is a step of its own so that listings of the disk and of a revision share the code.
    """

    def read(path: str) -> bytes:
        target = listing.follow(path)
        if target is None or listing.size(target, NO_LIMIT) > MAX_FILE_BYTES:
            return b""
        return listing.read(target).data

    is_key = key_filter(exclude, listing.root)
    keys = frozenset(path for path in (*listing.files, *listing.links) if is_key(path, read))
    return replace(
        listing,
        files=listing.files - keys,
        links={path: end for path, end in listing.links.items() if path not in keys},
        skipped=listing.skipped | keys,
        key_files=listing.key_files | keys,
    )
