"""The agent's file tools see what a sandboxed command sees, and need no sandbox."""

import errno
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from upliftbench.workspace.guard import MachineFault

MAX_READ_BYTES = 400_000
MAX_LISTED = 1_000
_MAX_LINKS = 40
# These errors come from the path. Any other, such as a full disk, is the machine's.
_OF_THE_PATH = {
    errno.ENOENT,
    errno.EACCES,
    errno.EPERM,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.EEXIST,
    errno.ENAMETOOLONG,
    errno.ELOOP,
    errno.EINVAL,
    errno.EILSEQ,
}


class ToolError(Exception):
    """A tool could not do as asked. The message is for the agent."""


@contextmanager
def _explained(path: str) -> Iterator[None]:
    """Reword an error, since the system's own message would give the real path away."""
    try:
        yield
    except OSError as error:
        if error.errno not in _OF_THE_PATH:
            raise MachineFault(f"{path}: {error.strerror}") from None
        raise ToolError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise ToolError(f"{path!r}: not a valid path or text") from None


def _listed_name(entry: os.DirEntry[str]) -> str:
    return f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name


def as_listing(names: list[str]) -> str:
    if len(names) > MAX_LISTED:
        names[MAX_LISTED:] = [f"[{len(names) - MAX_LISTED:,} more]"]
    return os.fsencode("\n".join(names)).decode(errors="replace") or "[empty folder]"


def as_text(path: str, start: bytes, size: int) -> str:
    if b"\0" in start:
        raise ToolError(f"{path}: a binary file")
    more = size - len(start)
    text = start.decode(errors="replace")
    if more > 0:
        text += f"\n[{more:,} more bytes]"
    return text


@dataclass(frozen=True)
class FileTools:
    """`mounts` maps a folder as the agent names it to the real one."""

    mounts: Mapping[str, Path]
    read_only: Collection[Path]
    cwd: str

    def _real(self, path: PurePosixPath) -> Path | None:
        for inside, real in self.mounts.items():
            if path.is_relative_to(inside):
                return real / path.relative_to(inside)
        return None

    def _resolve(self, path: str) -> Path:
        """Follow links as the sandbox would: a target is a path inside, never one of the host."""
        pending = list(reversed(PurePosixPath(self.cwd, path.replace(os.sep, "/")).parts))
        current = PurePosixPath("/")
        links = 0
        while pending:
            part = pending.pop()
            current = current.parent if part == ".." else current / part
            real = self._real(current)
            if real and real.is_symlink():
                links += 1
                if links > _MAX_LINKS:
                    raise ToolError(f"{path}: too many levels of symbolic links")
                current = current.parent
                pending += reversed(PurePosixPath(real.readlink().as_posix()).parts)
        real = self._real(current)
        if not real or not any(map(real.resolve().is_relative_to, self.mounts.values())):
            raise ToolError(f"{path}: outside the workspace")
        if real.exists() and not (real.is_file() or real.is_dir()):
            raise ToolError(f"{path}: not a regular file")
        return real

    def read(self, path: str) -> str:
        with _explained(path):
            real = self._resolve(path)
            if real.is_dir():
                with os.scandir(real) as listing:
                    names = sorted(map(_listed_name, listing))
                return as_listing(names)
            with real.open("rb") as stream:
                data = stream.read(MAX_READ_BYTES)
            return as_text(path, data, real.stat().st_size)

    def write(self, path: str, content: str) -> None:
        with _explained(path):
            real = self._resolve(path)
            data = content.encode()
            if any(map(real.is_relative_to, self.read_only)):
                raise ToolError(f"{path}: read-only")
            for folder in reversed(real.parents):
                if not folder.is_dir():
                    folder.mkdir()
            real.write_bytes(data)
