"""What is left to do of a plan, given what a database holds."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from upliftbench.spec.experiment import Plan, Trial, blocks
from upliftbench.spec.search import CHOSEN_AFTER
from upliftbench.spec.tasks import Task
from upliftbench.store.database import Database
from upliftbench.store.reuse import Earlier, reusable, reuse
from upliftbench.store.trials import GradeRow, attempt_rows, current_grades

# `stale` keeps a judge's score if today's grader gave it, and `all` pays the judge again.
Regrade = Literal["stale", "all"]


@dataclass(frozen=True)
class Pending:
    planned: int
    to_attempt: list[Trial]
    to_grade: dict[Trial, str]
    """The ids of attempts that need a score from their task's present grader."""
    losses: Counter[Trial] = field(default_factory=Counter)
    scored: frozenset[tuple[str, str]] = frozenset()
    """Each task and arm that has had a score."""
    to_replace: tuple[str, ...] = ()
    """The ids of attempts that stop counting once a new one counts."""
    to_reuse: dict[Trial, Earlier] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.to_attempt) + len(self.to_grade)

    @property
    def ungraded(self) -> list[Trial]:
        return [*self.to_grade, *(t for t, earlier in self.to_reuse.items() if earlier.needs_grade)]

    @property
    def tasks(self) -> list[str]:
        return sorted({trial.task for trial in (*self.to_attempt, *self.ungraded)})

    def heaviest_first(self, sizes: Mapping[tuple[str, str], int]) -> "Pending":
        """Begin with the longest prompt's block: if any is too long, the first call says so."""
        if not self.to_attempt:
            return self
        first = max(self.to_attempt, key=lambda trial: sizes[trial.task, trial.arm])

        def place(trial: Trial) -> int:
            if trial == first:
                return 0
            return 1 if (trial.task, trial.repeat) == (first.task, first.repeat) else 2

        order = sorted(self.to_attempt, key=place)
        return replace(self, to_attempt=order)


def _needs_new_grade(task: Task, grade: GradeRow, regrade: Regrade | None) -> bool:
    """Whether an attempt that has a score is to be graded again."""
    is_stale = grade.revision < task.grader_revision
    if regrade == "all":
        return True
    if regrade:
        return is_stale or not task.needs_judge
    # Without a regrade, no judge is paid, and no test runs on a machine that may have changed.
    return is_stale and task.has_only_exact_checks


def _trials_of_blocks(plan: Plan, wanted: Collection[tuple[str, int]]) -> list[Trial]:
    """List these blocks' trials in plan order, even those beyond the plan's own repeats."""
    repeats = max((repeat for _, repeat in wanted if repeat <= CHOSEN_AFTER), default=0)
    longer = replace(plan, config=plan.config.model_copy(update={"repeats": repeats}))
    trials = (trial for block in blocks(longer) for trial in block)
    return [trial for trial in trials if (trial.task, trial.repeat) in wanted]


def pending(
    db: Database,
    plan: Plan,
    shard: tuple[int, int] = (1, 1),
    *,
    regrade: Regrade | None = None,
    redo: Collection[str] = (),
    instead: Sequence[Trial] = (),
) -> Pending:
    """Work out what is left to attempt, to grade and to reuse.

    With `regrade`, no attempt is made. With `redo`, only those tasks are run, from the start.
    `instead` takes the place of the plan's own trials.
    """
    experiment = plan.experiment
    rows = attempt_rows(db, experiment.id)
    grades = current_grades(db, experiment.id, plan.graders)
    losses = Counter(row.trial for row in rows if row.ending == "fault")
    to_grade = {}
    scored = set()
    for row in rows:
        grade = grades.get(row.id)
        task = experiment.tasks[row.task].task
        if row.ending == "finished" and (grade is None or grade.score is None):
            to_grade[row.trial] = row.id
            losses[row.trial] += grade.faults if grade else 0
        elif row.ending != "fault":
            scored.add((row.task, row.arm))
            if grade and _needs_new_grade(task, grade, regrade):
                to_grade[row.trial] = row.id
    attempted = {row.trial for row in rows if row.ending != "fault"}
    replaced = [row.trial for row in attempt_rows(db, experiment.id, replaced=True)]
    planned = list(instead) or [trial for block in blocks(plan, shard) for trial in block]
    if instead:
        to_grade = {trial: to_grade[trial] for trial in instead if trial in to_grade}
    to_replace: list[str] = []
    if redo:
        # If an earlier redo was cut off, finish it, and do not pay for its trials again.
        ungraded = {trial for trial, attempt in to_grade.items() if attempt not in grades}
        begun = [trial for trial in replaced if trial.task in redo]
        is_whole = all(trial in attempted and trial not in ungraded for trial in begun)
        afresh = set(redo)
        if not is_whole:
            afresh -= {trial.task for trial in begun}
        old = [row for row in rows if row.task in afresh]
        to_replace = [row.id for row in old]
        again = {row.trial for row in old}
        attempted -= again
        to_grade = {t: id for t, id in to_grade.items() if t.task in redo and t not in again}
        stored = {(t.task, t.repeat) for t in (*replaced, *again) if t.task in redo}
        chosen = {trial for trial in (*replaced, *again) if trial.task in redo and trial.is_chosen}
        planned = _trials_of_blocks(plan, stored) + sorted(chosen, key=lambda t: (t.repeat, t.arm))
    to_attempt = [] if regrade else [trial for trial in planned if trial not in attempted]
    found = {} if redo else reusable(db, plan, to_attempt)
    return Pending(
        planned=0 if regrade else len(planned),
        to_attempt=[trial for trial in to_attempt if trial not in found],
        to_grade=to_grade,
        losses=losses,
        scored=frozenset(scored),
        to_replace=tuple(to_replace),
        to_reuse={trial: found[trial] for trial in to_attempt if trial in found},
    )


def take_reused(db: Database, plan: Plan, wanted: Collection[Trial]) -> Pending:
    """Reuse the wanted trials, and return what is left to do of them.

    That is their grading, or all of the work where the model is no longer the same.
    """
    found = reusable(db, plan, wanted)
    reuse(db, plan, found)
    to_grade = {t: id for t, id in pending(db, plan).to_grade.items() if t in found}
    return Pending(len(wanted), [trial for trial in wanted if trial not in found], to_grade)
