"""What a plan will do and cost, worked out with no model call."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from upliftbench.analysis.power import plan_power
from upliftbench.analysis.stored import stored_results
from upliftbench.harnesses.base import harness_for
from upliftbench.models.local.names import SIZES, TOKENS_A_SECOND
from upliftbench.models.prices import FLEX_SHARE, price_of
from upliftbench.runner.pending import Pending
from upliftbench.runner.refusals import PromptSizes
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.estimate import Estimate, Power
from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.transcript import Usage
from upliftbench.store.database import Database
from upliftbench.store.plans import FrozenPlan, plans_run
from upliftbench.store.trials import attempt_rows, get_transcript

# Guesses, used until the experiment has trials of its own.
OUTPUT_A_TURN = 400
REASONING_A_TURN = 1000
TURNS_TO_READ = 2
TURNS_TO_WORK = 8
GROWTH_A_TURN = 800
JUDGE_PASS = Usage(input_tokens=1500, output_tokens=300)
JUDGE_PASSES = 2
COUNTERPART_TURN = Usage(input_tokens=1000, output_tokens=100)
# Providers cache no shorter prefix.
LEAST_CACHED = 1024
LEAST_CACHED_HAIKU = 4096
TRIALS_READ = 100


def _guessed_reasoning(model: ModelSpec, allowance: int | None) -> int:
    """Guess a call's reasoning tokens.

    Until replies tell, a model is taken to reason, as most do.
    """
    is_off = model.effort == "none" or (model.provider == "local" and not model.effort)
    return 0 if is_off else min(REASONING_A_TURN, allowance or 0)


def _guess(plan: Plan, trial: Trial, sizes: PromptSizes, *, first_of_its_prefix: bool) -> Usage:
    experiment = plan.experiment
    setup = experiment.setup
    task = experiment.tasks[trial.task].task
    if task.offered_tools:
        turns = TURNS_TO_WORK
    elif experiment.tools_for(task):
        turns = TURNS_TO_READ
    else:
        turns = 1
    turns *= len(task.turns)
    if task.counterpart:
        turns += task.counterpart.turns
    turns = min(turns, task.limits.turns)
    first = sizes[trial.task, trial.arm] + harness_for(setup.harness).CAPABILITIES.prompt_tokens
    prompts = [first + GROWTH_A_TURN * turn for turn in range(turns)]
    least = LEAST_CACHED_HAIKU if "haiku-4-5" in setup.model.id else LEAST_CACHED

    def cached(tokens: int) -> int:
        return tokens if tokens >= least else 0

    # A call can read the one before it from the cache, and the first can read the skill.
    prefix = cached(first - count_tokens(task.prompt))
    cached_before = 0 if first_of_its_prefix else prefix
    cached_after = prefix if turns == 1 else cached(prompts[-1])
    reasoning = turns * _guessed_reasoning(setup.model, setup.reasoning_tokens)
    return Usage(
        input_tokens=sum(prompts),
        output_tokens=turns * min(OUTPUT_A_TURN, task.limits.output_tokens) + reasoning,
        cache_read_tokens=cached_before + sum(map(cached, prompts[:-1])),
        cache_write_tokens=cached_after - cached_before,
        reasoning_tokens=reasoning,
    )


def _scaled(usage: Usage, factor: float) -> Usage:
    return Usage(**{name: round(count * factor) for name, count in usage})


def _means_by_arm(db: Database, plan: Plan) -> dict[str, Usage]:
    rows = attempt_rows(db, plan.experiment.id)
    rows = [row for row in rows if row.ending != "fault" and row.input_tokens]
    means = {}
    for arm in plan.experiment.arms:
        if latest := [row.id for row in rows if row.arm == arm][-TRIALS_READ:]:
            total = sum((get_transcript(db, attempt).usage for attempt in latest), Usage())
            means[arm] = _scaled(total, 1 / len(latest))
    return means


def _expected(plan: Plan, work: Pending, sizes: PromptSizes, means: Mapping[str, Usage]) -> Usage:
    kinds: Counter[tuple[Trial, bool]] = Counter()
    prefixes = set()
    for trial in work.to_attempt:
        prefix = (trial.arm, plan.experiment.tasks[trial.task].task.skill)
        is_first = prefix not in prefixes
        kinds[replace(trial, repeat=1), is_first] += 1
        prefixes.add(prefix)
    total = Usage()
    for (trial, is_first), count in kinds.items():
        each = means.get(trial.arm) or _guess(plan, trial, sizes, first_of_its_prefix=is_first)
        total += _scaled(each, count)
    return total


def _cost(plan: Plan, usage: Usage, work: Pending, flex: bool) -> float | None:
    """Price the work one trial at a time, since rates rise with the size of one prompt."""
    tasks = plan.experiment.tasks
    judged = sum(tasks[t.task].task.needs_judge for t in (*work.to_attempt, *work.ungraded))
    trials = len(work.to_attempt)
    bills = []  # each is a model, the usage of one trial or call, and how many there are
    if trials:
        bills.append((plan.experiment.setup.model, _scaled(usage, 1 / trials), trials))

    def with_reasoning(model: ModelSpec, call: Usage) -> Usage:
        return call + Usage(output_tokens=_guessed_reasoning(model, REASONING_A_TURN))

    if other := plan.experiment.setup.counterpart:
        people = (tasks[trial.task].task.counterpart for trial in work.to_attempt)
        turns = sum(person.turns for person in people if person)
        bills.append((other, with_reasoning(other, COUNTERPART_TURN), turns))
    for judge in plan.config.judges:
        bills.append((judge, with_reasoning(judge, JUDGE_PASS), judged * JUDGE_PASSES))
    total = 0.0
    for spec, each, times in bills:
        price = price_of(spec)
        if price is None:
            return None
        total += price.cost(each) * times * (FLEX_SHARE if flex and spec.may_have_flex else 1)
    return round(total, 6)


def writing_minutes(model: ModelSpec, tokens: int) -> int | None:
    if (model.provider, model.id) != ("local", SIZES["3B"]):
        return None
    return math.ceil(tokens / TOKENS_A_SECOND / 60)


def estimate(
    db: Database, plan: Plan, work: Pending, sizes: PromptSizes, *, flex: bool
) -> Estimate:
    experiment = plan.experiment
    means = _means_by_arm(db, plan)
    usage = _expected(plan, work, sizes, means)
    skills = experiment.skills_of(TREATMENT)
    return Estimate(
        plan=plan.id,
        experiment=experiment.id,
        model=experiment.setup.model.label,
        tasks=len(experiment.tasks),
        skills=len({loaded.task.skill for loaded in experiment.tasks.values()} - {None}),
        arms=tuple(experiment.arms),
        repeats=plan.config.repeats,
        trials=work.planned,
        trials_to_run=len(work.to_attempt),
        trials_to_grade=len(work.ungraded),
        trials_reused=len(work.to_reuse),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read_tokens,
        reasoning_tokens=usage.reasoning_tokens,
        cost_usd=_cost(plan, usage, work, flex),
        writing_minutes=writing_minutes(experiment.setup.model, usage.output_tokens),
        from_earlier_trials=bool(means),
        visible=tuple(f"{skill.name}/{path}" for skill in skills for path in sorted(skill.files)),
        hidden=tuple(f"{skill.name}/{path}" for skill in skills for path in skill.hidden),
    )


def power_of(db: Database, plan: Plan) -> Power:
    """Work out what the plan can detect.

    This rests on the fullest earlier run or calibration of these tasks on this model, if any.
    """
    experiment = plan.experiment

    def is_alike(earlier: FrozenPlan) -> bool:
        ours, theirs = experiment.setup, earlier.setup
        same_agent = (ours.model.identity, ours.harness) == (theirs.model.identity, theirs.harness)
        return same_agent and earlier.parts["tasks"] == experiment.parts["tasks"]

    runs = [stored_results(db, earlier) for earlier in plans_run(db) if is_alike(earlier)]
    config = plan.config
    fullest = max(runs, key=len, default=[])
    return plan_power(len(experiment.tasks), config.repeats, fullest, stop_early=config.stop_early)
