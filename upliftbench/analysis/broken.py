"""Which task did an edit break? This follows a run's search, and says which pairs it needs next.

After the planned trials, pairs are chosen where a loss is most likely. `check` goes on until its
budget is spent, and `run --against` only while it has a suspect.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from math import ceil, exp

import numpy as np

from upliftbench.analysis.pairing import mean, points, rounded
from upliftbench.spec.protocol import BLOCKS_AT_THE_FLOOR, DEFAULT_REPEATS, FLOOR, TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.search import Bet, Catch, FollowedTask, SearchResult
from upliftbench.spec.tier1 import Edit
from upliftbench.stats.search import STRONG_EVIDENCE, Search, chance_of_catching

TRIALS_A_TASK = 6
LEAST_TRIALS_A_SKILL = 60
# With a large package's whole budget, the search would prove a loss of any task that is fragile.
# So one task gets two pairs for each task of its own skill, within these bounds.
PAIRS_OF_ONE_TASK = 24, 48
# Beside the task that won the bet, another is named as broken if it is this likely to be.
LIKELY_BROKEN = 0.95
# The falls, in percent, for which a check says how often it would have caught them.
FALLS = ((100, 0), (90, 10), (80, 30))

TasksBySkill = Mapping[str, Sequence[str]]
Pair = tuple[float | None, float | None]
"""The old version's score and the new one's. None stands for a trial that is lost or not done."""


def default_budget(tasks_of_each_skill: Iterable[int]) -> int:
    """Return the trials of a check, with its first round."""
    return sum(max(LEAST_TRIALS_A_SKILL, TRIALS_A_TASK * count) for count in tasks_of_each_skill)


def edited_tasks(edit: Edit, skills: TasksBySkill, tasks: Collection[str]) -> list[Sequence[str]]:
    """Group the tasks of the edited skills by skill. A run with no rows has one group."""
    if not skills:
        return [sorted(tasks)]
    return [own for name, own in skills.items() if name not in edit.unedited]


def _default_pairs(groups: Sequence[Sequence[str]]) -> int:
    """Return the pairs that a check's default budget leaves after its first round."""
    return default_budget(map(len, groups)) // 2 - sum(map(len, groups))


