"""The plan of `upliftbench run` or `upliftbench check`, from the files that its options name."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from upliftbench.analysis.broken import default_budget
from upliftbench.analysis.own_words import mostly_own_words
from upliftbench.probes.tier0 import StaticOptions, static_card
from upliftbench.render.labels import labels
from upliftbench.render.plain import counted
from upliftbench.runner.arms import check_names_of_variants
from upliftbench.runner.base import Runner
from upliftbench.runner.hints import changed_sections
from upliftbench.runner.plan import make_plan, model_of, stored_plan, with_twin
from upliftbench.runner.plugin_twin import hooks_of
from upliftbench.scope import Request, Scope, scope_of
from upliftbench.scope.tasks import Configured
from upliftbench.skills.covers import section_map
from upliftbench.skills.git import head_commit, origin
from upliftbench.skills.listing import join
from upliftbench.skills.plugins import parts_of
from upliftbench.skills.read import package_folder, survey
from upliftbench.skills.revision import open_revision, usual_base
from upliftbench.spec.base import Phrase, phrase
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.experiment import Plan
from upliftbench.spec.invocation import Invocation
from upliftbench.spec.options import CHECK_OPTIONS, RunOptions
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.skill import CONTEXT_FILES, Package, Skill
from upliftbench.spec.tier1 import Edit
from upliftbench.stats.search import fewest_pairs
from upliftbench.store.plans import experiments
from upliftbench.tasks.agreement import find_agreement
from upliftbench.tasks.read import find_taskset, public_address

# From here on, twins and static probes take many seconds.
LARGE_BYTES = 5_000_000
MOST_IN_A_NAME = 5
MOST_LEFT_OUT = 3


def _unsaid(line: str) -> None:
    pass


def plan_for(
    runner: Runner,
    request: Request = Request(),
    options: RunOptions | None = None,
    *,
    dry_run: bool = False,
    quietly: bool = False,
) -> Plan:
    """Return the plan that the options ask for: a frozen one, or one made from the files.

    A caller that plans the same tasks again asks `quietly` first, so that nothing is said twice.
    """
    options = options or runner.options
    say, warn = (_unsaid, _unsaid) if quietly else (runner.say, runner.warn)
    with runner.planning:
        if options.plan:
            plan = stored_plan(runner.db, options.plan, options)
            if plan.experiment.lacks_twin:
                return replace(plan, experiment=with_twin(runner, plan.experiment))
            return plan
        if options.skill is None:
            raise InputError(
                "no skill given; add --skill PATH, a folder that holds a SKILL.md, "
                "or have `upliftbench init` name it for every command"
            )
        model_of(options)
        check_names_of_variants(options)
        scope = scope_of(options, request, say, runner.planning.step, warn)
        plan = _plan_of(runner, options, scope, dry_run, with_probes=not request.edits_only)
    # A gate that has left something out says so itself, before anything is spent.
    if not request.fail_on:
        for one in scope.left_out[:MOST_LEFT_OUT]:
            warn(f"warning: {labels('en').left_out(one)}")
        if more := scope.left_out[MOST_LEFT_OUT:]:
            warn(f"warning: {len(more):,} more left out, as the card will say")
    known: dict[str, object] = {
        "invocation": Invocation.of("run", _as_it_ran(options, request, scope)),
        "caveats": tuple(_caveats(scope)),
        "left_out": scope.left_out,
        "sections": tuple(section_map(scope.skills, [one.task for one in scope.taskset.tasks])),
        "own_words": mostly_own_words(scope.skills, plan.experiment.taskset.tasks),
        "new_skills": scope.new_skills,
        "gated": bool(request.fail_on or options.changed),
    }
    if not plan.config.package.commit:
        known["edited_from"] = head_commit(package_folder(options.skill))
    if options.against and scope.earlier is None:
        known["unedited_since"] = options.against
    elif options.against:
        unedited = scope.unedited
        known["edit"] = Edit(against=options.against, margin_pp=options.margin, unedited=unedited)
        known["changes"] = tuple(changed_sections(plan.experiment, options.against))
    if file := scope.taskset_file:
        known["taskset_url"] = public_address(file)
        if judges := plan.config.judges:
            agreement = find_agreement(file, plan.experiment.taskset, judges)
            known |= {"agreement": agreement.summary, "agreement_served_by": agreement.served_by}
    return replace(plan, config=plan.config.model_copy(update=known))


def plan_of_check(runner: Runner, configured: Configured | None, trials: int | None) -> Plan:
    """Plan one round of the old and the new version. The search spends the rest of the budget."""
    path = runner.options.skill or _skills_here()
    ref = runner.options.against or usual_base(path)
    if not runner.options.skill and path.is_dir():
        _name_edited_context_files(ref, runner)
    fixed = {"skill": path, "against": ref, "changed": ref, "arms": (TREATMENT,), "repeats": 1}
    request = Request(("worse",), configured, edits_only=True)
    plan = plan_for(runner, request, runner.options.model_copy(update=fixed))
    assert plan.config.edit
    tasks = plan.experiment.tasks.values()
    names = {alias: x.name for x in plan.experiment.skills_of(TREATMENT) for alias in x.aliases}
    by_skill = Counter(names.get(loaded.task.skill or "") for loaded in tasks)
    budget = trials or default_budget(by_skill.values())
    least = 2 * (len(tasks) + fewest_pairs(len(tasks)))
    if budget < least:
        reason = f"{counted(budget, 'trial')} could show no loss on {counted(len(tasks), 'task')}"
        raise IncompleteRunError(reason, next_step=f"give --trials {least} or more.")
    own = {
        "edit": plan.config.edit.model_copy(update={"budget": budget}),
        "invocation": plan.config.invocation.as_command("check", CHECK_OPTIONS).changed(
            trials=trials
        ),
    }
    return replace(plan, config=plan.config.model_copy(update=own))


def _skills_here() -> Path:
    """Return the working folder or, if that has no skill, its context file."""
    files = [Path(name) for name in CONTEXT_FILES if Path(name).is_file()]
    return files[0] if files and not survey(Path()).package.skills else Path()


def _name_edited_context_files(ref: str, runner: Runner) -> None:
    if files := [name for name in CONTEXT_FILES if Path(name).is_file()]:
        with open_revision(Path(), ref, merge_base=True) as revision:
            for name in files:
                if revision.touches(Path(name)):
                    runner.say(f"note: {name} has changed, and is checked only by --skill {name}")


def _as_it_ran(options: RunOptions, request: Request, scope: Scope) -> RunOptions:
    """Return the options with the task set that really ran, for the recorded command.

    The set that upliftbench.yaml names may hold only some of the tasks, or none of them.
    """
    if not request.configured:
        return options
    file = scope.taskset_file
    taskset: str | Path | None = None
    if file and file.samefile(find_taskset(request.configured.taskset)):
        taskset = request.configured.taskset
    elif file:
        taskset = file.parent
    return options.model_copy(update={"taskset": taskset})


def _plan_of(
    runner: Runner, options: RunOptions, scope: Scope, dry_run: bool, *, with_probes: bool
) -> Plan:
    package = scope.found.package
    skills = scope.skills
    is_large = len(package.skills) > 1 and _size(package.skills) > LARGE_BYTES
    # Without twins, no earlier trial could be counted as reused.
    is_first = not (options.db.is_file() and experiments(runner.db))
    runner.planning.step("running the static probes")
    about = _about(options, package, skills, with_probes and not is_large)
    is_narrowed = len(skills) < len(package.skills)
    if not options.select and (is_narrowed or options.changed):
        options = options.model_copy(update={"select": tuple(skill.name for skill in skills)})
    variants = {options.against: scope.earlier} if options.against and scope.earlier else {}
    runner.planning.step("building the arms")
    return make_plan(
        options,
        runner,
        skills,
        scope.taskset,
        about,
        without_twin=dry_run and is_large and is_first and _size(skills) > LARGE_BYTES,
        variants=variants,
        plugins=scope.plugins,
    )


def _caveats(scope: Scope) -> Iterator[Phrase]:
    installed = scope.plugins is not None
    for kind, names in parts_of(scope.found, scope.skills, installed=installed).items():
        yield phrase("caveat.left-out", part=phrase(f"left-out.{kind}"), names=", ".join(names))
    if events := {hook.event for plugin in scope.plugins or () for hook in hooks_of(plugin)}:
        yield phrase("caveat.twin-hooks", names=", ".join(sorted(events)))


def _size(skills: Sequence[Skill]) -> int:
    return sum(len(file.data) for skill in skills for file in skill.files.values())


def _about(options: RunOptions, package: Package, chosen: Sequence[Skill], is_probed: bool) -> Card:
    """Make the static part of a run's card, without running any script."""
    assert options.skill
    if not is_probed:
        files = (join(skill.path, name) for skill in chosen for name in skill.files)
        source = origin(package_folder(options.skill), files)._asdict()
        card = Card(package=PackageInfo(name=package.name, digest=package.digest, **source))
    else:
        card = static_card(options.skill, StaticOptions(exclude=options.exclude, run_scripts=False))
    if len(chosen) == len(package.skills):
        return card
    name = "+".join(skill.name for skill in chosen)
    paths = {skill.path for skill in chosen}
    name = name if len(chosen) <= MOST_IN_A_NAME else f"{len(chosen)} skills"
    return card.narrowed(name, lambda skill: skill.path in paths)
