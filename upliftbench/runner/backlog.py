"""What is left to do of a plan, given what a database holds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.order import blocks
from upliftbench.store.database import Database
from upliftbench.store.trials import attempt_rows, current_grades


@dataclass(frozen=True)
class Backlog:
    planned: int
    to_attempt: list[Trial]
    to_grade: list[str]
    """Ids of attempts that have no score from their task's present grader."""

    def __len__(self) -> int:
        return len(self.to_attempt) + len(self.to_grade)

    def heaviest_first(self, sizes: Mapping[tuple[str, str], int]) -> "Backlog":
        """Begin with the longest prompt's block: if any is too long, the first call says so."""
        if not self.to_attempt:
            return self
        first = max(self.to_attempt, key=lambda trial: sizes[trial.task, trial.arm])
        block = (first.task, first.repeat)
        order = sorted(self.to_attempt, key=lambda t: (t != first, (t.task, t.repeat) != block))
        return replace(self, to_attempt=order)


def backlog(db: Database, plan: Plan, shard: tuple[int, int], *, regrade: bool = False) -> Backlog:
    """With `regrade`, no attempt is made; if none lacks a score, all are graded again."""
    rows = attempt_rows(db, plan.experiment.id)
    grades = current_grades(db, plan.experiment.id, plan.graders)
    scored = {attempt for attempt, grade in grades.items() if grade.score is not None}
    finished = [row.id for row in rows if row.ending == "finished"]
    to_grade = [attempt for attempt in finished if attempt not in scored] or finished * regrade
    attempted = {row.trial for row in rows if row.ending != "fault"}
    planned = [] if regrade else [trial for block in blocks(plan, shard) for trial in block]
    return Backlog(len(planned), [trial for trial in planned if trial not in attempted], to_grade)
