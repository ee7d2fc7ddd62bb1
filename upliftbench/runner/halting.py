"""Decide when a run's failures are the fault of its settings or its provider, so that it halts.

One task that fails stops nothing. A run halts only for a fault that seems to hit everything.
"""

from collections.abc import Collection

from upliftbench.models.caps import MORE_ROOM
from upliftbench.models.faults import Halt
from upliftbench.spec.errors import InputError, TaskError
from upliftbench.spec.experiment import Experiment, Trial
from upliftbench.spec.protocol import BASELINE, role_of
from upliftbench.spec.transcript import Transcript

LOST_IN_A_ROW = 9
# A fault is everywhere once it has hit this many tasks in a row, or fewer that had worked before.
TASKS_LOST = 20
WORKING_TASKS_LOST = 5
TASKS_REFUSED = 5
UNANSWERED_TO_HALT = 3
OPENING_TRIALS = 12
_MORE_CONTEXT = "shorten the skill, lower --effort, or use a --model with a longer context"


class HaltPolicy:
    """Watches how each trial ends. The methods that may halt the run return the reason."""

    def __init__(self, experiment: Experiment, scored: Collection[tuple[str, str]]) -> None:
        """`scored` has each task and arm that already has a score."""
        self._experiment = experiment
        self._scored = set(scored)
        self._lost_in_a_row: list[Trial] = []
        self._refused: dict[Trial, TaskError] = {}
        self._answered = 0
        self._unanswered: list[Trial] = []

    @property
    def only_refusal(self) -> TaskError | None:
        """The first prompt that was refused, as long as no trial has been scored."""
        return None if self._scored else next(iter(self._refused.values()), None)

    @property
    def is_in_doubt(self) -> bool:
        """Whether the settings may be wrong, so that trials should run one at a time."""
        return bool(self.only_refusal or (self._unanswered and not self._answered))

    @property
    def failing_tasks(self) -> set[str] | None:
        """The tasks that have just failed, or None unless everything seems to be failing."""
        if len(self._lost_in_a_row) >= LOST_IN_A_ROW or self.only_refusal:
            return {trial.task for trial in self._lost_in_a_row}
        return None

    def note_refusal(self, trial: Trial, error: TaskError) -> None:
        self._refused[trial] = error

    def note_score(self, trial: Trial) -> None:
        self._scored.add((trial.task, trial.arm))
        self._lost_in_a_row.clear()

    def after_attempt(self, trial: Trial, transcript: Transcript, total: int) -> InputError | None:
        """Halt if most of the first trials hit a cap before any answer, in every arm."""
        if not (transcript.cap and transcript.capped_before_answering):
            if transcript.ending != "fault":
                self._answered += 1
            return None
        self._unanswered.append(trial)
        count = len(self._unanswered)
        experiment = self._experiment
        are_most = self._answered < min(count, OPENING_TRIALS)
        in_every_arm = {one.arm for one in self._unanswered} >= experiment.arms.keys() - {BASELINE}
        # One hard task says nothing of the settings.
        on_two_tasks = len({one.task for one in self._unanswered}) >= min(2, len(experiment.tasks))
        are_enough = count >= min(UNANSWERED_TO_HALT, total)
        if not (are_most and in_every_arm and on_two_tasks and are_enough):
            return None
        fix = _MORE_CONTEXT if transcript.cap.kind == "context" else MORE_ROOM
        return InputError(
            f"{count} of the first {count + self._answered} trials hit {transcript.cap} before "
            f"any answer, so the run would measure the cap and not the skill; {fix}"
        )

    def after_loss(self, trial: Trial, fault: str, more_to_run: bool) -> Halt | InputError | None:
        self._lost_in_a_row.append(trial)
        if self._is_refused_everywhere(trial):
            return self._refused[trial]
        if more_to_run and self._is_lost_everywhere():
            count = len(self._lost_in_a_row)
            return Halt(f"{count} trials in a row were lost, the last to {fault}")
        return None

    def _is_refused_everywhere(self, trial: Trial) -> bool:
        # A variant's contrast is its own, so one that fails stops nothing.
        if trial not in self._refused or role_of(trial.arm) == "variant":
            return False
        # A prompt that is too long is refused only in the arms that hold the skill.
        arms = {trial.arm} if self._scored else set(self._experiment.arms)
        if any(arm in arms for _, arm in self._scored):
            return False
        tasks = {one.task for one in self._refused if one.arm in arms}
        return len(tasks) >= min(TASKS_REFUSED, len(self._experiment.tasks))

    def _is_lost_everywhere(self) -> bool:
        lost = self._lost_in_a_row
        if len(lost) < LOST_IN_A_ROW:
            return False
        tasks = {trial.task for trial in lost}
        had_worked = {trial.task for trial in lost if (trial.task, trial.arm) in self._scored}
        is_widespread = len(tasks) >= min(TASKS_LOST, len(self._experiment.tasks))
        return is_widespread or len(had_worked) >= WORKING_TASKS_LOST
