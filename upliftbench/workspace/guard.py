"""Hold a workspace's commands to their bounds, and notice when the machine fails them."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from upliftbench import clock
from upliftbench.spec.tasks import Limits
from upliftbench.workspace.process import Completed, SandboxError

MB = 1_000_000
_BLOCK = 4096
_LEAST_FREE = 64 * _BLOCK
_CHECK_SECONDS = 0.2
# In a shorter command, a brief load could be mistaken for a machine that is too busy.
_LEAST_SECONDS_STARVED = 5
# The kernel's own limit holds between our checks, and it counts threads as processes.
_THREADS_A_PROCESS = 4
_SIGXFSZ, _TOO_LARGE = 25, re.compile("File (too large|size limit exceeded)|EFBIG")
_FILE_LIMIT = 'ulimit -c 0; ulimit -f {} 2>/dev/null; exec "$@"'
_THREAD_LIMIT = "{{ ulimit -u {0} || ulimit -p {0}; }} 2>/dev/null; "


class OverBound(Exception):
    """The trial's own commands passed one of its limits."""


class MachineFault(SandboxError):
    """The machine ran short of something, and another attempt may succeed."""


def most_threads(limits: Limits) -> int:
    return _THREADS_A_PROCESS * limits.processes + 256


def hit_the_file_limit(done: Completed) -> bool:
    return done.code in (_SIGXFSZ + 128, -_SIGXFSZ) or bool(_TOO_LARGE.search(done.output))


def _files(folder: Path) -> tuple[int, int]:
    """The bytes that the agent's folders take up, and the size of their largest file."""
    total = largest = 0
    pending = [str(path) for path in folder.iterdir() if path.name != "skills"]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as listing:
            for entry in listing:
                with suppress(OSError):
                    stat = entry.stat(follow_symlinks=False)
                    total += max(_BLOCK, getattr(stat, "st_blocks", 0) * 512)
                    largest = max(largest, stat.st_size)
                    pending += [entry.path] if entry.is_dir(follow_symlinks=False) else []
    return total, largest


def _memory(processes: Sequence[psutil.Process], *, shared_once: bool) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            info = process.memory_full_info() if shared_once else process.memory_info()
            total += getattr(info, "pss", info.rss)
    return total


def _oom_kills() -> int:
    with suppress(OSError, IndexError):
        return int(Path("/proc/vmstat").read_text().partition("\noom_kill ")[2].split()[0])
    return 0


class Guard:
    """For one command. Run what `wrap` gives, call `look` while it runs, and then `conclude`."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        # On a small disk, one file may take only half of what the other trials share.
        room = min(limits.disk_mb * MB + _BLOCK, shutil.disk_usage(folder).free // 2)
        self._most_file = room // _BLOCK * _BLOCK
        self._began, self._kills = clock.now(), _oom_kills()
        self._next_process_check = self._next_disk_check = self._began + _CHECK_SECONDS
        self._cpu_seconds = self._queued_seconds = 0.0

    def wrap(self, argv: Sequence[str], *, sandboxed: bool) -> list[str]:
        if os.name != "posix":
            return list(argv)
        # Outside the sandbox, the kernel would count all of the user's processes.
        threads = _THREAD_LIMIT.format(most_threads(self._limits))
        script = threads * sandboxed + _FILE_LIMIT.format(self._most_file // 512)
        return ["/bin/sh", "-c", script, "sh", *argv]

    def look(self, pid: int) -> None:
        now = clock.now()
        if now >= self._next_disk_check or shutil.disk_usage(self._folder).free < _LEAST_FREE:
            self._check_disk()
            self._next_disk_check = now + max(_CHECK_SECONDS, 10 * (clock.now() - now))
        if now >= self._next_process_check:
            with suppress(psutil.Error):
                first = psutil.Process(pid)
                self._check_processes([first, *first.children(recursive=True)])
            self._next_process_check = now + max(_CHECK_SECONDS, 5 * (clock.now() - now))

    def conclude(self, done: Completed) -> None:
        self._check_disk()
        could_fill = shutil.disk_usage(self._folder).free < self._limits.disk_mb * MB
        if could_fill and "No space left on device" in done.output:
            raise self._disk_is_full()
        # The file may be gone by now, if it was a temporary one.
        if hit_the_file_limit(done) and self._most_file < self._limits.disk_mb * MB:
            raise self._disk_is_small()
        if _oom_kills() > self._kills and (done.code or "Killed" in done.output):
            raise MachineFault("the machine ran out of memory; lower --concurrency")
        half = (clock.now() - self._began) / 2
        starved = self._cpu_seconds < half < self._queued_seconds
        if done.timed_out and starved and 2 * half >= _LEAST_SECONDS_STARVED:
            raise MachineFault("a command timed out on a busy machine; lower --concurrency")

    def _check_disk(self) -> None:
        total, largest = _files(self._folder)
        if total > self._limits.disk_mb * MB:
            raise OverBound(f"the cap of {self._limits.disk_mb} MB of disk")
        if largest and largest == self._most_file:
            raise self._disk_is_small()
        try:
            # A quota or a lack of inodes shows only in a write.
            with tempfile.TemporaryFile(dir=self._folder, buffering=0) as probe:
                probe.write(bytes(_BLOCK))
        except OSError:
            raise self._disk_is_full() from None
        if shutil.disk_usage(self._folder).free < _LEAST_FREE:
            raise self._disk_is_full()

    def _disk_is_small(self) -> SandboxError:
        return SandboxError(
            f"a file filled half of the free space in {tempfile.gettempdir()} before it reached "
            "--max-disk-mb; lower --max-disk-mb, or set TMPDIR to a larger disk"
        )

    def _disk_is_full(self) -> MachineFault:
        return MachineFault(
            f"the disk of {tempfile.gettempdir()} is full; make room, or set TMPDIR"
        )

    def _check_processes(self, processes: Sequence[psutil.Process]) -> None:
        limits = self._limits
        if len(processes) > limits.processes:
            raise OverBound(f"the cap of {limits.processes} processes")
        # Counting shared pages once is slow, so it only confirms.
        if all(_memory(processes, shared_once=x) > limits.memory_mb * MB for x in (False, True)):
            raise OverBound(f"the cap of {limits.memory_mb} MB of memory")
        self._cpu_seconds = self._queued_seconds = 0
        for process in processes:
            with suppress(psutil.Error, OSError):
                self._cpu_seconds += sum(process.cpu_times()[:4])
                schedule = Path(f"/proc/{process.pid}/schedstat").read_text()
                self._queued_seconds += int(schedule.split()[1]) / 1e9
