"""The plan of `upliftbench run`, from the files that its options name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from upliftbench.harnesses import harness_for
from upliftbench.probes.tier0 import StaticOptions, static_card
from upliftbench.render.plain import listed
from upliftbench.runner.arms import chosen_skills, plugins_to_install
from upliftbench.runner.batch import Runner
from upliftbench.runner.plan import command_line, make_plan, model_of, stored_plan, with_twin
from upliftbench.runner.plugin_twin import hooks_of
from upliftbench.skills.git import origin
from upliftbench.skills.listing import join
from upliftbench.skills.plugins import parts_of
from upliftbench.skills.read import Survey, package_folder, read_whole
from upliftbench.spec.base import Phrase, phrase
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Plan
from upliftbench.spec.options import RunOptions
from upliftbench.spec.skill import Package, PluginFiles, Skill
from upliftbench.store.plans import experiments
from upliftbench.tasks.agreement import find_agreement
from upliftbench.tasks.read import find_taskset, public_address, read_taskset

# From here on, twins and static probes take many seconds.
LARGE_BYTES = 5_000_000
MOST_IN_A_NAME = 5


class NothingChanged(InputError):
    """--changed leaves nothing to run, which is no failure. `card` holds no measurement."""

    def __init__(self, message: str, card: Card) -> None:
        super().__init__(message)
        self.card = card


def plan_for(
    runner: Runner,
    options: RunOptions | None = None,
    *,
    dry_run: bool = False,
    with_plugins: bool = True,
) -> Plan:
    """The plan that a runner's options ask for: a frozen one, or one made from the files."""
    asked = options = options or runner.options
    if options.plan:
        plan = stored_plan(runner.db, options.plan, options)
        if plan.experiment.lacks_twin:
            return replace(plan, experiment=with_twin(runner, plan.experiment))
        return plan
    if (path := options.skill) is None:
        raise InputError(
            "no skill given; add --skill PATH, a folder that holds a SKILL.md, "
            "or have `upliftbench init` name it for every command"
        )
    model_of(options)
    found = read_whole(path, options.exclude)
    package = found.package
    if options.changed:
        options = options.model_copy(update={"select": _changed(runner, options, found)})
    skills = chosen_skills(path, options, package)
    _name_other_versions(runner, found, skills)
    if options.taskset:
        taskset = read_taskset(options.taskset, options.task)
        if len(package.skills) > 1:
            _name_unused_evals(runner, options, skills)
    else:
        from upliftbench.authoring.own_evals import own_taskset

        taskset = own_taskset(path, runner.say, options.exclude, options.select, package)
    is_large = len(package.skills) > 1 and _size(package.skills) > LARGE_BYTES
    # Without twins, no earlier trial could be counted as reused.
    is_first = not (options.db.is_file() and experiments(runner.db))
    # A plugin's parts act on every task, so they would blur the verdict of one skill.
    is_whole = not options.select and len({one.task.skill for one in taskset.tasks}) == 1
    is_whole &= len(skills) == 1 or not taskset.tasks[0].task.skill
    with_plugins &= is_whole and "plugins" in harness_for(options.harness).CAPABILITIES.parts
    plugins = plugins_to_install(found, skills, options.db) if with_plugins else None
    plan = make_plan(
        options,
        runner,
        skills,
        taskset,
        _about(options, package, skills, is_large),
        without_twin=dry_run and is_large and is_first and _size(skills) > LARGE_BYTES,
        plugins=plugins,
    )
    known: dict[str, object] = {"command": command_line(["run"], asked)}
    known["caveats"] = tuple(_caveats(found, skills, plugins))
    if options.taskset:
        file, judges = find_taskset(options.taskset), plan.config.judges
        agreement = find_agreement(file, plan.experiment.taskset, judges) if judges else None
        known |= {"agreement": agreement, "taskset_url": public_address(file)}
    return replace(plan, config=plan.config.model_copy(update=known))


