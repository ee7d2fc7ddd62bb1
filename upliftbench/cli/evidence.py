"""Pick the transcripts that an HTML card shows side by side."""

from collections.abc import Sequence

from upliftbench.render.transcripts import ArmTranscript, TaskTranscripts
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.results import TrialResult
from upliftbench.store.database import Database
from upliftbench.store.trials import get_attempt


def task_transcripts(
    db: Database, card: Card, trials: Sequence[TrialResult], task: str | None = None
) -> TaskTranscripts | None:
    """Each arm's first trial of `task`; by default, of the task on which the arms differ most."""
    if not card.tier1 or not card.tier1.tasks:
        return None
    spread = {t.id: max(t.mean_pct.values()) - min(t.mean_pct.values()) for t in card.tier1.tasks}
    if task and task not in spread:
        raise InputError(f'the card has no task "{task}"; it has {", ".join(list(spread)[:10])}')
    task = task or max(spread, key=spread.__getitem__)
    counted = sorted(
        (t for t in trials if t.task == task and t.status != "lost"), key=lambda t: -t.repeat
    )
    first = {trial.arm: trial for trial in counted}
    return TaskTranscripts(
        task,
        {
            arm: ArmTranscript(get_attempt(db, trial.id).transcript.messages, trial.score)
            for arm in card.tier1.arms
            if (trial := first.get(arm)) and trial.id
        },
    )
