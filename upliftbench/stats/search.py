"""Find the task that an edit broke, with one bet that spans all the tasks.

A pair is one trial of the old version and one of the new, and its loss is the old score minus the
new. Before a pair runs, a share of the wealth is staked on a loss of more than MARGIN. If no task
loses that much on average, Ville's inequality lets the wealth reach 40 in at most 1 search of 40,
however the tasks and stakes were chosen from earlier pairs (Waudby-Smith and Ramdas, 2024).

So the model of tasks below only chooses. Where it is wrong, the search misses more, and raises
no more false alarms.
"""

from bisect import bisect
from collections.abc import Sequence
from math import ceil, inf, log, log1p

import numpy as np

from upliftbench.stats.betting import STAKES, log_payoffs, wealth
from upliftbench.stats.bootstrap import Floats

MARGIN = 0.15
WEALTH_THAT_SHOWS = 40
PAIRS_ON_ONE_TASK = 4
# A task is a suspect if its pairs are this many times likelier with a break than without.
SUSPECT_EVIDENCE = 3
STRONG_EVIDENCE = 100
# A task that is less likely than this to be broken gets one pair of a batch, and not all of them.
_WORTH_A_BATCH = 0.15
_MOST_PRIOR_ODDS = 0.3

# The model reads a loss as the nearest of these.
_LOSSES = np.array([-1, -0.4, 0, 0.4, 1])
_BETWEEN_LOSSES = (-0.7, -0.2, 0.2, 0.7)
# A kind of task has a share of its group, and then a chance of each of those losses.
_UNCHANGED = (
    (0.55, 0.005, 0.005, 0.98, 0.005, 0.005),  # always passes, or never does
    (0.20, 0.09, 0.005, 0.81, 0.005, 0.09),  # passes 90% of trials
    (0.15, 0.23, 0.005, 0.53, 0.005, 0.23),  # is close to a coin flip
    (0.08, 0.03, 0.17, 0.60, 0.17, 0.03),  # has graded scores
)
_FRAGILE = ((0.02, 0.10, 0.005, 0.49, 0.005, 0.40),)  # falls from 80% to 50%, as a rewording may do
_BROKEN = (
    (0.35, 0.002, 0.003, 0.015, 0.01, 0.97),  # falls from 100% to 0%
    (0.30, 0.01, 0.005, 0.175, 0.01, 0.80),  # from 90% to 10%
    (0.20, 0.045, 0.005, 0.35, 0.01, 0.59),  # from 85% to 30%
    (0.15, 0.003, 0.017, 0.15, 0.65, 0.18),  # loses a part of its graded score
)
_KINDS = np.array([*_UNCHANGED, *_FRAGILE, *_BROKEN])
_CHANCES = _KINDS[:, 1:]
_LOG_SHARES = np.log(_KINDS[:, 0])
_LOG_CHANCES = np.log(_CHANCES)
_FIRST_BROKEN = len(_UNCHANGED) + len(_FRAGILE)


def _log_payoff(loss: float, stake: float, margin: float) -> float:
    return log1p(stake * (loss - margin) / (1 + margin))


def _as_shares(log_weights: Floats) -> Floats:
    shares: Floats = np.exp(log_weights - np.logaddexp.reduce(log_weights))
    return shares