def _caveats(
    found: Survey, skills: Sequence[Skill], plugins: Sequence[PluginFiles] | None
) -> Iterator[Phrase]:
    for kind, names in parts_of(found, skills, installed=plugins is not None).items():
        yield phrase("caveat.left-out", part=phrase(f"left-out.{kind}"), names=", ".join(names))
    if events := {hook.event for plugin in plugins or () for hook in hooks_of(plugin)}:
        yield phrase("caveat.twin-hooks", names=", ".join(sorted(events)))


def _name_other_versions(runner: Runner, found: Survey, skills: Sequence[Skill]) -> None:
    """Which of two versions is the skill is a guess, so the user must hear of it."""
    paths = {skill.path for skill in skills}
    if pairs := [
        f"{kept.folder} and not {copy.folder}"
        for copy, kept in found.copies
        if kept.folder in paths
        and found.set_aside[copy.path] == "mirror"
        and copy.parts.body.split() != kept.parts.body.split()
    ]:
        runner.say(
            f"warning: a skill has copies whose text differs, and this measures {listed(pairs)}; "
            "to measure the other, give its folder to --skill, or --exclude the first"
        )


def _name_unused_evals(runner: Runner, options: RunOptions, skills: Sequence[Skill]) -> list[str]:
    from upliftbench.authoring.own_evals import evals_of

    assert options.skill and options.taskset
    used, root = find_taskset(options.taskset), package_folder(options.skill)
    files = {skill.name: evals_of(root / skill.path) for skill in skills}
    if names := [name for name, file in files.items() if file and not file.samefile(used)]:
        runner.say(
            f"warning: the tasks of {options.taskset} are run, and not the own evals of "
            f"{listed(names)}; to run those, leave out --taskset, and `taskset` in upliftbench.yaml"
        )
    return names


def _size(skills: Sequence[Skill]) -> int:
    return sum(len(file.data) for skill in skills for file in skill.files.values())


def _changed(runner: Runner, options: RunOptions, found: Survey) -> tuple[str, ...]:
    from upliftbench.authoring.changed import changed_copies, changed_skills, has_tasks

    assert options.skill and options.changed
    package = found.package
    names = changed_skills(options.skill, options.changed, options.taskset, options.exclude)
    if copies := changed_copies(options.skill, options.changed, found, names):
        runner.say(
            f"warning: these changed, but are copies of skills that did not: {listed(copies)}; "
            "to measure a copy, give its folder to --skill"
        )
    chosen = [one for one in chosen_skills(options.skill, options, package) if one.name in names]
    testable = has_tasks(options.skill, options.taskset)
    idle = [one for one in chosen if not testable(one)]
    unused = _name_unused_evals(runner, options, idle) if options.taskset else []
    if untested := [one.name for one in idle if one.name not in unused]:
        runner.say(
            f"warning: these changed, and have no tasks: {listed(untested)}; "
            "`upliftbench taskset draft SKILL` writes some"
        )
    if not (names := tuple(one.name for one in chosen if testable(one))):
        message = f"No skill with tasks has changed since {options.changed}, so nothing was run."
        raise NothingChanged(message, Card(package=PackageInfo(name=package.name)))
    runner.say(f"Changed since {options.changed}: {listed(names)}")
    return names


def _about(options: RunOptions, package: Package, chosen: Sequence[Skill], is_large: bool) -> Card:
    """The static part of a run's card. No script runs, and a large package is not probed."""
    assert options.skill
    if is_large:
        files = (join(skill.path, name) for skill in chosen for name in skill.files)
        source = origin(package_folder(options.skill), files)._asdict()
        card = Card(package=PackageInfo(name=package.name, digest=package.digest, **source))
    else:
        card = static_card(options.skill, StaticOptions(exclude=options.exclude, run_scripts=False))
    if len(chosen) == len(package.skills):
        return card
    name, paths = "+".join(skill.name for skill in chosen), {skill.path for skill in chosen}
    name = name if len(chosen) <= MOST_IN_A_NAME else f"{len(chosen)} skills"
    return card.narrowed(name, lambda skill: skill.path in paths)
