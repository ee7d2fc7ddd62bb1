"""What a plan will do and cost, worked out with no model call."""

from statistics import fmean

from upliftbench.analysis.power import plan_power
from upliftbench.analysis.stored import stored_results
from upliftbench.models.prices import price_of
from upliftbench.runner.assignments import tools_for
from upliftbench.runner.backlog import Backlog
from upliftbench.runner.preflight import PromptSizes
from upliftbench.spec.base import Value
from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.power import Power
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.transcript import Usage
from upliftbench.store.database import Database
from upliftbench.store.plans import FrozenPlan, plans_run
from upliftbench.store.trials import attempt_rows

# Guesses, used until the experiment has trials of its own.
OUTPUT_A_TURN = 400
TURNS_TO_READ, TURNS_TO_WORK = 2, 8
GROWTH_A_TURN = 800
AGENT_CLI_PROMPT = 15_000
JUDGE_PASS = Usage(input_tokens=1500, output_tokens=300)
JUDGE_PASSES = 2
COUNTERPART_TURN = Usage(input_tokens=1000, output_tokens=100)


class Estimate(Value):
    plan: str
    experiment: str
    model: str
    tasks: int
    arms: tuple[str, ...]
    repeats: int
    trials: int
    trials_to_run: int
    trials_to_grade: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    from_earlier_trials: bool
    visible: tuple[str, ...]
    hidden: tuple[str, ...]
    power: Power | None = None


def _guess(plan: Plan, trial: Trial, sizes: PromptSizes) -> tuple[float, float]:
    experiment = plan.experiment
    task = experiment.tasks[trial.task].task
    turns = (
        TURNS_TO_WORK if task.offered_tools else TURNS_TO_READ if tools_for(experiment, task) else 1
    )
    turns = min(turns + (task.counterpart.turns if task.counterpart else 0), task.limits.turns)
    first = sizes[trial.task, trial.arm] + AGENT_CLI_PROMPT * (
        experiment.setup.harness != "builtin"
    )
    read = turns * (first + GROWTH_A_TURN * (turns - 1) / 2)
    return read, turns * min(OUTPUT_A_TURN, task.limits.output_tokens)


def _means_by_arm(db: Database, plan: Plan) -> dict[str, tuple[float, float]]:
    rows = [
        r for r in attempt_rows(db, plan.experiment.id) if r.ending != "fault" and r.input_tokens
    ]
    by_arm = {arm: [row for row in rows if row.arm == arm] for arm in plan.experiment.arms}
    return {
        arm: (fmean(row.input_tokens for row in seen), fmean(row.output_tokens for row in seen))
        for arm, seen in by_arm.items()
        if seen
    }


def _cost(plan: Plan, usage: Usage, work: Backlog) -> float | None:
    """Priced by the trial, since rates rise with the size of one prompt. No cache is assumed."""
    tasks = plan.experiment.tasks
    judged = sum(tasks[trial.task].task.needs_judge for trial in work.to_attempt) + len(
        work.to_grade
    )
    trials = len(work.to_attempt)
    mean = Usage(**{name: round(count / max(trials, 1)) for name, count in usage})
    bills = [(plan.experiment.setup.model, mean, trials)] if trials else []
    if other := plan.experiment.setup.counterpart:
        people = (tasks[trial.task].task.counterpart for trial in work.to_attempt)
        bills.append((other, COUNTERPART_TURN, sum(person.turns for person in people if person)))
    bills += [(judge, JUDGE_PASS, judged * JUDGE_PASSES) for judge in plan.terms.judges]
    total = 0.0
    for spec, each, times in bills:
        if (price := price_of(spec)) is None:
            return None
        total += price.cost(each) * times
    return round(total, 6)


def estimate(db: Database, plan: Plan, work: Backlog, sizes: PromptSizes) -> Estimate:
    experiment, means = plan.experiment, _means_by_arm(db, plan)
    tokens = [means.get(trial.arm) or _guess(plan, trial, sizes) for trial in work.to_attempt]
    usage = Usage(
        input_tokens=round(sum(read for read, _ in tokens)),
        output_tokens=round(sum(written for _, written in tokens)),
    )
    skills = experiment.arms.get(TREATMENT, ())
    return Estimate(
        plan=plan.id,
        experiment=experiment.id,
        model=experiment.setup.model.label,
        tasks=len(experiment.tasks),
        arms=tuple(experiment.arms),
        repeats=plan.terms.repeats,
        trials=work.planned,
        trials_to_run=len(work.to_attempt),
        trials_to_grade=len(work.to_grade),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=_cost(plan, usage, work),
        from_earlier_trials=bool(means),
        visible=tuple(f"{skill.name}/{path}" for skill in skills for path in sorted(skill.files)),
        hidden=tuple(f"{skill.name}/{path}" for skill in skills for path in skill.hidden),
    )


def power_of(db: Database, plan: Plan) -> Power:
    """From the fullest earlier run or calibration of these tasks on this model, if there is one."""
    experiment = plan.experiment

    def is_alike(earlier: FrozenPlan) -> bool:
        ours, theirs = experiment.setup, earlier.setup
        same_agent = (ours.model.identity, ours.harness) == (theirs.model.identity, theirs.harness)
        return same_agent and earlier.parts["tasks"] == experiment.parts["tasks"]

    runs = [stored_results(db, earlier) for earlier in plans_run(db) if is_alike(earlier)]
    terms, fullest = plan.terms, max(runs, key=len, default=[])
    return plan_power(len(experiment.tasks), terms.repeats, fullest, stop_early=terms.stop_early)
