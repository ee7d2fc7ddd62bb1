"""--stop-early: follow the trials as they end, and say which are still needed."""

from collections import defaultdict
from collections.abc import Iterable

from upliftbench.analysis.sequential import Monitor, plan_order
from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.protocol import PLACEBO, TREATMENT
from upliftbench.spec.results import TrialResult


class Stopper:
    """Without --stop-early it never decides."""

    def __init__(self, plan: Plan, stored: Iterable[TrialResult]) -> None:
        experiment, terms = plan.experiment, plan.terms
        repeats = terms.repeats if terms.stop_early else 0
        order = plan_order(experiment.id, experiment.tasks, repeats)
        self._places = {block: place for place, block in enumerate(order)}
        self._monitor = Monitor(order)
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
        return not self.decided or self._places[trial.task, trial.repeat] < len(self._monitor.read)
