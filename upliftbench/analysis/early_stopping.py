"""--stop-early: follow the blocks in plan order, and say which are still needed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from upliftbench.analysis.pairing import scores_of
from upliftbench.analysis.verdict import Sequential
from upliftbench.spec.experiment import Plan, Trial, round_order
from upliftbench.spec.protocol import NO_EFFECT_BAND, PLACEBO, TREATMENT, Verdict
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import Edit, SequenceSummary
from upliftbench.stats import Interval
from upliftbench.stats.betting import STAKES, log_payoffs, rejects, sequence_interval

Order = Sequence[tuple[str, int]]
"""The task and repeat of each planned block."""

# The bets are on a gain, a loss, no loss past the band, and no gain past it. Each is the sign that
# it gives a difference, and the mean that it must beat.
BETS = ((1, 0.0), (-1, 0.0), (1, -NO_EFFECT_BAND), (-1, -NO_EFFECT_BAND))


def plan_order(experiment: str, tasks: Iterable[str], repeats: int) -> list[tuple[str, int]]:
    listed = list(tasks)
    return [
        (task, repeat)
        for repeat in range(1, repeats + 1)
        for task in round_order(experiment, repeat, listed)
    ]


class Monitor:
    """Bets on each block's result until one bet has won enough for a verdict.

    Blocks may be fed in any order. Each is read only after all that were planned before it,
    because quick tasks finish first, and are no fair sample of the set.
    With an `edit`, it follows that and not the uplift, and decides once it is safe or worse.
    """

    def __init__(self, order: Order, edit: Edit | None = None) -> None:
        self._order = order
        self._edit = edit
        self._bets = ((1, -edit.margin_pp / 100), (-1, 0.0)) if edit else BETS
        self._waiting: dict[tuple[str, int], float | None] = {}
        self._log_wealth = np.zeros((len(self._bets), STAKES.size))
        self.read: list[float | None] = []
        self.verdict: Verdict = "inconclusive"
        self.decided = False

    def feed(self, task: str, repeat: int, difference: float | None) -> None:
        """Take one block's result. A decision, once made, is final.

        `difference` is treatment minus the other arm, or None when either trial is lost.
        """
        self._waiting[task, repeat] = difference
        while not self.decided and len(self.read) < len(self._order):
            block = self._order[len(self.read)]
            if block not in self._waiting:
                return
            self._bet(self._waiting.pop(block))

    def _bet(self, difference: float | None) -> None:
        self.read.append(difference)
        for wealth, (sign, above) in zip(self._log_wealth, self._bets, strict=True):
            outcome = -1 if difference is None else sign * difference  # a lost block loses each bet
            wealth += log_payoffs(np.array(outcome), above)
        if self._edit:
            self.decided = bool(rejects(self._log_wealth).any())
            return
        gain, loss, no_loss, no_gain = rejects(self._log_wealth)
        if gain or loss:
            self.verdict = "helps" if gain else "hurts"
        elif no_loss and no_gain:
            self.verdict = "no-effect"
        self.decided = self.verdict != "inconclusive"


def block_differences(
    results: Iterable[TrialResult], control: str = PLACEBO
) -> dict[tuple[str, int], float | None]:
    """Return treatment minus `control` in each block that has both; None if either is lost."""
    trials = list(results)
    treated = [trial for trial in trials if trial.arm == TREATMENT]
    other = [trial for trial in trials if trial.arm == control]
    first, second = scores_of(treated), scores_of(other)
    differences: dict[tuple[str, int], float | None] = {}
    for task, repeat in {(t.task, t.repeat) for t in treated} & {(t.task, t.repeat) for t in other}:
        one, two = first.get(task, {}).get(repeat), second.get(task, {}).get(repeat)
        differences[task, repeat] = None if one is None or two is None else one - two
    return differences


def replay(results: Iterable[TrialResult], order: Order, edit: Edit | None = None) -> Monitor:
    """Return a monitor that has been fed these trials, and can be fed more."""
    monitor = Monitor(order, edit)
    differences = block_differences(results, edit.against if edit else PLACEBO)
    for (task, repeat), difference in differences.items():
        monitor.feed(task, repeat, difference)
    return monitor


@dataclass(frozen=True)
class Replayed:
    """A run with --stop-early, read again from its trials."""

    found: Sequential
    interval: Interval
    summary: SequenceSummary
    blocks_until_the_stop: Order | None
    """The blocks that were read before it stopped, or None if it did not stop early."""


def replayed(
    results: Sequence[TrialResult], order: Order, edit: Edit | None, has_blocks_left: bool
) -> Replayed:
    uplift = replay(results, order)
    followed = replay(results, order, edit) if edit else uplift
    stopped_early = followed.decided and has_blocks_left
    return Replayed(
        Sequential(uplift.verdict, uplift.decided, stopped_early),
        sequence_interval(uplift.read),
        SequenceSummary(
            tasks=tuple(sorted({task for task, _ in order})),
            repeats=max(repeat for _, repeat in order),
            blocks=len(uplift.read),
        ),
        order[: len(followed.read)] if stopped_early else None,
    )


class Stopper:
    """Says which trials a run still needs. Without --stop-early, it needs them all."""

    def __init__(self, plan: Plan, stored: Sequence[TrialResult]) -> None:
        experiment = plan.experiment
        config = plan.config
        repeats = config.repeats if config.stop_early else 0
        order = plan_order(experiment.id, experiment.tasks, repeats)
        self._places = {block: place for place, block in enumerate(order)}
        self._monitor = Monitor(order, config.edit)
        self._control = config.edit.against if config.edit else PLACEBO
        # What was decided with the lost trials at their worst stays decided, however they end.
        self._at_worst = replay(stored, order, config.edit)
        self._scores: defaultdict[tuple[str, int], dict[str, float | None]] = defaultdict(dict)
        for result in stored:
            # A lost trial is about to be tried again, and the card will read that try.
            if result.status != "lost":
                self.add(Trial(result.task, result.arm, result.repeat), result.score)

    @property
    def decided(self) -> bool:
        return self._monitor.decided

    def add(self, trial: Trial, score: float | None) -> None:
        block = (trial.task, trial.repeat)
        if block not in self._places:
            return
        scores = self._scores[block]
        scores[trial.arm] = score
        compared = {self._control, TREATMENT}
        if trial.arm in compared and compared <= scores.keys():
            treated, control = scores[TREATMENT], scores[self._control]
            difference = None if treated is None or control is None else treated - control
            self._monitor.feed(trial.task, trial.repeat, difference)

    def is_needed(self, trial: Trial) -> bool:
        """Whether to run a trial. After a decision, only the blocks behind it are finished."""
        for monitor in (self._monitor, self._at_worst):
            if monitor.decided and not trial.is_chosen:
                return self._places[trial.task, trial.repeat] < len(monitor.read)
        return True
