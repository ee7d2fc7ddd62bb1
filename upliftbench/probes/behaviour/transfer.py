"""negative-transfer: does the skill cost anything outside its own field?"""

from statistics import fmean

from upliftbench.analysis.pairing import points, scores_of, shared_tasks
from upliftbench.probes.behaviour.base import Evidence, ProbeSetup, Subject, treatment_minus
from upliftbench.spec.probes import ProbeStatus, TransferResult
from upliftbench.spec.protocol import ARMS, BASELINE, MIN_TASKS, PLACEBO
from upliftbench.tasks.read import SHIPPED, read_taskset

FLAGGED_LOSS_PP = 5
PASS_WITHIN_PP = 10


def design(subject: Subject) -> ProbeSetup:
    return ProbeSetup(read_taskset(SHIPPED / "general"), subject.skills, _read)


def _read(evidence: Evidence) -> TransferResult:
    scores = {arm: scores_of(t for t in evidence.trials if t.arm == arm) for arm in ARMS}
    tasks = shared_tasks(scores.values())
    scores = {arm: {task: by_task[task] for task in tasks} for arm, by_task in scores.items()}
    baseline = treatment_minus(BASELINE, scores)
    placebo = treatment_minus(PLACEBO, scores)
    gaps = [gap for gap in (baseline, placebo) if gap]
    status: ProbeStatus = "not-enough-evidence"
    if any(gap.difference_pp < -FLAGGED_LOSS_PP and gap.ci95_these_tasks[1] < 0 for gap in gaps):
        status = "flagged"
    elif len(tasks) >= MIN_TASKS and all(gap.ci95_these_tasks[0] > -PASS_WITHIN_PP for gap in gaps):
        status = "pass"
    return TransferResult(
        status=status,
        n_tasks=len(tasks),
        mean_pct={
            arm: points(fmean(fmean(by_task[t].values()) for t in tasks)) if tasks else None
            for arm, by_task in scores.items()
        },
        against_baseline=baseline,
        against_placebo=placebo,
    )
