"""Refuse what is bound to fail, and find what the machine lacks, before anything is spent."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath

from upliftbench.graders import GradingContext, require_graders
from upliftbench.harnesses.base import harness_for
from upliftbench.harnesses.builtin import system_prompt
from upliftbench.harnesses.cli_model import require_access
from upliftbench.models.hosts import Hosts
from upliftbench.models.prices import listed_model, price_of
from upliftbench.placebo import require_own_wording
from upliftbench.runner.sandboxes import Say, check_images, images_of
from upliftbench.runner.trial import assignment_for
from upliftbench.runner.wording import wording_of
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Experiment, Plan
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import CONTAINER, DEFAULT_REASONING_TOKENS, PLACEBO, TREATMENT
from upliftbench.spec.skill import Skill
from upliftbench.spec.tree import text_of
from upliftbench.tasks.faults import script_in, script_names
from upliftbench.workspace.sandbox import require_sandbox, sandbox_for
from upliftbench.workspace.scratch import can_make_symlinks

_BOILERPLATE = re.compile(r"\.|__init__|licen[cs]e|notice|requirements|package", re.IGNORECASE)

PromptSizes = dict[tuple[str, str], int]


def prompt_sizes(experiment: Experiment, count: Callable[[str], int]) -> PromptSizes:
    """Count the first prompt's tokens, by task and arm, as the builtin harness would write it."""

    @cache
    def tokens(system: str) -> int:
        # A size is only for checks and estimates, so a tokenizer that is down stops no resume.
        with suppress(InputError):
            return count(system)
        return count_tokens(system)

    tokens_of_prompt = cache(count_tokens)
    sized_like = {arm: arm for arm in experiment.arms}
    if experiment.lacks_twin:
        sized_like[PLACEBO] = TREATMENT
    sizes = {}
    for name, loaded in experiment.tasks.items():
        for arm, like in sized_like.items():
            system = system_prompt(assignment_for(experiment, loaded.task, like))
            sizes[name, arm] = tokens(system) + tokens_of_prompt(loaded.task.prompt)
    return sizes


def require_price(spec: ModelSpec, options: RunOptions) -> None:
    if options.max_cost is not None and price_of(spec) is None:
        raise InputError(
            f"--max-cost needs a price, and none is known for {spec.id}; try `upliftbench prices "
            "--update`, or give --price IN,OUT for the model under test, and "
            "--judge-price IN,OUT for a judge or counterpart"
        )


def _check_harness(experiment: Experiment) -> None:
    setup = experiment.setup
    can = harness_for(setup.harness).CAPABILITIES
    flag = f"--harness {setup.harness}"
    sandbox_for(setup.sandbox_name)
    if setup.model.provider not in can.providers:
        raise InputError(
            f"{flag} cannot use {setup.model.label}; give --model {can.providers[0]}:MODEL-ID, "
            "with --base-url for another server that speaks that API"
        )
    if setup.activation not in can.activations:
        raise InputError(f"{flag} needs --activation {' or '.join(can.activations)}")
    if setup.context_file and setup.activation != "forced":
        raise InputError("a context file is always on; leave --activation out")
    if setup.use_login and not can.logins:
        raise InputError(f"{flag} has no login; --use-login is for claude-code or codex")
    parts = {part for arm in experiment.arms.values() for part in arm.payload.parts}
    if unsupported := parts.difference(can.parts):
        raise InputError(f"{flag} cannot install {min(unsupported)}; choose another harness")


def _check_twins(experiment: Experiment) -> None:
    skills, twins = map(experiment.skills_of, (TREATMENT, PLACEBO))
    for skill, twin in zip(skills, twins, strict=False):
        require_own_wording(skill, twin)


def _check_calls(experiment: Experiment) -> None:
    """Refuse a check that looks for a call of the skill's own script.

    Even a failed call would pass it, and only in the skill's arm.
    """
    if TREATMENT not in experiment.arms:
        return
    for loaded in experiment.tasks.values():
        task = loaded.task
        calls = [check for check in task.grader if check.kind == "calls"]
        sought = [check.pattern for check in calls if check.called and check.pattern]
        if not sought:
            continue
        given = "\n".join([task.request, *loaded.fixture])
        for skill in experiment.payload_for(TREATMENT, task).skills:
            if script := script_in(" ".join(sought), script_names(skill.files), given):
                raise InputError(
                    f'task "{task.id}" expects a call of {script}, which no control arm has; '
                    "check what the script achieves instead"
                )


def _check_answers(experiment: Experiment) -> None:
    """Refuse a skill that holds a grader's file.

    That is an answer key, unless the skill tells the agent to use it.
    """
    trees = (tree for loaded in experiment.tasks.values() for tree in loaded.files.values())
    graders = {file.digest for tree in trees for file in tree.values() if file.data.strip()}
    for arm in experiment.arms.keys() - {PLACEBO}:
        for skill in experiment.skills_of(arm):
            for path, file in skill.resources.items():
                if file.digest in graders and not _is_used(skill, path):
                    raise InputError(
                        f"only the skill's arm can read a grader's file, as {skill.name}/{path}; "
                        "hide it with --exclude, or name it in SKILL.md if the skill needs it"
                    )


