"""Read what a container's kernel shows of a command that has ended, and decide who is to blame."""

from dataclasses import dataclass

from upliftbench.spec.limits import Limits
from upliftbench.workspace.guard import (
    MB,
    NO_ROOM,
    MachineFault,
    OverBound,
    most_threads,
    require_fair_share,
)
from upliftbench.workspace.process import Completed
from upliftbench.workspace.trial import STATE

DISK_FULL = "the container engine's disk is full; make room on it"
_LARGEST_PAGE = 65_536

# Each script prints lines of a name and a number. `command -p` passes over the task's stubs.
# This one prints the error of a write of our own, and the free blocks and their size.
READ_DISK = rf"""(LC_ALL=C; printf %262144s >{STATE}/.probe; command -p rm -f {STATE}/.probe
command -p stat -f -c 'free blocks %a
free block %S' {STATE}) 2>&1"""
# The kernel counts a shell's ended children as its own. Then come cgroups 2, and cgroups 1.
READ_COUNTERS = r"""for f in /proc/$$/io /sys/fs/cgroup/{memory,pids,pids/pids}.{events,max} \
  /sys/fs/cgroup/memory/memory.{oom_control,limit_in_bytes,max_usage_in_bytes}; do
  [ -r $f ] && while read -r line; do echo "${f##*/} $line"; done <$f
done"""
# This prints the nanoseconds that running processes spent on a processor, and queued for one.
READ_SCHEDULE = r"""cpu=0 queued=0; for p in /proc/[0-9]*; do
  for f in $p/task/*/schedstat; do read -r ran _ <$f && ((cpu += ran)); done
  read -r _ waited _ <$p/schedstat && ((queued += waited))
done 2>/dev/null; echo "schedule cpu $cpu"; echo "schedule queued $queued" """


@dataclass(frozen=True)
class Readings:
    """`counts` has a key such as "memory.events oom_kill" for each line that was printed."""

    counts: dict[str, int]
    disk_is_full: bool

    @classmethod
    def parse(cls, printed: str) -> "Readings":
        lines = (line.rpartition(" ") for line in printed.splitlines())
        counts = {name: int(number) for name, _, number in lines if number.isdecimal()}
        return cls(counts, NO_ROOM.search(printed) is not None)

    def _count(self, *names: str) -> int:
        """Return the first of these counts that the container has, or 0."""
        return next((self.counts[name] for name in names if name in self.counts), 0)

    def conclude(self, done: Completed, limits: Limits, late_after: float | None) -> None:
        """Raise if the command passed a limit, or if the machine failed it.

        `late_after` is the command's seconds, if it ran out of time.
        """
        # With no cgroup of its own, a container is shown counters that other programs share.
        if self._count("pids.max") == most_threads(limits) and self._count("pids.events max"):
            raise OverBound("processes", limits.processes)
        self._check_memory(limits)
        if self.disk_is_full or (NO_ROOM.search(done.output) and self._wrote_half_of_the_room()):
            raise MachineFault(DISK_FULL)
        if late_after:
            cpu, queued = self._count("schedule cpu"), self._count("schedule queued")
            require_fair_share(late_after, cpu / 1e9, queued / 1e9)

    def _check_memory(self, limits: Limits) -> None:
        most = limits.memory_mb * MB
        is_its_own = abs(self._count("memory.max", "memory.limit_in_bytes") - most) < _LARGEST_PAGE
        kills = self._count("memory.events oom_kill", "memory.oom_control oom_kill")
        if not (is_its_own and kills):
            return
        peak = self._count("memory.max_usage_in_bytes")
        if self._count("memory.events oom") or peak > 0.9 * most:
            raise OverBound("memory_mb", limits.memory_mb)
        raise MachineFault("the engine ran out of memory; lower --concurrency")

    def _wrote_half_of_the_room(self) -> bool:
        """A command that fills the disk may remove its files again before it ends."""
        room = self._count("free blocks") * self._count("free block")
        return 0 < room / 2 <= self._count("io wchar:")
