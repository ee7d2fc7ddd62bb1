"""Find which parts of a text change which tasks' scores.

1. The screen keeps the tasks whose score the text changes at all.
2. A part that such a task covers is a suspect, and is swapped alone on fresh pairs of trials.
3. The tasks that this leaves unexplained go to the search of screening.py, and its suspects are
   swapped alone too.

Only a bet on those pairs makes a finding. Each part has one in each direction, under Holm's
step-down. So however the parts interact, and whatever the tasks say that they cover, a false
finding comes in at most 1 run of 20.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from math import inf
from typing import NamedTuple

import numpy as np

from upliftbench.stats.bootstrap import Floats
from upliftbench.stats.intervals import Interval, these_tasks_interval
from upliftbench.stats.screening import LEAST_ODDS, MOST_ODDS, Trials, search, tasks_to_search
from upliftbench.stats.search import Search

FALSE_FINDINGS = 0.05
SCREEN_SHARE, SEARCH_SHARE = 0.2, 0.5
MOST_REPEATS = 3
PAIRS_A_LOOK, MOST_PAIRS = 3, 60
SMALLEST_CHANGE = 0.02
# A task that covers more parts than this is cheaper to search.
MOST_COVERED = 4
# A task is given up once it is less likely than this to turn on a part.
CLEARED = 0.1
LIKELY, NEARLY_AS_LIKELY = 0.9, 0.7
WORTH_A_SEARCH = 10
# The tasks' `covers` are given up once this many more of them have misled than were borne out.
MOST_MISLEADING = 4
# How much likelier a task's pairs must be with a need for the whole text than without.
NEEDS_THE_TEXT, PAIRS_TO_RECHECK = 400, 6


@dataclass(frozen=True)
class Finding:
    """What one part does. Only a bet that was won puts tasks in its lists."""

    helps: tuple[int, ...] = ()
    harms: tuple[int, ...] = ()
    gaps: Sequence[Sequence[float]] = ()
    """For each of those tasks, what the part added in each pair."""
    share: float = 0
    """Their share of all the tasks."""
    undecided: bool = False
    """Whether the part was a suspect, and the trials ran out before it was decided."""

    @property
    def effect(self) -> float | None:
        """What the part adds to the mean over all tasks, through those that it changes."""
        if not self.gaps:
            return None
        return self.share * float(np.mean([np.mean(own) for own in self.gaps]))

    @property
    def interval(self) -> Interval | None:
        if not self.gaps:
            return None
        low, high = these_tasks_interval(self.gaps)
        return Interval(self.share * low, self.share * high)


class Ablated(NamedTuple):
    findings: list[Finding]
    unexplained: list[int]
    """The tasks that need the text, and for which no part was found."""
    unsearched: list[int]
    leads: Floats
    """By task and part, a weight for how likely the task is to need the part."""


def least_trials(tasks: int) -> int:
    """Return the trials needed to screen every task once, and to search and confirm on a few."""
    return 2 * tasks + 100


def screen_repeats(tasks: int, trials: int) -> int:
    return max(1, min(MOST_REPEATS, int(SCREEN_SHARE * trials / (2 * tasks))))


def _sign(gap: float) -> float:
    """The bets are on a pair's sign, which is a fair coin if the part does nothing."""
    return float(np.sign(round(gap, 9)))


class _Suspect:
    """The bet that a part helps some task, or with a `sign` of -1 that it harms one."""

    def __init__(self, part: int, sign: int, n_tasks: int) -> None:
        self.part = part
        self.sign = sign
        self.bet = Search([1.0] * n_tasks, margin=0)
        self.bet.wealth_that_shows = inf
        self.tasks: list[int] = []
        self.pairs: Counter[int] = Counter()
        self._lead: defaultdict[int, float] = defaultdict(float)

    def add(self, task: int, odds: float) -> None:
        self.bet.suspect(task, odds)
        if task not in self.tasks:
            self.tasks.append(task)

    def observe(self, task: int, gap: float) -> None:
        self.pairs[task] += 1
        if not np.isnan(gap):
            self.bet.observe(task, self.sign * _sign(gap))
            self._lead[task] += self.sign * gap

    @property
    def chance(self) -> float:
        return max(map(self.bet.chance_broken, self.tasks), default=0)

    @property
    def open_tasks(self) -> list[int]:
        return [task for task in self.tasks if self.bet.chance_broken(task) >= CLEARED]

    def next_tasks(self) -> list[int]:
        """Take turns among the tasks that are about as likely as the likeliest."""
        least = NEARLY_AS_LIKELY * self.chance
        likely = [task for task in self.tasks if self.bet.chance_broken(task) >= least]
        return list(islice(cycle(sorted(likely, key=self.pairs.__getitem__)), PAIRS_A_LOOK))

    @property
    def tasks_in_doubt(self) -> list[int]:
        return [
            task
            for task in self.open_tasks
            if self.bet.chance_broken(task) < LIKELY and self.pairs[task] < PAIRS_TO_RECHECK
        ]

    @property
    def changed_tasks(self) -> tuple[int, ...]:
        """Once the bet is won, the likeliest task, and the others that are likely too.

        Graded scores can win most pairs and still lose on average, and such a task is left out.
        """
        ahead = [task for task, lead in self._lead.items() if _sign(lead) > 0]
        if not (self.bet.is_shown and ahead):
            return ()
        likely = (task for task in ahead if self.bet.chance_broken(task) > 0.5)
        return tuple(sorted({max(ahead, key=self.bet.chance_broken), *likely}))


