"""Gather from a stored run all that the page of `view` shows."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from upliftbench.analysis.history import versions_of
from upliftbench.analysis.pairing import mean, points, scores_of
from upliftbench.analysis.reasons import grade_of, why_ungraded
from upliftbench.skills.covers import texts_of
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.reports import SeenRun, SeenTrial, TaskTrials, Version
from upliftbench.spec.sections import SectionTexts
from upliftbench.spec.skill import SKILL_FILE, is_context_file
from upliftbench.spec.tasks import Task
from upliftbench.spec.tier1 import TaskSummary, Tier1
from upliftbench.spec.tree import Tree
from upliftbench.store.blobs import get_tree
from upliftbench.store.database import Database
from upliftbench.store.plans import FrozenPlan, FrozenSkill, skills_measured
from upliftbench.store.trials import get_attempt
from upliftbench.workspace.trees import patch


def _loaded(trial: TrialResult) -> bool | None:
    """Whether the skill was loaded. A lost trial gives None, since it may have had no chance."""
    return None if trial.status == "lost" else trial.activated


def _seen(db: Database, plan: FrozenPlan, task: Task, trial: TrialResult) -> SeenTrial:
    attempt = get_attempt(db, trial.id or "", changes_only=True)
    transcript = attempt.transcript
    grade = grade_of(db, plan, trial) if task.needs_judge or trial.score != 1 else None
    is_graded = trial.status == "graded"
    results = grade.checks if grade and is_graded else ()
    # Beside named checks, one with no name goes by its kind, or it would read as part of another.
    has_names = any(check.name for check in task.grader)
    names = [(check.name or check.kind) if has_names else None for check in task.grader]
    return SeenTrial(
        attempt.id,
        trial.repeat,
        trial.status,
        trial.score,
        "" if is_graded else why_ungraded(db, trial, grade),
        transcript.answer,
        transcript.before_the_answer[1:],
        patch(attempt.before, attempt.after),
        sys.intern(transcript.system),
        tuple(zip(names, results, strict=False)),  # a stored grade may have no checks
        _loaded(trial) if plan.arms[trial.arm] else None,
    )


def _with_all_trials(task: TaskSummary, trials: Sequence[TrialResult]) -> TaskSummary:
    """Give a task the means of all its trials, since a page shows the chosen ones too."""
    means = {}
    for arm in {trial.arm for trial in trials}:
        if scores := scores_of(trial for trial in trials if trial.arm == arm).get(task.id):
            means[arm] = points(mean(scores.values()))
    return task.model_copy(update={"mean_pct": means})


def _worst_first(run: Tier1, with_trials: Iterable[str]) -> list[str]:
    """Order the tasks. In a package, each skill's stay together, and the worst skill's lead."""
    broken = run.broken_tasks

    def standing(task: TaskSummary) -> tuple[float, float]:
        return task.mean_pct.get(TREATMENT, 100), task.gain_over(run.control)

    ranked = (*run.failing_tasks, *sorted(run.tasks, key=standing))
    names = list(dict.fromkeys((*broken, *(task.id for task in ranked), *with_trials)))
    rows = sorted(run.skills, key=lambda row: set(broken).isdisjoint(row.tasks))
    places = {task: place for place, row in enumerate(rows) for task in row.tasks}
    return sorted(names, key=lambda name: places.get(name, len(rows)))


def task_trials(
    db: Database,
    plan: FrozenPlan,
    card: Card,
    trials: Iterable[TrialResult],
    only: str | None = None,
) -> Iterator[TaskTrials]:
    """Yield every task that has a trial, the losses first. One with only lost trials comes last."""
    run = card.tier1
    assert run
    by_task: defaultdict[str, list[TrialResult]] = defaultdict(list)
    for trial in trials:
        by_task[trial.task].append(trial)
    if only and only not in by_task:
        raise InputError(f'the card has no task "{only}"; it has {", ".join(list(by_task)[:10])}')
    written = {frozen.task.id: frozen.task for frozen in plan.tasks}
    summaries = {task.id: _with_all_trials(task, by_task.get(task.id, ())) for task in run.tasks}
    run = run.model_copy(update={"tasks": tuple(summaries.values())})
    broken = run.broken_tasks
    skills = {task: row.name for row in run.skills for task in row.tasks}
    for name in [only] if only else _worst_first(run, by_task):
        task = summaries.get(name)
        own = by_task[name]
        is_compared = task and {TREATMENT, run.control} <= task.mean_pct.keys()
        gain = task.gain_over(run.control) if task and is_compared else None
        loads = {_loaded(trial) for trial in own if trial.arm == TREATMENT}
        kinds = {
            "broke": name in broken,
            "held-out": name in run.held_out,
            "worse": (gain or 0) < 0 or name in broken,
            "fails": task and task.still_fails,
            "better": (gain or 0) > 0,
            "flaky": task and task.flaky,
            "ungraded": any(trial.status != "graded" for trial in own),
            "loaded": True in loads,
            "not-loaded": False in loads,
        }
        yield TaskTrials(
            name,
            written[name].request,
            gain,
            tuple(kind for kind, applies in kinds.items() if applies),
            task.mean_pct if task else {},
            {
                arm: [_seen(db, plan, written[name], trial) for trial in own if trial.arm == arm]
                for arm in run.arms
            },
            skills.get(name, "") if len(run.skills) > 1 else "",
        )


def section_texts(db: Database, plan: FrozenPlan, card: Card) -> SectionTexts:
    names = {section.skill for section in card.tier1.sections} if card.tier1 else set()
    return texts_of(skills_measured(db, plan, names)) if names else {}


def _files(db: Database, skill: FrozenSkill | None) -> Tree:
    if not skill:
        return {}
    files = dict(get_tree(db, skill.tree))
    if is_context_file(skill.path):  # it is stored as a skill's main file
        files[skill.path] = files.pop(SKILL_FILE)
    return files


def _diffs(db: Database, plan: FrozenPlan) -> Iterator[tuple[str, str]]:
    """Yield the name and the diff of each skill that the edit changed."""
    if not plan.config.edit:
        return
    before, after = plan.arms[plan.config.edit.against], plan.arms[TREATMENT]
    by_name = {skill.name: skill for skill in before}
    for new in after:
        old = before[0] if len(before) == len(after) == 1 else by_name.get(new.name)
        if not old or old.tree != new.tree:
            yield new.name or new.path, patch(_files(db, old), _files(db, new))


def seen_run(db: Database, plan: FrozenPlan, card: Card, trials: Iterable[TrialResult]) -> SeenRun:
    versions = [
        Version(past.plan.experiment, past.time, past.commit, past.card)
        for past in versions_of(db, plan, card)
        if past.card
    ]
    return SeenRun(
        card,
        list(task_trials(db, plan, card, trials)),
        section_texts(db, plan, card),
        dict(_diffs(db, plan)),
        versions,
    )
