"""Hold a workspace's commands to their bounds, and notice when the machine fails them.

A command can print anything, and other programs share the machine's counters. So either is only
a reason to look, and the machine is blamed on what was measured of this command.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from upliftbench import clock
from upliftbench.spec.limits import Limits
from upliftbench.spec.transcript import Cap, CapKind
from upliftbench.workspace.process import Completed, SandboxError

MB = 1_000_000
_BLOCK = 4096
_LEAST_FREE = 64 * _BLOCK
_CHECK_SECONDS = 0.2
# In a shorter command, a brief load could be mistaken for a machine that is too busy.
_LEAST_SECONDS_STARVED = 5
# A process that the kernel has killed for memory takes a moment to go.
_SECONDS_TO_DIE = 1
# The kernel's own limit holds between our checks, and it counts threads as processes.
_THREADS_A_PROCESS = 4
# A command can write about this much, and remove it again, between two looks at the disk.
_UNSEEN_BYTES = 50 * MB
# The kernel frees memory by killing the largest process, which is not one smaller than this.
_LARGE_PROCESS = 100 * MB
_SIGKILL = 9
_SIGXFSZ = 25
_TOO_LARGE = re.compile("File (too large|size limit exceeded)|EFBIG")
NO_ROOM = re.compile("no space left on device|quota exceeded|ENOSPC|disk is full", re.IGNORECASE)
_FILE_LIMIT = 'ulimit -c 0; ulimit -f {} 2>/dev/null; exec "$@"'
_THREAD_LIMIT = "{{ ulimit -u {0} || ulimit -p {0}; }} 2>/dev/null; "


class OverBound(Exception):
    """The trial's own commands passed one of its limits."""

    def __init__(self, kind: CapKind, limit: float) -> None:
        self.cap = Cap(kind=kind, limit=limit)
        super().__init__(str(self.cap))


class MachineFault(SandboxError):
    """The machine ran short of something, and another attempt may succeed."""


def most_threads(limits: Limits) -> int:
    return _THREADS_A_PROCESS * limits.processes + 256


def _ended_by(done: Completed, signal: int) -> bool:
    return not done.timed_out and done.code in (signal + 128, -signal)


def may_have_hit_the_file_limit(done: Completed) -> bool:
    return _ended_by(done, _SIGXFSZ) or bool(_TOO_LARGE.search(done.output))


def require_fair_share(seconds: float, cpu_seconds: float, queued_seconds: float) -> None:
    """Raise if a command that ran out of time spent most of it waiting for a processor."""
    if seconds >= _LEAST_SECONDS_STARVED and cpu_seconds < seconds / 2 < queued_seconds:
        raise MachineFault("a command timed out on a busy machine; lower --concurrency")


def _files(folder: Path) -> tuple[int, int]:
    """Return the bytes that the agent's folders take up, and the size of their largest file."""
    total = largest = 0
    pending = [str(path) for path in folder.iterdir() if path.name != "skills"]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as listing:
            for entry in listing:
                with suppress(OSError):
                    stat = entry.stat(follow_symlinks=False)
                    total += max(_BLOCK, getattr(stat, "st_blocks", 0) * 512)
                    largest = max(largest, stat.st_size)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
    return total, largest


def _memory(processes: Sequence[psutil.Process], *, shared_once: bool) -> dict[int, int]:
    """Return the bytes that each process holds, by its id."""
    sizes = {}
    for process in processes:
        with suppress(psutil.Error):
            info = process.memory_full_info() if shared_once else process.memory_info()
            sizes[process.pid] = getattr(info, "pss", info.rss)
    return sizes


def _oom_kills() -> int:
    """Return how many processes the kernel has killed for memory, on the whole machine."""
    with suppress(OSError, IndexError):
        _, _, rest = Path("/proc/vmstat").read_text().partition("\noom_kill ")
        return int(rest.split()[0])
    return 0


