"""Build the arms: which skills each gets, and which of their files the agent never sees."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from upliftbench.files.documents import parse_yaml
from upliftbench.models.hosts import ServerFacts
from upliftbench.placebo import build_twin, summarize, without_hooks
from upliftbench.runner.loaded_skills import as_loaded
from upliftbench.runner.plugin_twin import hooks_of, plugin_twin
from upliftbench.skills.plugins import read_plugins
from upliftbench.skills.read import Survey, package_folder, read_package, read_whole
from upliftbench.skills.revision import survey_at
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Arm, Experiment, Payload
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import ARMS, BASELINE, PLACEBO, TREATMENT
from upliftbench.spec.skill import Package, PluginFiles, Skill
from upliftbench.spec.tasks import TaskSet
from upliftbench.spec.tree import File, text_of
from upliftbench.store.migrations import APPLICATION_ID
from upliftbench.tasks.read import named_files
from upliftbench.workspace.sandbox import require_sandbox
from upliftbench.workspace.trial import task_workspace

_TASKSET_KEYS = (b"tasks", b"prompt", b"grader")
_BESIDE_A_DATABASE = r"(-wal|-shm|-journal|\.html|(\.\w+)?\.lock)?"


def paths_named_by(taskset: TaskSet) -> Iterator[str]:
    """Yield the paths of a task set's graders, examples and fixtures."""
    yield from named_files(taskset)
    yield from (task.fixture for task in taskset.tasks if isinstance(task.fixture, str))


def _taskset_patterns(folder: Path, name: str, file: File) -> Iterator[str]:
    """Yield patterns for all that belongs to this file, if it is a task set.

    That is the file, its lock and judges' record, and the graders, examples and fixtures it names.
    """
    with suppress(InputError, ValidationError):
        taskset = TaskSet.model_validate(parse_yaml(folder / name, text_of(file) or "").data)
        path = PurePosixPath(name)
        for suffix in (path.suffix, ".lock", ".judges"):
            yield re.escape(str(path.with_suffix(suffix)))
        for named in paths_named_by(taskset):
            target = (folder / name).parent.joinpath(named).resolve()
            if target.is_relative_to(folder):
                yield re.escape(target.relative_to(folder).as_posix()) + "(/.*)?"


def _is_a_run_database(file: File) -> bool:
    application_id = file.data[68:72]  # its place in SQLite's header
    return file.data.startswith(b"SQLite") and application_id == APPLICATION_ID.to_bytes(4)


def without_evaluations(skill: Skill, package: Path, db: Path) -> Skill:
    """Hide a skill's own task sets and run databases from the agent.

    `db` is hidden by its name, since it may still be empty. Other databases have our header.
    """
    folder = (package / skill.path).resolve()
    ours = db.resolve()
    databases = [ours.relative_to(folder).as_posix()] if ours.is_relative_to(folder) else []
    patterns: list[str] = []
    for name, file in skill.resources.items():
        if _is_a_run_database(file):
            databases.append(name)
        elif all(key in file.data.lower() for key in _TASKSET_KEYS):
            patterns += _taskset_patterns(folder, name, file)
    patterns += [re.escape(name) + _BESIDE_A_DATABASE for name in databases]
    if not patterns:
        return skill
    is_hidden = re.compile("|".join(set(patterns))).fullmatch
    hidden = {name for name in skill.resources if is_hidden(name)}
    files = {name: file for name, file in skill.files.items() if name not in hidden}
    return replace(skill, files=files, hidden=(*skill.hidden, *sorted(hidden)))


def as_installed(skill: Skill, package: Path, db: Path) -> Skill:
    """Return the skill as an arm holds it."""
    return without_hooks(without_evaluations(skill, package, db))


Skills = dict[str, tuple[Skill, ...]]


def chosen_skills(
    path: Path, options: RunOptions, package: Package | None = None
) -> tuple[Skill, ...]:
    """Return the skills that --select chooses. Giving their `package` saves reading it again."""
    skills = (package or read_package(path, options.exclude)).skills
    for name in options.select:
        if not any(name in skill.aliases for skill in skills):
            known = ", ".join(skill.name for skill in skills[:20])
            raise InputError(f'{path}: no skill "{name}" to --select; it has: {known}')
    wanted = set(options.select)
    return tuple(
        as_installed(skill, package_folder(path), options.db)
        for skill in skills
        if not wanted or wanted.intersection(skill.aliases)
    )


