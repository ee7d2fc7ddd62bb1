"""Refuse what is bound to fail, and find what the machine lacks, before anything is spent."""

import json
import re
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import PurePosixPath

from upliftbench.analysis.verdict import can_reach_verdict
from upliftbench.endings import ending_of
from upliftbench.graders import GradingContext, Submission, grade, require_graders
from upliftbench.harnesses.base import harness_for
from upliftbench.harnesses.builtin import system_prompt
from upliftbench.harnesses.cli_model import require_access
from upliftbench.models.hosts import Hosts
from upliftbench.models.prices import listed_model, price_of
from upliftbench.placebo import require_own_wording
from upliftbench.render.labels import english
from upliftbench.render.plain import listed, one_line
from upliftbench.runner.executors import Executor, as_they_end
from upliftbench.runner.sandboxes import Say, check_images, images_of
from upliftbench.runner.trial import Services, assignment_for
from upliftbench.runner.wording import wording_of
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.base import content_hash
from upliftbench.spec.checks import Check, PageCheck, TestsCheck, VerifierCheck
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Experiment, Plan
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import DEFAULT_REASONING_TOKENS, PLACEBO, TREATMENT
from upliftbench.spec.records import Grade
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import Example, LoadedTask, LoadedTaskSet
from upliftbench.spec.tree import File, Tree, text_of, tree_digest
from upliftbench.tasks.faults import script_in, script_names
from upliftbench.workspace.bubblewrap import PATH
from upliftbench.workspace.sandbox import require_sandbox, sandbox_for
from upliftbench.workspace.trees import overlay
from upliftbench.workspace.trial import SKILLS, SetupError, task_workspace

# A missing runner shows at once, and tests may rightly hang until the task is done.
UNSOLVED_SECONDS = 15
_LOG_CHARACTERS = 300
MOST_OF_A_KIND = 2
_REQUIREMENT = re.compile(r"^[ \t]*([A-Za-z0-9][\w.-]*)(?:[ \t\[=<>!~@][^;\n]*)?$", re.MULTILINE)
_IMPORT = re.compile(r"^(?:import (\w+)|from (\w+)[\w.]* import )", re.MULTILINE)
_BOILERPLATE = re.compile(r"\.|__init__|licen[cs]e|notice|requirements|package", re.IGNORECASE)
_INTERPRETER = re.compile(r"#! ?(?:\S*/env +(?:-S +)?|\S*/)([\w.+-]+)")


def starting_files(loaded: LoadedTask, context: GradingContext) -> Tree:
    """Return the workspace as the agent finds it."""
    task = loaded.task
    if not task.setup:
        return loaded.fixture
    with task_workspace(task, loaded.fixture, context.sandbox, context.stop) as workspace:
        return workspace.start


def with_example(start: Tree, example: Example, folder: Tree) -> Tree:
    start = overlay(start, folder)
    scripts = {name for name, file in start.items() if file.kind == "executable"}
    files = {
        name: File(text.encode(), "executable" if name in scripts else "file")
        for name, text in example.files.items()
    }
    return overlay(start, files)


def why_not_full(result: Grade) -> str:
    log = " ".join(" ".join(c.log for c in result.checks if c.score < 1).split())
    return log if len(log) <= _LOG_CHARACTERS else f"…{log[-_LOG_CHARACTERS:]}"


@dataclass(frozen=True)
class GraderCheck:
    """A job that tries a task's grader, and returns what is wrong with it.

    It grades the reference solution, or else the untouched workspace.
    """

    loaded: LoadedTask
    sandbox: str

    @property
    def checks(self) -> tuple[Check, ...]:
        """The checks that run a program. Without a solution, a browser has nothing to open."""
        grader = self.loaded.task.grader
        if self.loaded.reference:
            kinds = TestsCheck | VerifierCheck | PageCheck
            return tuple(check for check in grader if isinstance(check, kinds) and check.weight)
        if verifier := self.loaded.task.verifier:
            return (verifier,)
        return tuple(
            check.model_copy(update={"seconds": min(check.seconds, UNSOLVED_SECONDS), "weight": 1})
            for check in grader
            if isinstance(check, TestsCheck)
        )

    @property
    def key(self) -> str:
        loaded = self.loaded
        own = loaded.task.model_dump(include={"setup", "stubs", "network", "examples", "image_id"})
        return content_hash(
            [loaded.grader_digest, tree_digest(loaded.fixture), own, tree_digest(loaded.solution)]
        )

    def __call__(self, services: Services) -> str | None:
        context = GradingContext((), self.sandbox, services.rules.stop)
        loaded = self.loaded
        example = self.loaded.reference or Example()
        try:
            files = with_example(starting_files(loaded, context), example, loaded.solution)
        except SetupError as error:
            return f"its {error}"
        except Exception as error:
            return str(ending_of(error))
        only = replace(loaded, task=loaded.task.model_copy(update={"grader": self.checks}))
        result = grade(
            Submission(only, example.answer, files, example=example, example_files=loaded.solution),
            context,
        )
        if not loaded.reference:
            return result.fault if result.lacks else None
        if result.score is not None and result.score < 1:
            return f"its reference solution scores {result.score:.2g}: {why_not_full(result)}"
        return result.fault


