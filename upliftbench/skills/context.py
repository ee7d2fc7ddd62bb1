"""Read a context file, such as AGENTS.md, with the files that it imports."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from upliftbench.skills.listing import (
    MAX_SKILL_FILE_BYTES,
    Listing,
    join,
    literal_glob,
    not_text,
    parent,
    without_key_files,
)
from upliftbench.skills.sections import prose_lines
from upliftbench.spec.errors import InputError
from upliftbench.spec.tree import text_of

MOST_IMPORTS = 100
_IMPORT = re.compile(r"`[^`]*`|(?<!\S)@(~?(?:[\w./-]|\\ )*\w)")
# Any other word after an @, such as a person or a package, is an import only if it is a file.
_PLAINLY_A_FILE = re.compile(
    r"^(?:~|\.{0,2})/|/.*\.\w{1,5}$|\.(?:mdx?|mdc|markdown|txt|rst|json|ya?ml|toml)$", re.I
)


class Unfollowed(NamedTuple):
    """An import of a file that is missing, or that lies outside the repository."""

    file: str
    line: int
    target: str


@dataclass(frozen=True)
class Context:
    """A context file. Its paths start at its own folder, and may lead up to its repository's top.

    If the agent did the importing, only the treatment would get that text and the twin would be
    too short. So `text` is the file's own, followed by that of each file that it imports.
    """

    text: str
    sources: Mapping[str, str]
    """The text of each of those files as it is written."""
    private: Sequence[str]
    unfollowed: Sequence[Unfollowed]


def _path_of(name: str, folder: str) -> str:
    return posixpath.normpath(join(folder, name.replace("\\ ", " ")))


def imports_in(text: str, folder: str) -> Iterator[str]:
    """The paths that a context file in this folder imports, whether or not they exist."""
    for _, line in prose_lines(text):
        for name in filter(None, _IMPORT.findall(line)):
            yield _path_of(name, folder)


class _Reader:
    """Reads within one listing, in which the context file is in `folder`."""

    def __init__(self, listing: Listing, folder: str) -> None:
        self._listing = listing
        self._folder = folder
        self._paths: list[str] = []
        self._private: list[str] = []
        self._unfollowed: list[Unfollowed] = []
        self.leads_outside = False

    def _shown(self, path: str) -> str:
        return posixpath.relpath(f"/{path}", f"/{self._folder}")

    def _queue(self, path: str) -> bool:
        """Queue the file at this path, and return whether there is one to read."""
        end = self._listing.resolve(path)
        self.leads_outside |= end is None
        if end not in self._listing.files:
            return False
        if end not in self._paths:
            self._paths.append(end)
        return True

    def _with_imports_queued(self, file: str, number: int, line: str) -> str:
        def imported(found: re.Match[str]) -> str:
            """Drop the @ of an import that is followed. Anything else is left as it is."""
            name = found[1]
            if not name:  # inline code
                return found[0]
            path = _path_of(name, parent(file))
            is_relative = not name.startswith(("/", "~"))
            if is_relative and self._queue(path):
                return name
            if is_relative and self._listing.is_private(self._listing.resolve(path) or path):
                self._private.append(self._shown(path))
            elif _PLAINLY_A_FILE.search(name):
                self._unfollowed.append(Unfollowed(self._shown(file), number, name))
            return found[0]

        return _IMPORT.sub(imported, line)

    def read(self, name: str) -> Context | None:
        if not self._queue(join(self._folder, name)):
            return None
        sources, texts = {}, []
        for path in self._paths:  # It grows as imports are found.
            if len(self._paths) > MOST_IMPORTS:
                problem = f"imports more than {MOST_IMPORTS} files; merge some of them"
                raise InputError.at(name, None, problem)
            text = text_of(self._listing.read(path, MAX_SKILL_FILE_BYTES))
            if text is None:
                raise not_text(self._shown(path))
            sources[self._shown(path)] = text
            lines = text.split("\n")
            for number, line in prose_lines(text):
                lines[number - 1] = self._with_imports_queued(path, number, line)
            texts.append("\n".join(lines))
        *earlier, last = texts
        whole = "\n\n".join([*map(str.rstrip, earlier), last])
        return Context(whole, sources, list(dict.fromkeys(self._private)), self._unfollowed)


def _from_the_top(pattern: str, folder: str) -> str:
    """Rewrite a pattern of this folder for the repository. A bare name matches at any depth."""
    sign = "!" if pattern.startswith("!") else ""
    path = pattern.removeprefix(sign)
    if "/" not in path.rstrip("/") or path.startswith("**/"):
        return pattern
    whole = posixpath.normpath(f"/{literal_glob(folder)}/{path.lstrip('/')}")
    return sign + whole + ("/" if path.endswith("/") else "")


def read_context(listing: Listing, name: str, exclude: Sequence[str]) -> Context | None:
    """Read the file of this name at the top of the listing, if there is one."""
    reader = _Reader(without_key_files(listing, exclude), ".")
    context = reader.read(name)
    # The whole repository is listed only if the file's own folder is not enough.
    folder = listing.place_in_repository if reader.leads_outside else None
    if folder in (None, "."):
        return context
    exclude = [_from_the_top(pattern, str(folder)) for pattern in exclude]
    whole = listing.of_repository([f"!/{folder}/{name}", *exclude])
    return _Reader(without_key_files(whole, exclude), str(folder)).read(name)