def most_pairs(edit: Edit, groups: Sequence[Sequence[str]], repeats: int) -> int:
    """Return how many pairs may be chosen. A run gets a check's for every three of its repeats."""
    if edit.budget:
        return max(0, edit.budget // 2 - sum(map(len, groups)))
    return _default_pairs(groups) * ceil(repeats / DEFAULT_REPEATS)


def most_pairs_by_task(pairs: int, groups: Sequence[Sequence[str]]) -> dict[str, int]:
    """Return how many of the chosen pairs each task may get. A larger budget allows more."""
    growth = max(1, pairs / max(_default_pairs(groups), 1))
    least, most = PAIRS_OF_ONE_TASK
    return {
        task: ceil(growth * min(max(2 * len(group), least), most))
        for group in groups
        for task in group
    }


def rounds_of(results: Iterable[TrialResult], edit: Edit) -> int:
    planned = Counter(t.task for t in results if t.arm == edit.against and t.stake is None)
    return max(planned.values(), default=1)


def _pairs(trials: Iterable[TrialResult], old_arm: str) -> dict[tuple[int, str], Pair]:
    """Pair the trials up, in the order of their repeats."""
    scores: defaultdict[tuple[int, str], dict[str, float | None]] = defaultdict(dict)
    for trial in trials:
        scores[trial.repeat, trial.task][trial.arm] = trial.score
    return {key: (own.get(old_arm), own.get(TREATMENT)) for key, own in sorted(scores.items())}


class TaskSearch:
    """The state of a run's search, from its trials. `hints` are weights, 1 by default."""

    def __init__(
        self,
        results: Sequence[TrialResult],
        edit: Edit,
        skills: TasksBySkill,
        hints: Mapping[str, float] = {},
    ) -> None:
        self._is_a_check = edit.budget is not None
        self._groups = edited_tasks(edit, skills, {trial.task for trial in results})
        self._budget = most_pairs(edit, self._groups, rounds_of(results, edit))
        self._tasks = sorted(task for group in self._groups for task in group)
        self._places = {task: place for place, task in enumerate(self._tasks)}
        by_task = most_pairs_by_task(self._budget, self._groups)
        self._most_a_task = np.array([by_task[task] for task in self._tasks], dtype=float)
        self._search = Search([hints.get(task, 1.0) for task in self._tasks], self._most_a_task)
        self._scores: dict[str, list[tuple[float, float]]] = {task: [] for task in self._tasks}
        self._has_lost_pairs = False
        self._used = 0

        own = [trial for trial in results if trial.task in self._places]
        for (_, task), pair in _pairs((t for t in own if t.stake is None), edit.against).items():
            self._observe(task, pair)
        self._given_up = {task for task, scores in self._scores.items() if not scores}
        for task in self._given_up:
            self._search.give_up_on(self._places[task])
        stakes = {(t.repeat, t.task): t.stake for t in own if t.stake is not None}
        for key, pair in _pairs((t for t in own if t.stake is not None), edit.against).items():
            self.settle(Bet(*key, stakes[key]), pair)

    def _observe(self, task: str, pair: Pair) -> None:
        old, new = pair
        if old is not None and new is not None:
            self._scores[task].append((old, new))
            self._search.observe(self._places[task], old - new)

    def settle(self, bet: Bet, pair: Pair) -> None:
        """Take a chosen pair, in the order of the bets. A lost trial counts against a break."""
        old, new = pair
        place = self._places[bet.task]
        self._used += 1
        self._observe(bet.task, pair)
        least = (0 if old is None else old) - (1 if new is None else new)
        self._search.settle(place, least, bet.stake)
        if None in pair:
            self._has_lost_pairs = True
            self._given_up.add(bet.task)
            self._search.give_up_on(place)

    @property
    def pairs_left(self) -> int:
        return max(0, self._budget - self._used)

    def next_pairs(self, most: int, *, gated: bool = False) -> list[tuple[str, float]]:
        """Return the task and the stake of each pair of the next batch. None ends the search."""
        most = min(most, self.pairs_left)
        search = self._search
        if search.is_shown or not most:
            return []
        if gated and (tasks := self._at_the_floor(most)):
            return [(task, 0.0) for task in tasks]
        if not search.could_show_in(self.pairs_left):
            return []
        chosen = search.choose(most, only_suspects=not self._is_a_check)
        return [(self._tasks[place], stake) for place, stake in chosen]

    def _at_the_floor(self, most: int) -> list[str]:
        """Choose tasks of the skills that no trial has passed yet, as a gate cannot pass those."""
        found: list[str] = []
        for group in self._groups:
            pairs = (pair for task in group for pair in self._scores[task])
            if all(max(pair) < FLOOR for pair in pairs):
                missing = BLOCKS_AT_THE_FLOOR - sum(len(self._scores[task]) for task in group)
                tasks = [task for task in group if task not in self._given_up]
                tasks.sort(key=lambda task: len(self._scores[task]))
                found += islice(cycle(tasks), max(0, min(missing, most - len(found))))
        return found

    @property
    def is_open(self) -> bool:
        """Whether more trials are due. A lost pair ended its task's search, so it is due again."""
        return not self._search.is_shown and (self._has_lost_pairs or bool(self.next_pairs(1)))

    def _followed(self, place: int) -> FollowedTask:
        task = self._tasks[place]
        old, new = zip(*self._scores[task], strict=True)
        return FollowedTask(
            id=task, pairs=len(old), old_pct=points(mean(old)), new_pct=points(mean(new))
        )

    def result(self) -> SearchResult:
        search = self._search
        suspects = search.suspects()
        broken = []
        if search.is_shown:
            winner = int(search.log_winnings.argmax())
            likely = (one for one in suspects if search.chance_broken(one) >= LIKELY_BROKEN)
            broken = list(dict.fromkeys((winner, *likely)))
        undecided = [] if broken else search.suspects(STRONG_EVIDENCE)
        return SearchResult(
            trials=2 * self._used,
            wealth=rounded(exp(search.log_wealth)),
            is_open=self.is_open,
            broken=tuple(map(self._followed, broken)),
            suspects=tuple(self._followed(one) for one in suspects if one not in broken),
            undecided=tuple(self._tasks[place] for place in undecided),
            tasks_passed=sum(any(old >= FLOOR for old, _ in own) for own in self._scores.values()),
        )

    def would_catch(self) -> Iterator[Catch]:
        """Yield how often a check with this budget, on tasks as noisy as these, finds a break."""
        noise = self._search.noise()
        limits = self._budget, self._most_a_task
        for old, new in FALLS:
            chance = chance_of_catching(noise, old / 100, new / 100, *limits)
            yield Catch(old_pct=old, new_pct=new, chance_pct=round(100 * chance))