def check_names_of_variants(options: RunOptions) -> None:
    if options.against in options.variant:
        raise InputError(f'"{options.against}" is the arm of --against; rename the variant')
    for name in filter(None, (*options.variant, options.against)):
        if name.lower() in ARMS:
            raise InputError(f'"{name}" is an arm already; give the variant another name')


def variants_of(options: RunOptions) -> Skills:
    """Read each variant as a whole package, so that descriptions can be compared.

    A revision with no skills gives no variant.
    """
    check_names_of_variants(options)
    variants = {name: chosen_skills(path, options) for name, path in options.variant.items()}
    if options.against and options.skill:
        with survey_at(options.skill, options.against, options.exclude) as earlier:
            if earlier.package.skills:
                variants[options.against] = chosen_skills(options.skill, options, earlier.package)
    return variants


def plugins_to_install(found: Survey, skills: Sequence[Skill], db: Path) -> tuple[PluginFiles, ...]:
    def hidden(plugin: PluginFiles) -> PluginFiles:
        whole = Skill(plugin.name, "", plugin.folder, {}, "", plugin.files)
        return replace(plugin, files=without_evaluations(whole, found.listing.root, db).files)

    return tuple(map(hidden, read_plugins(found, skills)))


def arms_without_placebo(
    treatment: Payload, options: RunOptions, *, with_plugins: bool
) -> dict[str, Arm]:
    """Build the arms that were asked for. The placebo arm, if it is wanted, is there but empty."""
    wanted = {arm.lower() for arm in options.arms}
    if not wanted or not wanted <= set(ARMS):
        raise InputError(f"--arms takes any of {','.join(ARMS)}; add other arms with --variant")
    usual = {BASELINE: Payload(), PLACEBO: Payload(), TREATMENT: treatment}
    chosen = {arm: given for arm, given in usual.items() if arm in wanted}
    for name, path in options.variant.items():
        found = read_whole(path, options.exclude)
        skills = chosen_skills(path, options, found.package)
        plugins = plugins_to_install(found, skills, options.db) if with_plugins else ()
        chosen[name] = Payload(skills, plugins)
    return {name: Arm(name, given) for name, given in chosen.items()}


def placebo_of(
    treatment: Payload, facts: ServerFacts, experiment: Experiment, step: Callable[[str], None]
) -> Arm:
    twin_of = partial(build_twin, count=facts.count, tokenizer=facts.tokenizer)
    twins = []
    for number, skill in enumerate(treatment.skills, 1):
        step(f"writing twin {number:,} of {len(treatment.skills):,}")
        twins.append(twin_of(as_loaded(skill, treatment, experiment)))
    skills = tuple(twin.skill for twin in twins)
    plugins = []
    first = experiment.taskset.tasks[0]
    sandbox = experiment.setup.sandbox_name
    for plugin in treatment.plugins:
        with ExitStack() as stack:
            workspace = None
            if hooks_of(plugin):
                require_sandbox(sandbox, "the plugin's hooks run commands")
                opened = task_workspace(
                    first.task, first.fixture, sandbox, threading.Event(), with_setup=False
                )
                workspace = stack.enter_context(opened)
            placebo_plugin, its_twins = plugin_twin(
                plugin, treatment.skills, twin_of, first.task.prompt, workspace
            )
        plugins.append(placebo_plugin)
        twins += its_twins
    summary = summarize(twins)
    # A plugin's own parts reach every task, so a fault in their twins is every skill's.
    if len(skills) > 1 and all(twin.summary.matched for twin in twins[len(skills) :]):
        unmatched = tuple(twin.skill.name for twin in twins if not twin.summary.matched)
        summary = summary.model_copy(update={"unmatched": unmatched})
    return Arm(PLACEBO, Payload(skills, tuple(plugins)), summary)