class _Ablation:
    def __init__(self, parts: int, gains: Floats, trials: Trials, budget: int) -> None:
        self._parts = parts
        self._trials = trials
        self._budget = budget
        self._left = budget - 2 * gains.size
        self._change = mean_gains(gains)
        self._suspects: dict[tuple[int, int], _Suspect] = {}
        self._family = 0
        self._gaps: defaultdict[tuple[int, int], list[float]] = defaultdict(list)
        self.leads = np.zeros((len(gains), parts))
        # This one makes no finding. It only weighs whether the whole text changes each task.
        self._whole = Search([1.0] * len(gains))
        self._rechecked: Counter[int] = Counter()
        for task, own in enumerate(gains):
            self._observe_whole([task] * len(own), own)

    def _observe_whole(self, tasks: Sequence[int], gaps: Floats) -> None:
        for task, gap in zip(tasks, gaps, strict=True):
            if not np.isnan(gap):
                self._whole.observe(task, _sign(gap) * _sign(self._change[task]))

    def _suspect(self, part: int, sign: int) -> _Suspect:
        if (part, sign) not in self._suspects:
            self._suspects[part, sign] = _Suspect(part, sign, len(self._change))
        return self._suspects[part, sign]

    @property
    def _confirmed(self) -> list[_Suspect]:
        return [one for one in self._suspects.values() if one.bet.is_shown]

    def _unexplained(self) -> list[int]:
        explained = {task for one in self._confirmed for task in one.changed_tasks}
        changed = np.flatnonzero(np.abs(self._change) >= SMALLEST_CHANGE).tolist()
        return [task for task in changed if task not in explained]

    def _paired(self, part: int | None, tasks: Sequence[int]) -> Floats:
        self._left -= 2 * len(tasks)
        return self._trials.paired(part, tasks)

    def _step_down(self) -> None:
        """Each confirmation lowers the bar for the other suspects, which may confirm one more."""
        count = -1
        while count != len(self._confirmed):
            count = len(self._confirmed)
            for one in self._suspects.values():
                one.bet.wealth_that_shows = max(self._family - count, 1) / FALSE_FINDINGS

    def _confirm(self, *, by_map: bool = False) -> None:
        """Bet on the likeliest suspect until all are confirmed or cleared, or no trial is left."""
        self._step_down()
        while self._left >= 2 * PAIRS_A_LOOK:
            if by_map and self._map_misleads():
                break
            waiting = [one for one in self._undecided() if one.pairs.total() < MOST_PAIRS]
            if not waiting:
                break
            one = max(waiting, key=lambda suspect: suspect.chance)
            tasks = one.next_tasks()
            stakes = list(map(one.bet.stake, tasks))
            for task, stake, gap in zip(tasks, stakes, self._pairs_of(one, tasks), strict=True):
                one.bet.settle(task, -1 if np.isnan(gap) else one.sign * _sign(gap), stake)
            self._step_down()
            for harm in (one for one in self._confirmed if one.sign < 0 and one.changed_tasks):
                self._look_for_help(harm.part)
        self._sort_out_tasks()

    def _map_misleads(self) -> bool:
        """Whether tasks that plainly need the text keep doing without the parts that they cover."""
        borne_out = {task for one in self._confirmed for task in one.changed_tasks}
        tried = {task for one in self._suspects.values() for task in one.pairs}
        still_open = {task for one in self._suspects.values() for task in one.open_tasks}
        misled = [x for x in tried - still_open if self._whole.evidence(x) > WORTH_A_SEARCH]
        return len(misled) - len(borne_out) >= MOST_MISLEADING

    def _pairs_of(self, suspect: _Suspect, tasks: Sequence[int]) -> Floats:
        gaps = self._paired(suspect.part, tasks)
        for task, gap in zip(tasks, gaps, strict=True):
            suspect.observe(task, gap)
            if not np.isnan(gap):
                self._gaps[suspect.part, task].append(float(gap))
        return gaps

    def _sort_out_tasks(self) -> None:
        """A won bet shows that some task is changed. This finds out which."""
        for one in self._confirmed:
            while tasks := one.tasks_in_doubt[: self._left // 2]:
                self._pairs_of(one, tasks)

    def _look_for_help(self, part: int) -> None:
        """A part that harms some tasks is called harmful only once it was tried on the others."""
        suspect = self._suspect(part, 1)
        for task in np.flatnonzero(self._change >= SMALLEST_CHANGE).tolist():
            if task not in suspect.tasks:
                suspect.add(task, LEAST_ODDS)

    def _recheck(self, tasks: Iterable[int]) -> None:
        """Set the text against its placebo again, on tasks that chance alone may have changed."""
        due = list(tasks)
        while due := [
            task
            for task in due
            if 1 < self._whole.evidence(task) < NEEDS_THE_TEXT
            and self._rechecked[task] < PAIRS_TO_RECHECK
        ][: self._left // 2]:
            self._observe_whole(due, self._paired(None, due))
            self._rechecked.update(due)

    def _suspect_covered(self, covers: Sequence[Collection[int]], most_odds: float) -> None:
        covered = Counter(task for tasks in covers for task in tasks)
        unexplained = set(self._unexplained())
        for part, tasks in enumerate(covers):
            for task in sorted(tasks):
                self.leads[task, part] = 1 / covered[task]
                if task in unexplained and covered[task] <= MOST_COVERED:
                    odds = min(self._whole.evidence(task) / 10, most_odds) / covered[task]
                    sign = round(_sign(self._change[task]))
                    self._suspect(part, sign).add(task, max(odds, LEAST_ODDS))

    def follow(self, covers: Sequence[Collection[int]]) -> None:
        """Try each part on the tasks that cover it."""
        self._suspect_covered(covers, MOST_ODDS)
        if not self._suspects:
            return
        # The search may name any part later, and a family must be fixed before its first bet.
        self._family = 2 * self._parts
        self._confirm(by_map=True)
        if self._map_misleads():
            # Drop the suspects that have had no pair, so that the search gets the remaining trials.
            self._suspects = {key: one for key, one in self._suspects.items() if one.pairs}
        elif self._confirmed:
            # The map has proved itself, so a task that was cleared by chance gets another look.
            self._recheck(self._unexplained())
            self._suspect_covered(covers, 10 * MOST_ODDS)
            self._confirm()

    def search(self) -> list[int]:
        """Search for what is still unexplained, and return the tasks that there was no room for."""
        tasks = self._unexplained()
        if self._confirmed:
            tasks = [task for task in tasks if self._whole.evidence(task) > WORTH_A_SEARCH]
        share = min(int(SEARCH_SHARE * self._budget), self._left * 2 // 3)
        chosen = tasks_to_search(self._parts, tasks, self._change, share)
        if chosen:
            found = search(self._parts, chosen, self._change, self._trials, share)
            self._left -= found.trials
            self.leads[chosen] += found.posterior
            for (part, sign), odds in found.suspects.items():
                for task in odds:
                    self._suspect(part, sign).add(task, odds[task])
            if not self._family:
                helps = {(part, 1) for part, _ in self._suspects}
                self._family = len(helps | self._suspects.keys())
            self._confirm()
        return [task for task in tasks if task not in chosen]

    def needing_the_text(self, unsearched: Collection[int]) -> list[int]:
        in_doubt = {task for one in self._suspects.values() for task in one.open_tasks}
        tasks = [
            task
            for task in self._unexplained()
            if self._change[task] > 0 and task not in in_doubt and task not in unsearched
        ]
        self._recheck(tasks)
        return [task for task in tasks if self._whole.evidence(task) >= NEEDS_THE_TEXT]

    def _undecided(self) -> list[_Suspect]:
        return [one for one in self._suspects.values() if one.open_tasks and not one.bet.is_shown]

    def findings(self) -> Iterator[Finding]:
        undecided = {one.part for one in self._undecided()}
        for part in range(self._parts):
            helps, harms = (self._suspect(part, sign).changed_tasks for sign in (1, -1))
            gaps = [self._gaps[part, task] for task in sorted({*helps, *harms})]
            yield Finding(helps, harms, gaps, len(gaps) / len(self._change), part in undecided)


def mean_gains(gains: Floats) -> Floats:
    """Return each task's mean of the pairs that were not lost, or 0 if all were."""
    means: Floats = np.nansum(gains, axis=1) / np.maximum((~np.isnan(gains)).sum(axis=1), 1)
    return means


def ablate(
    covers: Sequence[Collection[int]], gains: Floats, trials: Trials, budget: int
) -> Ablated:
    """`covers` has the tasks that cover each part, and `budget` counts the screen's trials too.

    `gains` comes from the screen. By task and repeat, it has the score with the text minus the
    score with its placebo.
    """
    ablation = _Ablation(len(covers), gains, trials, budget)
    ablation.follow(covers)
    unsearched = ablation.search()
    unexplained = ablation.needing_the_text(unsearched)
    return Ablated(list(ablation.findings()), unexplained, unsearched, ablation.leads)
