"""--stop-early: follow the blocks in plan order, say which are still needed, and make the card."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np

from upliftbench.analysis.pairing import interval_points, scores_of
from upliftbench.analysis.verdict import interval_verdict
from upliftbench.spec.experiment import Plan, Trial, round_order
from upliftbench.spec.protocol import NO_EFFECT_BAND, PLACEBO, TREATMENT, Verdict
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import Edit, Flag, SequenceSummary, Tier1
from upliftbench.stats.betting import STAKES, log_payoffs, rejects, sequence_interval
from upliftbench.stats.classical import family_level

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
    With an `edit`, it follows that and not the uplift, and decides once it is safe or worse.
    """

    def __init__(self, order: Order, edit: Edit | None = None) -> None:
        self._order, self._edit = order, edit
        self._bets = ((1, -edit.margin_pp / 100), (-1, 0.0)) if edit else BETS
        self._waiting: dict[tuple[str, int], float | None] = {}
        self._log_wealth = np.zeros((len(self._bets), STAKES.size))
        self.read: list[float | None] = []
        self.verdict: Verdict = "inconclusive"
        self.decided = False

    def feed(self, task: str, repeat: int, difference: float | None) -> None:
        """Treatment minus the other arm, or None when either trial is lost. A decision is final."""
        self._waiting[task, repeat] = difference
        while not self.decided and len(self.read) < len(self._order):
            if (block := self._order[len(self.read)]) not in self._waiting:
                return
            self._bet(self._waiting.pop(block))

    def _bet(self, difference: float | None) -> None:
        self.read.append(difference)
        for wealth, (sign, above) in zip(self._log_wealth, self._bets, strict=True):
            wealth += log_payoffs(np.array(-1 if difference is None else sign * difference), above)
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
    """Treatment minus `control` in each block that has both trials; None when either is lost."""
    trials = list(results)
    treated, other = ([t for t in trials if t.arm == arm] for arm in (TREATMENT, control))
    first, second = scores_of(treated), scores_of(other)
    differences: dict[tuple[str, int], float | None] = {}
    for task, repeat in {(t.task, t.repeat) for t in treated} & {(t.task, t.repeat) for t in other}:
        one, two = first.get(task, {}).get(repeat), second.get(task, {}).get(repeat)
        differences[task, repeat] = None if one is None or two is None else one - two
    return differences


def replay(results: Iterable[TrialResult], order: Order, edit: Edit | None = None) -> Monitor:
    """A monitor that has been fed these trials, and can be fed more."""
    monitor = Monitor(order, edit)
    differences = block_differences(results, edit.against if edit else PLACEBO)
    for (task, repeat), difference in differences.items():
        monitor.feed(task, repeat, difference)
    return monitor


def with_sequence(
    run: Tier1,
    results: Sequence[TrialResult],
    order: Order,
    overriding: Verdict | None,
    edit: Edit | None = None,
) -> Tier1:
    """The sequence judges these tasks even if it never stopped: two tests would err more often."""
    monitor = replay(results, order)
    stopper = replay(results, order, edit) if edit else monitor
    verdict = monitor.verdict
    if verdict == "helps" and run.raw_gain_pp is not None and run.raw_gain_pp <= 0:
        verdict = "placebo-harm"
    flags = set(run.flags)
    update: dict[str, object] = {
        "ci95_these_tasks": interval_points(sequence_interval(monitor.read)),
        "verdict_these_tasks": overriding or verdict,
        "sequence": SequenceSummary(
            tasks=tuple(sorted({task for task, _ in order})),
            repeats=max(repeat for _, repeat in order),
            blocks=len(monitor.read),
        ),
    }
    if run.uplift_pp is None:
        del update["ci95_these_tasks"]
    if monitor.decided:
        flags.discard("lost-could-overturn")  # the bets took every lost block at its worst
    if stopper.decided and "partial" in flags:
        flags ^= {"partial", "stopped-early"}
        update |= _without_fixed_sample_claims(run, results, order[: len(stopper.read)])
        update["verdict"] = overriding or "inconclusive"
    update["flags"] = tuple(flag for flag in get_args(Flag) if flag in flags)
    return run.model_copy(update=update)


def _without_fixed_sample_claims(
    run: Tier1, results: Sequence[TrialResult], read: Order
) -> dict[str, object]:
    variants = {}
    for name, variant in run.variants.items():
        blocks = block_differences(results, name)
        bounds = sequence_interval([blocks.get(b) for b in read], family_level(variant.comparisons))
        update: dict[str, object] = {"ci95": None, "ci95_these_tasks": interval_points(bounds)}
        if variant.verdict != "invalid":
            update |= {"verdict": "inconclusive", "verdict_these_tasks": interval_verdict(bounds)}
        variants[name] = variant.model_copy(update=update)
    return {
        **dict.fromkeys(("ci95", "ci95_percentile", "raw_gain_ci95", "raw_gain_ci95_these_tasks")),
        "variants": variants,
        "domains": {name: d.model_copy(update={"ci95": None}) for name, d in run.domains.items()},
    }


class Stopper:
    """Without --stop-early it never decides."""

    def __init__(self, plan: Plan, stored: Sequence[TrialResult]) -> None:
        experiment, config = plan.experiment, plan.config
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
        if (block := (trial.task, trial.repeat)) not in self._places:
            return
        scores = self._scores[block]
        scores[trial.arm] = score
        if trial.arm in (both := {self._control, TREATMENT}) and both <= scores.keys():
            treated, control = scores[TREATMENT], scores[self._control]
            self._monitor.feed(
                *block, None if treated is None or control is None else treated - control
            )

    def is_needed(self, trial: Trial) -> bool:
        """Once it is decided, only the blocks that decided it are finished, in every arm."""
        decided = next((m for m in (self._monitor, self._at_worst) if m.decided), None)
        return decided is None or self._places[trial.task, trial.repeat] < len(decided.read)
