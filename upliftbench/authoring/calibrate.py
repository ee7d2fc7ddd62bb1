"""Run the baseline alone, to see which tasks leave a skill room to help."""

from collections.abc import Sequence

from upliftbench.analysis.pairing import mean, scores_of
from upliftbench.runner.base import Outcome, Runner
from upliftbench.runner.plan import invoked_by, make_plan
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.experiment import Plan
from upliftbench.spec.invocation import Invocation
from upliftbench.spec.protocol import BASELINE
from upliftbench.spec.records import TrialResult
from upliftbench.spec.reports import Calibration, Group, TaskCalibration
from upliftbench.spec.tasks import Task
from upliftbench.tasks.read import read_taskset

# A card's other flags are about a comparison of arms, or are said task by task.
_DOUBTS = ("model-changed", "judge-uncalibrated", "judge-same-family", "judge-ceiling")


def baseline_plan(runner: Runner, source: str) -> Plan:
    options = runner.options.model_copy(update={"taskset": source, "arms": (BASELINE,)})
    taskset = read_taskset(source)
    about = Card(package=PackageInfo(name=taskset.name))
    plan = make_plan(options, runner, (), taskset, about)
    return invoked_by(plan, Invocation.of("calibration", runner.options, argument=source))


def _percent(shares: Sequence[float]) -> float | None:
    return round(100 * mean(shares), 2) if shares else None


def _task(task: Task, trials: Sequence[TrialResult]) -> TaskCalibration:
    scores = tuple(scores_of(trials).get(task.id, {}).values())
    return TaskCalibration(
        id=task.id,
        domain=task.domain,
        split=task.split,
        scores=scores,
        mean_pct=_percent(scores),
        capped=sum(trial.status == "capped" for trial in trials),
        lost=sum(trial.status == "lost" for trial in trials),
        saturated=set(scores) == {1},
        floor=set(scores) == {0},
        flaky=len(set(scores)) > 1,
    )


def _group(tasks: Sequence[TaskCalibration]) -> Group:
    means = [mean(task.scores) for task in tasks if task.scores]
    return Group(
        n_tasks=len(means),
        mean_pct=_percent(means),
        saturated=sum(task.saturated for task in tasks),
        floor=sum(task.floor for task in tasks),
        flaky=sum(task.flaky for task in tasks),
    )


def calibration_of(runner: Runner, plan: Plan, outcome: Outcome) -> Calibration:
    card, results = runner.report(outcome)
    assert card.tier1 is not None
    taskset = plan.experiment.taskset
    trials: dict[str, list[TrialResult]] = {loaded.task.id: [] for loaded in taskset.tasks}
    for result in results:
        trials[result.task].append(result)
    tasks = tuple(_task(loaded.task, trials[loaded.task.id]) for loaded in taskset.tasks)
    domains: dict[str, list[TaskCalibration]] = {}
    for task in tasks:
        if task.domain:
            domains.setdefault(task.domain, []).append(task)
    described = set(Calibration.model_fields) - {"domains", "tasks", "flags"}
    return Calibration(
        **card.tier1.model_dump(include=described),
        complete=not outcome.incomplete,
        flags=tuple(flag for flag in card.tier1.flags if flag in _DOUBTS),
        overall=_group(tasks),
        domains={name: _group(domains[name]) for name in sorted(domains)},
        tasks=tasks,
    )