class Search:
    """One search, on tasks that are numbered from 0.

    `hints` has a weight for each task, which says how likely it is to be the broken one. A
    task gets no more batches once it has had `most_a_task` pairs.
    """

    def __init__(
        self, hints: Sequence[float], most_a_task: Floats | float = inf, margin: float = MARGIN
    ) -> None:
        self._margin = margin
        self._log_payoffs = log_payoffs(_LOSSES, margin)
        weights = np.array(hints, dtype=float)
        self._log_prior = np.log(np.minimum(weights / weights.sum(), _MOST_PRIOR_ODDS))
        self._log_weights = np.tile(_LOG_SHARES, (len(hints), 1))
        self._log_evidence = np.zeros(len(hints))
        self._pairs_left = np.full(len(hints), most_a_task, dtype=float)
        self.log_winnings = np.zeros(len(hints))
        """What the stakes on each task have won."""
        self.log_wealth = 0.0
        self._most_log_wealth = 0.0
        self.wealth_that_shows: float = WEALTH_THAT_SHOWS
        """It may be lowered as the search goes on, as Holm's step-down does."""

    @property
    def is_shown(self) -> bool:
        """Whether some task is shown to be broken. Later pairs never take that back."""
        return self._most_log_wealth >= log(self.wealth_that_shows)

    def suspect(self, task: int, odds: float) -> None:
        """Give a task odds of its own in place of its hint."""
        self._log_prior[task] = log(odds)

    def observe(self, task: int, loss: float) -> None:
        """Learn from a pair, for the choices to come."""
        weights = self._log_weights[task]
        weights += _LOG_CHANCES[:, bisect(_BETWEEN_LOSSES, loss)]
        broken = np.logaddexp.reduce(weights[_FIRST_BROKEN:])
        self._log_evidence[task] = broken - np.logaddexp.reduce(weights[:_FIRST_BROKEN])

    def settle(self, task: int, loss: float, stake: float) -> None:
        """Pay out a stake. Pairs must come in the order in which their stakes were fixed."""
        if self.is_shown:
            return
        payoff = _log_payoff(loss, stake, self._margin)
        self._pairs_left[task] -= 1
        self.log_winnings[task] += payoff
        self.log_wealth += payoff
        self._most_log_wealth = max(self._most_log_wealth, self.log_wealth)

    def give_up_on(self, task: int) -> None:
        self._pairs_left[task] = 0

    def evidence(self, task: int) -> float:
        """Return how many times likelier a task's pairs are with a break than without."""
        return float(np.exp(min(self._log_evidence[task], 700)))

    def chance_broken(self, task: int) -> float:
        log_odds = self._log_prior[task] + self._log_evidence[task]
        return float(np.exp(-np.logaddexp(0, -log_odds)))

    def suspects(self, evidence: float = SUSPECT_EVIDENCE) -> list[int]:
        """List the tasks whose own pairs point to a break, the likeliest first."""
        found = np.flatnonzero(self._log_evidence >= log(evidence))
        return sorted(found.tolist(), key=lambda task: -self._log_evidence[task])

    def could_show_in(self, pairs: int) -> bool:
        most = self.log_wealth + pairs * _log_payoff(1, STAKES[-1], self._margin)
        return most >= log(self.wealth_that_shows)

    def choose(self, pairs: int, *, only_suspects: bool = False) -> list[tuple[int, float]]:
        """Return the task and the stake of each pair of the next batch."""
        allowed = self._pairs_left > 0
        if only_suspects:
            allowed = allowed & (self._log_evidence >= log(SUSPECT_EVIDENCE))
        tasks = np.flatnonzero(allowed)
        log_odds = (self._log_prior + self._log_evidence)[tasks]
        batch: list[tuple[int, float]] = []
        for task in tasks[np.argsort(-log_odds, kind="stable")[:pairs]].tolist():
            count = PAIRS_ON_ONE_TASK if self.chance_broken(task) >= _WORTH_A_BATCH else 1
            batch += [(task, self.stake(task))] * count
            if len(batch) >= pairs:
                break
        return batch[:pairs]

    def stake(self, task: int) -> float:
        """Return the stake that makes the wealth grow fastest (Kelly, 1956), or 0 if none does."""
        weights = self._log_weights[task].copy()
        weights[_FIRST_BROKEN:] += self._log_prior[task]
        growth = _as_shares(weights) @ _CHANCES @ self._log_payoffs
        return float(STAKES[growth.argmax()]) if growth.max() > 0 else 0.0

    def noise(self) -> Floats:
        """Return, by task, the chance of each loss in a pair if the edit had changed nothing."""
        unchanged = self._log_weights[:, : len(_UNCHANGED)]
        shares = np.array([_as_shares(weights) for weights in unchanged])
        chances: Floats = shares @ _CHANCES[: len(_UNCHANGED)]
        return chances


def _is_caught(
    chances: Floats, pairs: int, most_a_task: Floats | float, rng: np.random.Generator
) -> bool:
    """Simulate a first round and a search, on tasks that have these chances of each loss."""
    bounds = chances.cumsum(axis=1)[:, :-1].tolist()
    losses = _LOSSES.tolist()
    search = Search([1.0] * len(bounds), most_a_task)
    for task, own in enumerate(bounds):
        search.observe(task, losses[bisect(own, rng.random())])
    while pairs and not search.is_shown and search.could_show_in(pairs):
        if not (batch := search.choose(min(pairs, PAIRS_ON_ONE_TASK))):
            break
        for task, stake in batch:
            loss = losses[bisect(bounds[task], rng.random())]
            search.observe(task, loss)
            search.settle(task, loss, stake)
            pairs -= 1
    return search.is_shown


def chance_of_catching(
    noise: Floats, old: float, new: float, pairs: int, most_a_task: Floats | float = inf
) -> float:
    """Return how often a search of so many pairs finds one task that falls from `old` to `new`.

    The other tasks are as noisy as `noise` says. A long search is simulated fewer times.
    """
    rng = np.random.default_rng(0)
    runs = min(100, max(20, ceil(10_000 / pairs)))
    gain, loss = new * (1 - old), old * (1 - new)
    caught = 0
    for _ in range(runs):
        chances = noise.copy()
        chances[rng.integers(len(noise))] = (gain, 0, 1 - gain - loss, 0, loss)
        caught += _is_caught(chances, pairs, most_a_task, rng)
    return caught / runs


def is_shown_among(tasks: int, losses: Sequence[float]) -> bool:
    """Whether one task's finished pairs show a break, where no fresh pair can be run.

    It was picked from so many `tasks` by these same pairs, so it needs that much more wealth.
    """
    won = log_payoffs(np.array(losses), MARGIN).sum(axis=0)
    return bool(wealth(won) >= WEALTH_THAT_SHOWS * tasks)


def fewest_pairs(tasks: int) -> int:
    """Return the pairs that it takes, after the first round, to show the plainest break."""
    search = Search([1.0] * tasks)
    search.observe(0, 1)
    pairs = 0
    while not search.is_shown:
        stake = search.stake(0)
        for _ in range(PAIRS_ON_ONE_TASK):
            if not search.is_shown:
                search.observe(0, 1)
                search.settle(0, 1, stake)
                pairs += 1
    return pairs
