"""Search for a cut of a text that breaks no task: cut, find a broken task, put back, and repeat.

Nothing here makes a claim, since putting back too much costs only tokens. The claim comes from the
last test, on fresh trials.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from upliftbench.spec.protocol import FAILING_BELOW
from upliftbench.stats.ablation import SMALLEST_CHANGE, Finding
from upliftbench.stats.bootstrap import Floats
from upliftbench.stats.search import Search

Cut = frozenset[int]
Reason = Literal["needed", "undecided", "untested", "failing"]

# How many times likelier a task's pairs are with a break than without, when we take it to be so.
BROKEN, STILL_BROKEN, IN_DOUBT, MENDED = 60, 20, 1.1, 0.1
MOST_PAIRS = 10
WORTH_A_TRY = 0.3


class LastTest(NamedTuple):
    holds: bool
    lost: Sequence[int]
    """The tasks that did worse. It is empty if the worst of them is held out."""
    trials: int


class TrimTrials(Protocol):
    def paired(self, cut: Cut, tasks: Sequence[int]) -> Floats:
        """Run a fresh pair for each task, and return the original's score minus the cut text's."""

    def last_test(self, cut: Cut) -> LastTest:
        """Test the cut text against the original, on fresh trials of all the tasks."""


class Trimmed(NamedTuple):
    cut: Cut
    """Empty if no cut holds."""
    restored: dict[int, int]
    """Each part that was put back, with the task that needed it."""


def why_kept(
    findings: Sequence[Finding], covers: Sequence[Collection[int]], scores: Floats, has_map: bool
) -> dict[int, Reason]:
    """Return the parts that no trim may cut. `scores` has each task's mean with the whole text."""
    kept: dict[int, Reason] = {}
    for part, (found, tasks) in enumerate(zip(findings, covers, strict=True)):
        if found.helps:
            kept[part] = "needed"
        elif found.undecided:
            kept[part] = "undecided"
        elif has_map and not tasks:
            kept[part] = "untested"
        elif has_map and not found.harms and max(scores[list(tasks)]) < FAILING_BELOW:
            kept[part] = "failing"
    return kept


class _Trim:
    def __init__(
        self, groups: Sequence[Cut], leads: Floats, trials: TrimTrials, budget: int
    ) -> None:
        self.groups = list(groups)
        self.restored: dict[int, int] = {}
        self.left = budget
        self._leads = leads
        self._trials = trials

    @property
    def cut(self) -> Cut:
        return frozenset().union(*self.groups)

    def _observe(self, weigher: Search, cut: Cut, tasks: Sequence[int]) -> None:
        self.left -= 2 * len(tasks)
        for task, loss in zip(tasks, self._trials.paired(cut, tasks), strict=True):
            if not np.isnan(loss):
                weigher.observe(task, loss)

    def _weigher(self) -> Search:
        return Search([1.0] * len(self._leads))

    def _is_mended_by(self, task: int, groups: Iterable[Cut], spare: int) -> bool:
        cut = self.cut.difference(*groups)
        weigher = self._weigher()
        for _ in range(MOST_PAIRS):
            if self.left - 2 < spare or not MENDED < weigher.evidence(task) < STILL_BROKEN:
                break
            self._observe(weigher, cut, [task])
        return weigher.evidence(task) <= MENDED

    def put_back_for(self, task: int, spare: int) -> None:
        """Put back as little as is seen to mend a task: its best lead, or else by halving."""

        def lead(group: Cut) -> float:
            return float(self._leads[task, list(group)].max())

        needed = sorted(self.groups, key=lead, reverse=True)
        has_a_lead = len(needed) > 2 and lead(needed[0]) >= WORTH_A_TRY
        if has_a_lead and self._is_mended_by(task, needed[:1], spare):
            needed = needed[:1]
        while len(needed) > 1:
            middle = len(needed) // 2
            halves = (needed[:middle], needed[middle:])
            half = next((one for one in halves if self._is_mended_by(task, one, spare)), None)
            if half is None:
                break
            needed = half
        self.groups = [group for group in self.groups if group not in needed]
        self.restored |= {part: task for group in needed for part in group}

    def mend(self, tasks: Sequence[int], spare: int) -> None:
        """Try the cut on these tasks, and put back what each broken one needs."""
        while self.groups and (tasks := tasks[: max(0, self.left - spare) // 2]):
            weigher = self._weigher()
            self._observe(weigher, self.cut, tasks)
            broken = self._follow_up(weigher, spare)
            if broken is None:
                return
            self.put_back_for(broken, spare)
            tasks = [task for task in weigher.suspects(IN_DOUBT) for _ in range(2)]

    def _follow_up(self, weigher: Search, spare: int) -> int | None:
        pairs = dict.fromkeys(range(len(self._leads)), 0)
        while suspects := [x for x in weigher.suspects(IN_DOUBT) if pairs[x] < MOST_PAIRS]:
            task = suspects[0]
            if weigher.evidence(task) >= BROKEN:
                return task
            if self.left - 4 < spare:
                break
            self._observe(weigher, self.cut, [task] * 2)
            pairs[task] += 2
        return None


def trim(
    groups: Sequence[Cut],
    change: Floats,
    leads: Floats,
    trials: TrimTrials,
    budget: int,
    last_test: int,
) -> Trimmed:
    """Find a cut that passes its last test. A group of parts is cut whole or not at all.

    `change` has what the whole text adds to each task. `last_test` is the most trials that one
    last test can take.
    """
    search = _Trim(groups, leads, trials, budget)
    helped = np.flatnonzero(change >= SMALLEST_CHANGE).tolist()
    tried = None
    while search.cut != tried:
        tried = search.cut
        search.mend([*helped, *range(len(change))], spare=last_test)
    while search.groups and search.left >= last_test:
        test = trials.last_test(search.cut)
        search.left -= test.trials
        if test.holds:
            return Trimmed(search.cut, search.restored)
        if not test.lost or search.left < last_test:
            break
        search.put_back_for(test.lost[0], spare=last_test)
        search.mend([task for task in test.lost[1:] for _ in range(2)], spare=last_test)
    return Trimmed(frozenset(), search.restored)
