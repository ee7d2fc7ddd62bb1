"""Find out that a result cannot be written before it is paid for."""

import errno
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from upliftbench.spec.errors import InputError


def require_writable(folder: Path, fix: str) -> None:
    """Refuse a folder that cannot be made or written to. The check leaves nothing behind.

    It really writes, since permissions show neither a full disk nor a name that is too long.
    """
    target = folder.absolute()
    existing = next(path for path in (target, *target.parents) if os.path.lexists(path))
    missing = [name for name in target.relative_to(existing).parts if name != ".."]
    try:
        with TemporaryDirectory(prefix=".upliftbench-", dir=existing) as scratch:
            inner = Path(scratch, *missing)
            inner.mkdir(parents=True, exist_ok=True)
            (inner / "trial").write_bytes(b"\n")
    except OSError as error:
        why = error.strerror if existing.is_dir() else f"{existing.name} is not a folder"
        raise InputError.at(folder, None, f"cannot be written ({why}); {fix}") from None


def require_editable(file: Path, fix: str) -> None:
    """Refuse a file that exists and cannot be changed."""
    if file.exists() and not os.access(file, os.W_OK):
        raise InputError.at(file, None, f"cannot be written ({os.strerror(errno.EACCES)}); {fix}")
