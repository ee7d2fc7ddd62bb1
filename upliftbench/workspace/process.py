"""Run a program with bounded time and output, and leave none of its processes behind."""

import atexit
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from upliftbench import clock

MAX_OUTPUT_BYTES = 30_000
_TAIL_CHARACTERS = 400
_POLL_SECONDS = 0.05
_running: set[subprocess.Popen[bytes]] = set()
_exiting = threading.Event()

Input = bytes | socket.socket
"""This is a program's stdin. A socket is its stdout too, and then only stderr is kept."""


class SandboxError(Exception):
    """The sandbox failed to run the command, so its result says nothing about the agent."""


class StoppedError(SandboxError):
    """The run is stopping."""


@dataclass(frozen=True)
class Completed:
    """`output` is stdout and stderr together; past the limit, its middle is left out."""

    code: int
    output: str
    timed_out: bool = False


def output_tail(output: str | bytes) -> str:
    """Return the end of a program's output on one line, for an error message."""
    text = output if isinstance(output, str) else output.decode(errors="replace")
    return " ".join(text[-_TAIL_CHARACTERS:].split())


@dataclass(frozen=True)
class Bounds:
    """When `expired` is true, the command ends as if its time had run out.

    If `expired` has other causes than time, `is_late` says whether time is the cause.
    `look` is called with its process id while it runs, and may end it by raising.
    """

    seconds: float
    output_bytes: int = MAX_OUTPUT_BYTES
    stop: threading.Event | None = None
    expired: Callable[[], bool] = lambda: False
    look: Callable[[int], None] = lambda pid: None
    is_late: Callable[[], bool] | None = None

    def ran_out_of_time(self, done: Completed) -> bool:
        return self.is_late() if self.is_late else done.timed_out

    def raise_if_stopped(self) -> None:
        if _exiting.is_set() or (self.stop and self.stop.is_set()):
            raise StoppedError("the run was stopped")


class _Output(threading.Thread):
    """This thread drains a pipe, and keeps its start and its end."""

    def __init__(self, pipe: IO[bytes], limit: int) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self._half = limit // 2
        self._kept = bytearray()
        self._dropped = 0

    def run(self) -> None:
        with self._pipe:
            while chunk := os.read(self._pipe.fileno(), 1 << 16):
                self._kept += chunk
                extra = max(0, len(self._kept) - 2 * self._half)
                del self._kept[self._half : self._half + extra]
                self._dropped += extra

    def text(self) -> str:
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        return (self._kept[: self._half] + gap + self._kept[self._half :]).decode(errors="replace")


def _kill(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def kill_all() -> None:
    """Kill every running command at exit, when the threads that started them cannot clean up."""
    _exiting.set()
    for process in list(_running):
        _kill(process)


atexit.register(kill_all)


def run_process(
    argv: Sequence[str],
    bounds: Bounds,
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    stdin: Input = b"",
    descriptors: Sequence[int] = (),
) -> Completed:
    """Run a program until it ends or passes its bounds. `descriptors` stay open in it."""
    duplex = stdin.fileno() if isinstance(stdin, socket.socket) else None
    bounds.raise_if_stopped()
    deadline = clock.now() + bounds.seconds
    try:
        with tempfile.TemporaryFile() as source:
            source.write(stdin if isinstance(stdin, bytes) else b"")
            source.seek(0)
            # A session of its own has no terminal to type into, and can be killed as one.
            process = subprocess.Popen(
                argv,
                stdin=duplex or source,
                stdout=duplex or subprocess.PIPE,
                stderr=subprocess.PIPE if duplex else subprocess.STDOUT,
                env=env,
                cwd=cwd,
                pass_fds=descriptors,
                start_new_session=True,
            )
    except OSError as error:
        raise SandboxError(f"cannot start {argv[0]}: {error.strerror}") from None
    _running.add(process)
    pipe = process.stdout or process.stderr
    assert pipe
    output = _Output(pipe, bounds.output_bytes)
    timed_out = False
    try:
        output.start()
        while process.poll() is None and not timed_out:
            bounds.raise_if_stopped()
            bounds.look(process.pid)
            timed_out = clock.now() >= deadline or bounds.expired()
            if output.is_alive():
                output.join(_POLL_SECONDS)
            else:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
    finally:
        _kill(process)
        process.wait()
        _running.discard(process)
    bounds.raise_if_stopped()
    # Outside the sandbox, a daemon can keep the pipe open for ever.
    output.join(2)
    return Completed(process.returncode, output.text(), timed_out)
