"""--stop-early: follow the trials as they end, and say which are still needed."""

from collections import defaultdict
from collections.abc import Sequence

from upliftbench.analysis.sequential import Monitor, plan_order, replay
from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.protocol import PLACEBO, TREATMENT
from upliftbench.spec.results import TrialResult


class Stopper:
    """Without --stop-early it never decides."""

    def __init__(self, plan: Plan, stored: Sequence[TrialResult]) -> None:
        experiment, terms = plan.experiment, plan.terms
        repeats = terms.repeats if terms.stop_early else 0
        order = plan_order(experiment.id, experiment.tasks, repeats)
        self._places = {block: place for place, block in enumerate(order)}
        self._monitor = Monitor(order)
        # What was decided with the lost trials at their worst stays decided, however they end.
        self._at_worst = replay(stored, order)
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
        if trial.arm in (PLACEBO, TREATMENT) and {PLACEBO, TREATMENT} <= scores.keys():
            treated, control = scores[TREATMENT], scores[PLACEBO]
            self._monitor.feed(
                *block, None if treated is None or control is None else treated - control
            )

    def is_needed(self, trial: Trial) -> bool:
        """Once it is decided, only the blocks that decided it are finished, in every arm."""
        decided = next((m for m in (self._monitor, self._at_worst) if m.decided), None)
        return decided is None or self._places[trial.task, trial.repeat] < len(decided.read)
