"""A folder held in memory: how skills, fixtures and workspaces travel and are stored."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from upliftbench.spec.base import content_hash

FileKind = Literal["file", "executable", "symlink", "folder"]


@dataclass(frozen=True)
class File:
    """One entry of a tree.

    A symlink's data is its target. A folder has no data, and is listed only when empty.
    """

    data: bytes
    kind: FileKind = "file"

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


Tree = Mapping[str, File]
"""A folder's files, by their relative POSIX paths."""


def manifest(tree: Tree) -> dict[str, tuple[FileKind, str]]:
    return {path: (file.kind, file.digest) for path, file in sorted(tree.items())}


def tree_digest(tree: Tree) -> str:
    return content_hash(manifest(tree))


def text_of(file: File) -> str | None:
    """Return a UTF-8 file's text, with no byte order mark and with LF line ends, or else None."""
    if file.kind in ("symlink", "folder") or b"\0" in file.data:
        return None
    try:
        text = file.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    # Looking for one character is far quicker than looking for the pair.
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
