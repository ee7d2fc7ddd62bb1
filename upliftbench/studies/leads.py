"""The metric that a study's report leads with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from upliftbench.spec.checks import ExactCheck, RecallCheck, TestsCheck
from upliftbench.spec.errors import InputError
from upliftbench.spec.results import TrialResult
from upliftbench.spec.tasks import LoadedTaskSet, Task

Lead = Literal["correctness", "recall", "autonomy", "efficiency"]

MEANINGS: dict[Lead, str] = {
    "correctness": "the graders' score",
    "recall": "the share of seeded issues or hidden facts found",
    "autonomy": "the share of trials that ended without the lifeline or a cap",
    "efficiency": "tokens and turns",
}


def _facts(task: Task) -> int:
    default = task.counterpart.facts if task.counterpart else ()
    return sum(len(c.facts or default) for c in task.grader if isinstance(c, RecallCheck))


def _may_report_recall(task: Task) -> bool:
    return bool(_facts(task)) or any(
        isinstance(c, TestsCheck) or (isinstance(c, ExactCheck) and c.seeded) for c in task.grader
    )


def require_measurable(lead: Lead, taskset: LoadedTaskSet) -> None:
    tasks = [loaded.task for loaded in taskset.tasks]
    if lead == "autonomy" and not any(task.lifeline for task in tasks):
        raise InputError("--lead autonomy needs tasks with a `lifeline`")
    if lead == "recall" and not any(map(_may_report_recall, tasks)):
        raise InputError("--lead recall needs checks with `seeded` issues, or the recall grader")


def false_positives(trial: TrialResult) -> float | None:
    counts = [
        trial.outcomes[x] for x in ("false_positives", "facts_invented") if x in trial.outcomes
    ]
    return sum(counts) if counts else None


def scored_by(
    lead: Lead, trials: Sequence[TrialResult], taskset: LoadedTaskSet
) -> list[TrialResult]:
    """The trials of the tasks that measure the lead, with it as their score."""
    if lead == "autonomy":
        return [
            replace(t, score=float(not t.needed_human_help)) if t.status == "graded" else t
            for t in trials
            if t.needed_human_help is not None
        ]
    if lead != "recall":
        return list(trials)
    facts = {loaded.task.id: _facts(loaded.task) for loaded in taskset.tasks}
    seeded = {t.task: t.outcomes["issues_seeded"] for t in trials if "issues_seeded" in t.outcomes}
    totals = {task: count + seeded.get(task, 0) for task, count in facts.items()}

    def recall(trial: TrialResult) -> float:
        found = trial.outcomes.get("issues_found", 0) + trial.outcomes.get("facts_surfaced", 0)
        return min(1, found / totals[trial.task])

    return [
        replace(t, score=recall(t)) if t.status == "graded" else t
        for t in trials
        if totals.get(t.task)
    ]