class Guard:
    """A guard watches one command.

    Run what `wrap` gives, call `look` while it runs, and then call `conclude`.
    """

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder = folder
        self._limits = limits
        # On a small disk, one file may take only half of what the other trials share.
        self._free_at_start = self._least_free = shutil.disk_usage(folder).free
        room = min(limits.disk_mb * MB + _BLOCK, self._free_at_start // 2)
        self._most_file = room // _BLOCK * _BLOCK
        self._began = clock.now()
        self._kills = _oom_kills()
        self._killing_until = 0.0
        self._large: set[int] = set()
        self._lost_a_process = False
        self._next_process_check = self._next_disk_check = self._began + _CHECK_SECONDS
        self._cpu_seconds = self._queued_seconds = 0.0

    def wrap(self, argv: Sequence[str], *, sandboxed: bool) -> list[str]:
        if os.name != "posix":
            return list(argv)
        script = _FILE_LIMIT.format(self._most_file // 512)
        # Outside the sandbox, the kernel would count all of the user's processes.
        if sandboxed:
            script = _THREAD_LIMIT.format(most_threads(self._limits)) + script
        return ["/bin/sh", "-c", script, "sh", *argv]

    def look(self, pid: int) -> None:
        now = clock.now()
        if self._look_at_room() < _LEAST_FREE or now >= self._next_disk_check:
            self._check_disk()
            self._next_disk_check = now + max(_CHECK_SECONDS, 10 * (clock.now() - now))
        if now >= self._next_process_check:
            with suppress(psutil.Error):
                first = psutil.Process(pid)
                self._check_processes([first, *first.children(recursive=True)])
            self._next_process_check = now + max(_CHECK_SECONDS, 5 * (clock.now() - now))

    def conclude(self, done: Completed, *, out_of_time: bool) -> None:
        self._check_disk()
        # What filled the disk, or grew too large, may have been a temporary file that is gone.
        if NO_ROOM.search(done.output) and self._may_have_written(self._free_at_start, done):
            raise self._disk_is_full()
        if self._most_file < self._limits.disk_mb * MB and self._met_the_file_limit(done):
            raise self._disk_is_small()
        if self._was_killed_for_memory(done):
            raise MachineFault("the machine ran out of memory; lower --concurrency")
        if out_of_time:
            require_fair_share(clock.now() - self._began, self._cpu_seconds, self._queued_seconds)

    def _look_at_room(self) -> int:
        free = shutil.disk_usage(self._folder).free
        self._least_free = min(self._least_free, free)
        return free

    def _may_have_written(self, size: int, done: Completed) -> bool:
        """Return whether the command may have written `size` bytes.

        Half of that must have been seen to go from the disk. A command that failed may have hidden
        some of what it wrote.
        """
        taken = self._free_at_start - self._least_free
        if done.code and not done.timed_out:
            taken += _UNSEEN_BYTES
        return taken >= size / 2

    def _met_the_file_limit(self, done: Completed) -> bool:
        if _ended_by(done, _SIGXFSZ):
            return True
        # Python and Node ignore that signal, and get an error in its place.
        says_so = _TOO_LARGE.search(done.output) is not None
        return says_so and self._may_have_written(self._most_file, done)

    def _watch_for_a_kill(self, sizes: Mapping[int, int]) -> None:
        """Note whether a large process of the command went just as the kernel killed one."""
        kills, now = _oom_kills(), clock.now()
        if kills > self._kills:
            self._kills = kills
            self._killing_until = now + _SECONDS_TO_DIE
        if now < self._killing_until and self._large - sizes.keys():
            self._lost_a_process = True
        self._large &= sizes.keys()
        self._large |= {pid for pid, size in sizes.items() if size >= _LARGE_PROCESS}

    def _was_killed_for_memory(self, done: Completed) -> bool:
        if not done.timed_out:  # After a timeout, it was we who ended its last processes.
            self._watch_for_a_kill({})
        if _ended_by(done, _SIGKILL):
            return bool(self._killing_until)
        failed = done.code != 0 and not done.timed_out
        return self._lost_a_process and (failed or "Killed" in done.output)

    def _check_disk(self) -> None:
        total, largest = _files(self._folder)
        if total > self._limits.disk_mb * MB:
            raise OverBound("disk_mb", self._limits.disk_mb)
        if largest and largest == self._most_file:
            raise self._disk_is_small()
        try:
            # A quota or a lack of inodes shows only in a write.
            with tempfile.TemporaryFile(dir=self._folder, buffering=0) as probe:
                probe.write(bytes(_BLOCK))
        except OSError:
            raise self._disk_is_full() from None
        if self._look_at_room() < _LEAST_FREE:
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
            raise OverBound("processes", limits.processes)
        sizes = _memory(processes, shared_once=False)
        most = limits.memory_mb * MB
        # Counting shared pages once is slow, so it only confirms.
        if sum(sizes.values()) > most and sum(_memory(processes, shared_once=True).values()) > most:
            raise OverBound("memory_mb", limits.memory_mb)
        self._watch_for_a_kill(sizes)
        self._cpu_seconds = self._queued_seconds = 0
        for process in processes:
            with suppress(psutil.Error, OSError):
                self._cpu_seconds += sum(process.cpu_times()[:4])
                schedule = Path(f"/proc/{process.pid}/schedstat").read_text()
                self._queued_seconds += int(schedule.split()[1]) / 1e9