def _is_used(skill: Skill, path: str) -> bool:
    name = PurePosixPath(path)
    if _BOILERPLATE.match(name.name):
        return True
    pattern = re.escape(name.name)
    if name.suffix == ".py":  # Python imports a module without its suffix
        pattern += rf"|(?:import|from) [\w., ]*\b{re.escape(name.stem)}\b"
    mention = re.compile(pattern)
    return any(
        mention.search(text_of(file) or "") for at, file in skill.files.items() if at != path
    )


def check_plan(plan: Plan, options: RunOptions, hosts: Hosts, sizes: PromptSizes) -> None:
    """Refuse a plan that is bound to fail. A dry run makes these checks too."""
    _check_harness(plan.experiment)
    _check_twins(plan.experiment)
    _check_calls(plan.experiment)
    if not options.plan:  # A frozen plan's files cannot be changed, and it must still resume.
        _check_answers(plan.experiment)
    model = plan.experiment.setup.model
    context = hosts.facts(model).context
    if context is None and not model.base_url:
        listing = listed_model(model)
        context = listing.context_window if listing else None
    (task, arm), size = max(sizes.items(), key=lambda item: item[1])
    if context and size >= context:
        raise InputError(
            f'the prompt is too long: task "{task}" has {size:,} tokens in the {arm} arm, and '
            f"{model.id} takes {context:,}; shorten it, --select fewer skills or use a larger model"
        )
    for spec in plan.models:
        require_price(spec, options)
        if options.cluster and spec.provider == "local":
            raise InputError("workers cannot reach --model local; serve it and give --base-url")
    control = plan.config.edit.against if plan.config.edit else PLACEBO
    if plan.config.stop_early and not {control, TREATMENT} <= set(plan.experiment.arms):
        raise InputError("--stop-early follows the uplift, so it needs placebo and treatment")
    blocks = len(plan.experiment.tasks) * plan.config.repeats
    if options.shard[0] > blocks:
        raise InputError(f"this shard would be empty; tasks × repeats allow {blocks} at most")
    if plan.config.stop_early and options.shard != (1, 1):
        raise InputError(
            "--stop-early reads the blocks in order, so it cannot be used with --shard"
        )


def why_no_more_trials(experiment: Experiment) -> str | None:
    """Say why a stored experiment can get no new trials, if its agent would meet other terms."""
    if experiment.setup.has_shared_cap:
        return (
            f"experiment {experiment.id} had one cap for reasoning and answer, so it gets no more "
            "trials; `upliftbench card` shows it, and --max-reasoning-tokens "
            f"{DEFAULT_REASONING_TOKENS} starts a new run"
        )
    if experiment.setup.wording != wording_of(experiment):
        return (
            f"experiment {experiment.id} was made with other prompts of ours, so it gets no more "
            "trials; give its first command again for a new run, or use the release that began it"
        )
    return None


def require_todays_terms(experiment: Experiment) -> None:
    if reason := why_no_more_trials(experiment):
        raise InputError(reason)


def _needs_symlinks(experiment: Experiment, *, agents: bool) -> str | None:
    """Say why the run must make symlinks on this machine, if it must."""
    setup = experiment.setup
    for loaded in experiment.taskset.tasks:
        # A Dockerfile's files are written to disk here. The others go straight into a container.
        trees = [loaded.context]
        if setup.sandbox_name != CONTAINER:
            trees += [loaded.fixture, *loaded.files.values()]
        if any(file.kind == "symlink" for tree in trees for file in tree.values()):
            return f'task "{loaded.task.id}" holds a symlink'
    links_skills = harness_for(setup.harness).CAPABILITIES.own_program
    if agents and links_skills and setup.activation != "forced" and setup.sandbox_name != CONTAINER:
        return f"--harness {setup.harness} finds skills through symlinks"
    return None


def check_machine(plan: Plan, hosts: Hosts, image: str | None, say: Say, *, agents: bool) -> None:
    """Check that this machine can run the trials or, without `agents`, only grade them."""
    setup = plan.experiment.setup
    tasks = [t.task for t in plan.experiment.taskset.tasks]
    called = plan.models if agents else plan.config.judges
    for spec in called:
        if not setup.use_login or spec in (setup.counterpart, *plan.config.judges):
            require_access(hosts.endpoint(spec))
    checks = [check for task in tasks for check in task.grader]
    checks += [check for task in tasks if task.lifeline for check in task.lifeline.done]
    require_graders(checks, GradingContext(sandbox=setup.sandbox_name))
    because = _needs_symlinks(plan.experiment, agents=agents)
    if because and not can_make_symlinks():
        raise InputError(
            f"{because}, and this machine cannot make one; on Windows, turn on Developer Mode"
        )
    if images_of(plan.experiment):
        check_images(plan.experiment, image, say)
    if not agents:
        return
    harness = harness_for(setup.harness)
    harness.require(setup)
    if program := getattr(harness, "program", None):
        for one in images_of(plan.experiment):
            program.version(setup.sandbox_name, one)
    if shell := next((task for task in tasks if "bash" in task.offered_tools or task.setup), None):
        require_sandbox(setup.sandbox_name, f'task "{shell.id}" runs shell commands')
