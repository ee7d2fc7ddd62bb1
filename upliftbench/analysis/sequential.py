"""Early stopping: follow the blocks in plan order until the uplift on these tasks is decided."""

from collections.abc import Iterable, Sequence

import numpy as np

from upliftbench.analysis.pairing import scores_of
from upliftbench.spec.order import round_order
from upliftbench.spec.protocol import NO_EFFECT_BAND, PLACEBO, TREATMENT, Verdict
from upliftbench.spec.results import TrialResult
from upliftbench.spec.tier1 import Tier1
from upliftbench.stats.betting import STAKES, is_rich, log_payoffs

Order = Sequence[tuple[str, int]]
"""The task and repeat of each planned block."""

# A gain, a loss, no loss past the band, and no gain past it: each a sign, and a mean to beat.
BETS = ((1, 0.0), (-1, 0.0), (1, -NO_EFFECT_BAND), (-1, -NO_EFFECT_BAND))


def plan_order(experiment: str, tasks: Iterable[str], repeats: int) -> list[tuple[str, int]]:
    listed = list(tasks)
    return [(t, r) for r in range(1, repeats + 1) for t in round_order(experiment, r, listed)]


def replay_order(run: Tier1) -> Order | None:
    """The `stop_early_order` that gives this card again from its trials."""
    if not run.sequence or not run.experiment:
        return None
    return plan_order(run.experiment, run.sequence.tasks, run.sequence.repeats)


class Monitor:
    """Blocks may be fed in any order. Each is read only after all that were planned before it.

    Quick tasks finish first, and are no fair sample of the set.
    """

    def __init__(self, order: Order) -> None:
        self._order = order
        self._waiting: dict[tuple[str, int], float | None] = {}
        self._log_wealth = np.zeros((len(BETS), STAKES.size))
        self.read: list[float | None] = []
        self.verdict: Verdict = "inconclusive"

    @property
    def decided(self) -> bool:
        return self.verdict != "inconclusive"

    def feed(self, task: str, repeat: int, difference: float | None) -> None:
        """Treatment minus placebo, or None when either trial is lost. A decision is final."""
        self._waiting[task, repeat] = difference
        while not self.decided and len(self.read) < len(self._order):
            if (block := self._order[len(self.read)]) not in self._waiting:
                return
            self._bet(self._waiting.pop(block))

    def _bet(self, difference: float | None) -> None:
        self.read.append(difference)
        for wealth, (sign, above) in zip(self._log_wealth, BETS, strict=True):
            wealth += log_payoffs(np.array(-1 if difference is None else sign * difference), above)
        gain, loss, no_loss, no_gain = is_rich(self._log_wealth)
        if gain or loss:
            self.verdict = "helps" if gain else "hurts"
        elif no_loss and no_gain:
            self.verdict = "no-effect"


def block_differences(
    results: Iterable[TrialResult], control: str = PLACEBO
) -> dict[tuple[str, int], float | None]:
    """Treatment minus `control` in each block that has both trials; None when either is lost."""
    trials = list(results)
    treated, other = ([t for t in trials if t.arm == arm] for arm in (TREATMENT, control))
    first, second = scores_of(treated), scores_of(other)
    differences: dict[tuple[str, int], float | None] = {}
    for task, repeat in {(t.task, t.repeat) for t in treated} & {(t.task, t.repeat) for t in other}:
        one, two = first.get(task, {}).get(repeat), second.get(task, {}).get(repeat)
        differences[task, repeat] = None if one is None or two is None else one - two
    return differences


def replay(results: Iterable[TrialResult], order: Order) -> Monitor:
    """A monitor that has been fed these trials, and can be fed more."""
    monitor = Monitor(order)
    for (task, repeat), difference in block_differences(results).items():
        monitor.feed(task, repeat, difference)
    return monitor
