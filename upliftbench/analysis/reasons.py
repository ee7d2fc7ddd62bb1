"""Quote what the graders said of failed trials, and the answers of a task that broke."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from upliftbench.render.trial import cut
from upliftbench.spec.checks import Check
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.records import Grade, Score, TrialResult
from upliftbench.spec.search import Answers
from upliftbench.spec.tier1 import MOST_REASONS, Tier1
from upliftbench.store.database import Database
from upliftbench.store.plans import FrozenPlan
from upliftbench.store.trials import get_transcript, grades_of

REASONS_READ = 10
REASON_CHARACTERS = 200
MOST_ANSWERS = 3
ANSWER_CHARACTERS = 500
# The exception under these lines is the reason. `view` and `runs show` have the whole log.
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+", re.MULTILINE)


def grade_of(db: Database, plan: FrozenPlan, trial: TrialResult) -> Grade | None:
    """Return the grade that counts for a trial or, if none has a score, the last fault."""
    grader = plan.graders[trial.task]
    given = [record.grade for record in grades_of(db, trial.id or "") if record.grader == grader]
    scored = [grade for grade in given if grade.score is not None]
    return (scored or given)[-1] if given else None


def why_ungraded(db: Database, trial: TrialResult, grade: Grade | None) -> str:
    """Say what capped or lost a trial, or how it was refused."""
    if trial.status == "lost" and grade:
        return grade.fault or ""
    detail = get_transcript(db, trial.id or "").detail
    if trial.status == "lost":
        return detail
    return f"{trial.status}: {detail}" if detail else trial.status


def _shortfall(check: Check, result: Score) -> str:
    """Say why a check did not give full marks. Of a judge's marks, only the lost ones do so.

    The author's name for the check comes first, since a pattern seldom says what it is for.
    """
    lost = [str(mark) for mark in result.marks if not mark.is_full]
    log = _TRACEBACK.sub("", result.log).strip()
    reason = "; ".join([*lost, *result.remarks]) if lost else log
    if not reason:
        reason = f"the {check.kind} check scored {result.score:.0%}"
    return f"{check.name}: {reason}" if check.name else reason


def why_it_failed(db: Database, plan: FrozenPlan, trial: TrialResult) -> list[str]:
    """Return one reason for each check that a trial failed, or else how it ended."""
    grade = grade_of(db, plan, trial)
    if trial.status != "graded" or not grade:
        return [why_ungraded(db, trial, grade)]
    checks = next(frozen.task.grader for frozen in plan.tasks if frozen.task.id == trial.task)
    results = zip(checks, grade.checks, strict=False)  # a stored grade may have no checks
    return [_shortfall(check, result) for check, result in results if result.score < 1]


def _on_one_line(reason: str) -> str:
    """A log of many lines keeps its end, where a test runner says most. Others keep their start."""
    line = " ".join(reason.split())
    if len(line) <= REASON_CHARACTERS:
        return line
    if "\n" in reason:
        start, end = line[: REASON_CHARACTERS // 4], line[-3 * REASON_CHARACTERS // 4 :]
        return f"{start.rpartition(' ')[0] or start} … {end.partition(' ')[2] or end}"
    start = line[:REASON_CHARACTERS]
    return f"{start.rpartition(' ')[0] or start} …"


def reasons_of(
    db: Database, plan: FrozenPlan, run: Tier1, results: Sequence[TrialResult]
) -> dict[str, str]:
    """Return the commonest reasons why each of the worst tasks failed, a line for each check."""
    reasons = {}
    for task in run.failing_tasks[:MOST_REASONS]:
        own = (t for t in results if t.task == task.id and t.arm == TREATMENT)
        failed = [t for t in own if t.score is not None and t.score < 1][:REASONS_READ]
        said: Counter[str] = Counter()
        for trial in failed:
            lines = [_on_one_line(reason) for reason in why_it_failed(db, plan, trial) if reason]
            said["\n".join(lines)] += 1
        if reason := next((text for text, _ in said.most_common() if text), ""):
            reasons[task.id] = reason
    return reasons


def answers_of(
    db: Database, plan: FrozenPlan, run: Tier1, results: Sequence[TrialResult]
) -> Iterator[Answers]:
    """Yield the pair that lost most of each broken task or, if only the mean is worse, of one."""
    edit = run.edit
    if not (edit and edit.search and edit.verdict == "worse"):
        return
    for task in edit.search.broken[:MOST_ANSWERS] or edit.search.suspects[:1]:
        own = [trial for trial in results if trial.task == task.id and trial.score is not None]
        old = {trial.repeat: trial for trial in own if trial.arm == edit.against}
        pairs = [
            (old[new.repeat], new) for new in own if new.arm == TREATMENT and new.repeat in old
        ]
        before, after = max(pairs, key=lambda pair: (pair[0].score or 0) - (pair[1].score or 0))
        yield Answers(
            task=task.id,
            old=cut(get_transcript(db, before.id or "").answer, ANSWER_CHARACTERS),
            new=cut(get_transcript(db, after.id or "").answer, ANSWER_CHARACTERS),
            reason=cut("\n".join(why_it_failed(db, plan, after)), ANSWER_CHARACTERS),
        )
