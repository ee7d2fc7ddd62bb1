"""A file's text."""

from upliftbench.spec.tree import File


def text_of(file: File) -> str | None:
    """UTF-8 text with no byte order mark and with LF line ends, or None for anything else."""
    if file.kind in ("symlink", "folder") or b"\0" in file.data:
        return None
    try:
        return file.data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        return None