def broken_graders(
    experiment: Experiment, tasks: Iterable[str], executor: Executor, concurrency: int
) -> dict[str, str]:
    """Say, by task, why no answer could be graded fairly where the trials will run."""
    jobs = {
        name: GraderCheck(experiment.tasks[name], experiment.setup.sandbox_name) for name in tasks
    }
    keys = {name: job.key for name, job in jobs.items() if job.checks}
    problems = dict(
        as_they_end(executor, {key: jobs[name] for name, key in keys.items()}, concurrency)
    )
    broken = {}
    for name, key in keys.items():
        if problem := problems[key]:
            broken[name] = problem
    return broken


def _lacking(skill: Skill, *, sandboxed: bool) -> Iterator[tuple[str, str]]:
    """Yield each need of the skill that its commands will lack, with the file that names it.

    Commands get our Python and the system's programs.
    """
    packages = [sysconfig.get_path("purelib")]
    own = {part.removesuffix(".py") for path in skill.files for part in path.split("/")}
    for path, file in skill.resources.items():
        name = PurePosixPath(path).name
        text = text_of(file) or ""
        needs: list[str] = []
        if name == "requirements.txt":
            named = _REQUIREMENT.findall(text)
            needs += [n for n in named if not any(metadata.distributions(name=n, path=packages))]
        elif name == "package.json" and "node_modules" not in own:
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                needs += map(str, json.loads(text)["dependencies"])
        elif name.endswith(".py"):
            modules = {one or other for one, other in _IMPORT.findall(text)}
            modules -= own | sys.stdlib_module_names
            needs += sorted(
                module for module in modules if not PathFinder.find_spec(module, packages)
            )
        if shebang := _INTERPRETER.match(text):
            program = shebang[1]
            is_ours = program in ("python", "python3", "node")
            found = shutil.which(program, path=PATH if sandboxed and not is_ours else None)
            if not found and not program.startswith("python"):
                needs.append(program)
        for need in needs:
            yield need, f"{skill.name}/{path}"


def skill_warnings(experiment: Experiment) -> Iterator[str]:
    if images_of(experiment):  # what an image holds cannot be seen from here
        return
    tasks = (loaded.task for loaded in experiment.tasks.values())
    with_shell = {task.skill for task in tasks if "bash" in task.offered_tools}
    for skill in experiment.skills_of(TREATMENT):
        if with_shell.isdisjoint({None, *skill.aliases}):
            continue
        if needs := dict(_lacking(skill, sandboxed=experiment.setup.sandboxed)):
            yield (
                f"{next(iter(needs.values()))} needs what the agent's commands will lack, so the "
                f"skill may fail through no fault of its own. Install, beside UpliftBench or in a "
                f"task's `setup`: {', '.join(list(needs)[:10])}"
            )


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
            system = system_prompt(assignment_for(experiment, loaded.task, like), SKILLS)
            sizes[name, arm] = tokens(system) + tokens_of_prompt(loaded.task.prompt)
    return sizes


def require_price(spec: ModelSpec, options: RunOptions) -> None:
    if options.max_cost is not None and price_of(spec) is None:
        raise InputError(
            f"--max-cost needs a price, and none is known for {spec.id}; try `upliftbench prices "
            "--update`, or give the model under test a --price IN,OUT"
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
        given = "\n".join([task.prompt, *loaded.fixture])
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
    """A stored experiment gets no new trials if its agent would now meet something else."""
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


def _left_out(taskset: LoadedTaskSet) -> Iterator[str]:
    fix = """`exclude: ["!NAME"]` in a task brings one back"""
    if taskset.key_files:
        yield f"left out of the tasks' files, as key files: {listed(taskset.key_files)}; {fix}"
    if taskset.copies:
        named = listed(taskset.copies)
        yield f"left out of the tasks' files, as copies of what is measured: {named}; {fix}"
    if taskset.locked_keys:
        yield (
            f"the task set was locked with these key files, so they stay in it: "
            f"{listed(taskset.locked_keys)}; raise its `version` to leave them out"
        )


def warnings_for(plan: Plan) -> Iterator[str]:
    experiment = plan.experiment
    config = plan.config
    yield from (one_line(line, None) for line in _left_out(experiment.taskset))
    warnings = list(skill_warnings(experiment))
    yield from warnings[:MOST_OF_A_KIND]
    if more := warnings[MOST_OF_A_KIND:]:
        yield f"and {len(more):,} more such; --select NAME shows a skill's own"
    yield from (english(one) for one in config.caveats if one.id == "caveat.left-out")
    is_pooled = not any(one.task.skill for one in experiment.tasks.values())
    if config.kind == "run" and is_pooled and len(experiment.skills_of(TREATMENT)) > 1:
        yield "no task names its `skill`, so the skills get one verdict together"
    compares = {PLACEBO, TREATMENT} <= set(experiment.arms)
    if (
        compares
        and not config.gated
        and not can_reach_verdict(len(experiment.tasks), config.repeats)
    ):
        yield "even a perfect result could not reach a verdict; add tasks or --repeats"
    if experiment.twin and not experiment.twin.matched:
        gap = experiment.twin.worst_gap_pct
        yield f"the twin is {gap:.1f}% off the skill's tokens, so the verdict will be invalid"
