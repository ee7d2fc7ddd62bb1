"""Watch for processes that a test started."""

import time
from contextlib import suppress
from pathlib import Path


def running_with(text):
    """Whether any process has this in its arguments, which are joined by NUL."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if text.encode() in path.read_bytes():
                return True
    return False


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
