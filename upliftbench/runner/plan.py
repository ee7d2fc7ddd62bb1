"""Make a plan from what a user asked for, or give a stored one new graders. No model is called."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from upliftbench.harnesses.base import harness_for
from upliftbench.harnesses.cli_model import LOGIN_HARNESSES
from upliftbench.models.names import find_key, parse_model, parse_second_model
from upliftbench.models.prices import price_of
from upliftbench.placebo import require_own_wording
from upliftbench.runner.arms import arms_without_placebo, placebo_of
from upliftbench.runner.base import Runner
from upliftbench.runner.sandboxes import choose_sandbox, with_images
from upliftbench.runner.wording import with_wording
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Arm, Experiment, Payload, Plan, PlanConfig, Setup
from upliftbench.spec.invocation import Invocation
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.options import MAX_TRIALS, OUTSIDE_THE_PLAN, RunOptions
from upliftbench.spec.protocol import (
    CONTAINER,
    DEFAULT_SANDBOX,
    NO_SANDBOX,
    PLACEBO,
    TOKENIZER,
    TREATMENT,
)
from upliftbench.spec.skill import PluginFiles, Skill
from upliftbench.spec.tasks import LoadedTask, LoadedTaskSet
from upliftbench.store.database import Database
from upliftbench.store.plans import plan_by_id, plans_run, thaw
from upliftbench.store.trials import count_trials
from upliftbench.tasks.agreement import find_agreement
from upliftbench.tasks.copies import without_copies
from upliftbench.tasks.read import find_taskset, matching_tasks, public_address, read_taskset
from upliftbench.workspace.sandbox import sandbox_for


def model_of(options: RunOptions) -> ModelSpec:
    if not options.model:
        raise InputError(
            "no model given; add --model local:3B (free, no key), or openai:ID, anthropic:ID "
            "or google:ID, or set UPLIFT_MODEL"
        )
    given = options.model_dump(include={"temperature", "effort", "price"}, exclude_none=True)
    model = parse_model(options.model, options.base_url).model_copy(update=given)
    return _signed_in(model, model, options)


def _signed_in(spec: ModelSpec, first: ModelSpec, options: RunOptions) -> ModelSpec:
    """Mark a model as called through the user's login, if it is.

    A login serves the first model's host, and another maker's own if that has no key.
    """
    same_host = (spec.provider, spec.base_url) == (first.provider, first.base_url)
    wanted = options.use_login and spec.provider in LOGIN_HARNESSES
    if wanted and (same_host or not (spec.base_url or find_key(spec))):
        return spec.model_copy(update={"login": True})
    return spec


def with_judges_price(spec: ModelSpec, options: RunOptions) -> ModelSpec:
    if options.judge_price and price_of(spec.model_copy(update={"price": None})) is None:
        return spec.model_copy(update={"price": options.judge_price})
    return spec


def _second_model(name: str, first: ModelSpec, options: RunOptions) -> ModelSpec:
    spec = parse_second_model(name, first, options.judge_base_url)
    return _signed_in(spec if spec.price else with_judges_price(spec, options), first, options)


def judges_of(options: RunOptions, model: ModelSpec) -> tuple[ModelSpec, ...]:
    named = [_second_model(name, model, options) for name in options.judge]
    return tuple(dict.fromkeys(named)) or (model,)


def _counterpart(options: RunOptions, model: ModelSpec) -> ModelSpec:
    name = options.counterpart
    return _second_model(name, model, options) if name else model


def _tasks_to_run(
    taskset: LoadedTaskSet, skills: Sequence[Skill], options: RunOptions
) -> LoadedTaskSet:
    names = defaultdict(list)
    for skill in skills:
        for alias in set(skill.aliases):
            names[alias].append(skill.path)
    ids = [loaded.task.id for loaded in taskset.tasks]
    chosen = matching_tasks(ids, options.task) if options.task else set(ids)
    tasks = []
    for loaded in taskset.tasks:
        task = loaded.task
        if task.id not in chosen:
            continue
        foreign = bool(skills) and task.skill is not None and task.skill not in names
        if foreign and not options.select:
            raise InputError(
                f'task "{task.id}" is for the skill "{task.skill}", which {options.skill} lacks; '
                "change the task's `skill`, or run only some skills' tasks with --select"
            )
        folders = names.get(task.skill or "", [])
        if len(folders) > 1:
            raise InputError(
                f'task "{task.id}" is for "{task.skill}", which is both {folders[0]} and '
                f"{folders[1]}; rename one, or leave it out with --exclude"
            )
        if not foreign and options.split in (None, task.split):
            limits = task.limits.overridden_by(options.limits)
            tasks.append(replace(loaded, task=task.model_copy(update={"limits": limits})))
    if not tasks:
        raise InputError(f"{taskset.name}: --split, --task and --select leave no task to run")
    # A part of a locked set, or one under other caps, is not that set.
    unchanged = tuple(tasks) == taskset.tasks
    return replace(taskset, tasks=tuple(tasks), locked=taskset.locked and unchanged)


def _with_placebo(experiment: Experiment, treatment: Payload, runner: Runner) -> Experiment:
    facts = runner.hosts.facts(experiment.setup.model)
    placebo = placebo_of(treatment, facts, experiment, runner.planning.step)
    return replace(experiment, arms={**experiment.arms, PLACEBO: placebo})


def _stored_alike(runner: Runner, asked: Experiment) -> Iterator[tuple[Experiment, int]]:
    """Yield the stored runs that differ from `asked` at most in their twin and room to reason.

    Each comes with its number of trials.
    """
    db = runner.db
    for frozen in plans_run(db):
        setup = asked.setup.model_copy(update={"reasoning_tokens": frozen.setup.reasoning_tokens})
        is_alike = (
            frozen.setup.identity == setup.identity
            and frozen.parts["tasks"] == asked.parts["tasks"]
            and frozen.arms.keys() == asked.arms.keys()
        )
        trials = count_trials(db, frozen.experiment) if is_alike else 0
        if not trials:
            continue
        arms = dict(asked.arms)
        if PLACEBO in arms and not arms[PLACEBO].payload.parts:
            arms[PLACEBO] = thaw(db, frozen, exact=False).experiment.arms[PLACEBO]
        experiment = Experiment(setup, arms, asked.taskset)
        if experiment.id == frozen.experiment:
            yield experiment, trials


def _twin_still_fits(stored: Experiment, runner: Runner) -> bool:
    """Whether a stored run's twin was made for the model that is served now.

    A server that names another tokenizer than before has been given another model.
    """
    model = stored.setup.model
    if PLACEBO not in stored.arms or not model.may_be_self_hosted:
        return True
    if not stored.twin:
        return False
    tokenizers = {stored.twin.tokenizer, runner.hosts.facts(model).tokenizer}
    return len(tokenizers) == 1 or TOKENIZER in tokenizers


def _begun(runner: Runner, asked: Experiment, any_allowance: bool) -> Experiment | None:
    """Find the stored run that this command has made before, so that it is not paid for again.

    The stored run may have another twin, since a twin depends on which tokenizer could be reached.
    With `any_allowance`, it may also be an old run whose reasoning shared the answer's cap.
    """
    if not runner.options.db.is_file():
        return None
    best = None
    best_rank = (False, 0)
    for stored, trials in _stored_alike(runner, asked):
        is_exact = stored.setup == asked.setup
        is_allowed = is_exact or (any_allowance and stored.setup.has_shared_cap)
        if is_allowed and (is_exact, trials) > best_rank and _twin_still_fits(stored, runner):
            best = stored
            best_rank = (is_exact, trials)
    return best


def with_twin(runner: Runner, asked: Experiment, any_allowance: bool = False) -> Experiment:
    if begun := _begun(runner, asked, any_allowance):
        return begun
    if asked.lacks_twin:
        return _with_placebo(asked, asked.arms[TREATMENT].payload, runner)
    return asked


def make_plan(
    options: RunOptions,
    runner: Runner,
    skills: Sequence[Skill],
    taskset: LoadedTaskSet,
    about: Card,
    *,
    without_twin: bool = False,
    variants: Mapping[str, Payload] = {},
    plugins: tuple[PluginFiles, ...] | None = None,
) -> Plan:
    """Plan a run of these skills on this task set.

    `about` gives the package and Tier 0 parts of the card to come. With no `plugins`, a variant's
    are left out too.
    """
    model = model_of(options)
    taskset = _tasks_to_run(taskset, skills, options)
    tasks = [loaded.task for loaded in taskset.tasks]
    trials = len(tasks) * options.repeats * (len(options.arms) + len(options.variant))
    if trials > MAX_TRIALS:
        raise InputError(f"{trials:,} trials are over the limit of {MAX_TRIALS:,}; lower --repeats")
    own_program = harness_for(options.harness).CAPABILITIES.own_program
    sandbox = choose_sandbox(
        options.chosen_sandbox, tasks, own_program=own_program, image=options.image
    )
    treatment = Payload(tuple(skills), plugins or ())
    arms = arms_without_placebo(treatment, options, with_plugins=plugins is not None)
    payloads = (treatment, *(arm.payload for arm in arms.values()), *variants.values())
    taskset = without_copies(taskset, payloads)
    if sandbox == CONTAINER:
        taskset = replace(
            taskset, tasks=with_images(taskset.tasks, options.image, runner.say, options.harness)
        )
    setup = Setup(
        model=model,
        harness=options.harness,
        activation=options.activation,
        sandboxed=sandbox_for(sandbox).CONFINED,
        sandbox=DEFAULT_SANDBOX if sandbox == NO_SANDBOX else sandbox,
        context_file=any("context" in payload.parts for payload in payloads),
        fresh=options.fresh,
        use_login=options.use_login,
        reasoning_tokens=options.reasoning_tokens,
        counterpart=_counterpart(options, model) if any(t.counterpart for t in tasks) else None,
    )
    others = {name: Arm(name, given) for name, given in variants.items()}
    experiment = with_wording(Experiment(setup, arms | others, taskset))
    if PLACEBO in experiment.arms and TREATMENT not in experiment.arms:
        # Nothing stored says which skill such a run's twin was made for, so it is built first.
        experiment = with_wording(_with_placebo(experiment, treatment, runner))
        for skill, twin in zip(skills, experiment.skills_of(PLACEBO), strict=True):
            require_own_wording(skill, twin)
    if not without_twin:
        experiment = with_twin(runner, experiment, options.max_reasoning_tokens is None)
    config = PlanConfig(
        repeats=options.repeats,
        judges=judges_of(options, model) if any(task.needs_judge for task in tasks) else (),
        stop_early=options.stop_early,
        package=about.package,
        tier0=about.tier0,
        demo=taskset.demo,
        invocation=Invocation.of("run", options),
    )
    return Plan(experiment, config)


def invoked_by(plan: Plan, invocation: Invocation) -> Plan:
    """Return the same plan, as one that this command made."""
    return replace(plan, config=plan.config.model_copy(update={"invocation": invocation}))


def stored_plan(db: Database, plan_id: str, options: RunOptions) -> Plan:
    """Load a frozen plan, with the price and pace of `options`, which change nothing measured."""
    plan = thaw(db, plan_by_id(db, plan_id))
    for model in plan.models:
        if model.provider == "local" and parse_model(f"local:{model.source or ''}").id != model.id:
            raise InputError(f"{model.source} is not the file that the plan froze; put that back")
    pace = Invocation.of("run", options).as_command("run", OUTSIDE_THE_PLAN)
    if plan.config.invocation.options:
        plan = invoked_by(plan, plan.config.invocation.changed(**pace.options))
    if not (options.price or options.judge_price):
        return plan
    setup = plan.experiment.setup

    def repriced(spec: ModelSpec) -> ModelSpec:
        same = (spec.provider, spec.id) == (setup.model.provider, setup.model.id)
        if not same:
            return with_judges_price(spec, options)
        return spec.model_copy(update={"price": options.price or spec.price})

    other = repriced(setup.counterpart) if setup.counterpart else None
    priced = setup.model_copy(update={"model": repriced(setup.model), "counterpart": other})
    config = plan.config.model_copy(update={"judges": tuple(map(repriced, plan.config.judges))})
    return Plan(replace(plan.experiment, setup=priced), config)


def _with_graders_of(ran: LoadedTaskSet, edited: LoadedTaskSet) -> LoadedTaskSet:
    by_id = {loaded.task.id: loaded for loaded in edited.tasks}

    def regraded(old: LoadedTask) -> LoadedTask:
        new = by_id.get(old.task.id)
        # The run's caps may have come from flags, and it filled in the image's digest.
        kept = {"limits": old.task.limits, "image_id": old.task.image_id}
        if new:
            new = replace(new, task=new.task.model_copy(update=kept))
        if new is None or new.visible_digest != old.visible_digest:
            raise InputError(
                f'task "{old.task.id}" is not in {edited.name} as the agent saw it; '
                "regrade takes only graders' changes, and no verifier's, so use `run` for this one"
            )
        return new

    merged = replace(edited, tasks=tuple(map(regraded, ran.tasks)))
    return replace(merged, locked=edited.locked and merged.digest == edited.digest)


def regrading_plan(plan: Plan, options: RunOptions) -> Plan:
    taskset = plan.experiment.taskset
    config = plan.config
    if options.taskset:
        given = [arm.payload for name, arm in plan.experiment.arms.items() if name != PLACEBO]
        taskset = _with_graders_of(taskset, without_copies(read_taskset(options.taskset), given))
    judges = config.judges
    if options.judge or not judges:
        judges = judges_of(options, plan.experiment.setup.model)
    if not any(loaded.task.needs_judge for loaded in taskset.tasks):
        judges = ()
    changed: dict[str, object] = {"judges": judges}
    if options.taskset:
        file = find_taskset(options.taskset)
        agreement = find_agreement(file, taskset, judges)
        changed |= {"agreement": agreement.summary, "agreement_served_by": agreement.served_by}
        changed["taskset_url"] = public_address(file)
    elif judges != config.judges:
        changed |= {"agreement": None, "agreement_served_by": None}
    if judges != config.judges and config.invocation.options:
        changed["invocation"] = config.invocation.changed(
            judge=list(options.judge) or None, judge_base_url=options.judge_base_url
        )
    return Plan(replace(plan.experiment, taskset=taskset), config.model_copy(update=changed))
