"""What a run measures: which skills, which copy of each, on which tasks, and against what.

Whatever it was asked about and does not measure is a `LeftOut`, which no gate passes over.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from upliftbench.render.plain import listed
from upliftbench.runner.arms import chosen_skills, plugins_to_install
from upliftbench.scope.changes import Changes
from upliftbench.scope.choice import Choice, NothingChanged, Request, Say
from upliftbench.scope.edited import (
    changed_or_retested,
    edited_skills,
    edited_with_old_version,
    in_edited_plugins,
    matched_with_old,
    with_a_history,
)
from upliftbench.scope.tasks import skills_named_in
from upliftbench.scope.tested import with_tasks, without_a_row
from upliftbench.skills.private import left_out_line
from upliftbench.skills.read import Survey, read_whole
from upliftbench.skills.revision import open_revision
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Payload
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import EDIT_WORDS
from upliftbench.spec.skill import SKILL_FILE, PluginFiles, Skill
from upliftbench.spec.tasks import LoadedTaskSet
from upliftbench.spec.tier1 import LeftOut

__all__ = ["NothingChanged", "Request", "Scope", "scope_of"]


@dataclass(frozen=True)
class Scope:
    found: Survey
    skills: tuple[Skill, ...]
    taskset: LoadedTaskSet
    taskset_file: Path | None
    """None if the tasks were gathered from the skills' own evals."""
    plugins: tuple[PluginFiles, ...] | None
    """None if plugins are not installed in any arm."""
    earlier: Payload | None
    """The arm of --against. None if there is none, or if it would be the treatment again."""
    unedited: tuple[str, ...]
    left_out: tuple[LeftOut, ...]
    new_skills: tuple[str, ...]
    """The skills that `edits_only` does not run, because they have no old version."""


def scope_of(
    options: RunOptions, request: Request, say: Say, step: Say, warn: Say | None = None
) -> Scope:
    """Work out what a run measures.

    `step` is told what is being done, which may take a while in a large package. Warnings go to
    `say`, unless `warn` is given.
    """
    assert options.skill
    step("reading the skills")
    found = read_whole(options.skill, options.exclude)
    warn = warn or say
    if private := found.package.private:
        say(f"note: {left_out_line(private)}")
    if found.context and found.context.unfollowed:
        named = listed([one.target for one in found.context.unfollowed])
        warn(f"warning: not measured, since missing or outside the repository: {named}")
    with ExitStack() as revisions:
        return _scope(Choice(options, request, found, say, warn), revisions, step)


def _scope(choice: Choice, revisions: ExitStack, step: Say) -> Scope:
    options = choice.options
    request = choice.request

    def changes_since(ref: str, *, merge_base: bool) -> Changes:
        flag = "--changed" if merge_base and not request.edits_only else "--against"
        opened = open_revision(choice.path, ref, flag=flag, merge_base=merge_base)
        return Changes(revisions.enter_context(opened), ref, choice.found, options)

    skills = _skills(choice)
    files = choice.task_files()
    since = against = None
    if options.changed:
        step(f"comparing with {options.changed}")
        since = changes_since(options.changed, merge_base=True)
    if options.against:
        step(f"comparing with {options.against}")
        is_the_same = options.against == options.changed
        against = since if is_the_same else changes_since(options.against, merge_base=False)
    # Tasks that name no skill meet them all, so then the package is edited as one.
    together = bool(against and not since) and any(None in skills_named_in(x) for x in files)
    choice.leave_out(*_unseen_skills(choice, skills, since or against))
    if since:
        skills = with_a_history(choice, skills, since)
    if against and against is not since:
        skills = with_a_history(choice, skills, against)
    if against:
        skills = matched_with_old(choice, skills, against)
    new_skills: tuple[str, ...] = ()
    if since and request.edits_only:
        new_skills = tuple(skill.name for skill in skills if not since.earlier(skill))
        skills = edited_with_old_version(choice, skills, since, files, new_skills)
    elif since:
        skills = changed_or_retested(choice, skills, since, files)
    elif against and set(request.fail_on) <= set(EDIT_WORDS):
        skills = edited_skills(choice, skills, against, together)
    step("reading the tasks")
    _refuse_unclear_copies(choice, skills)
    skills, taskset, file = with_tasks(choice, skills, files)
    if changes := against or since:
        choice.leave_out(*without_a_row(choice, skills, taskset, changes))
    plugins = _plugins(choice, skills, taskset, since or against)
    earlier = None
    unedited: tuple[str, ...] = ()
    if against:
        earlier, unedited = _earlier(choice, skills, plugins, against, together)
    if options.stop_early and len({one.task.skill for one in taskset.tasks}) > 1:
        choice.leave_out(*(LeftOut(name=one.name, why="stop-early") for one in skills))
    left_out = tuple(dict.fromkeys(choice.left_out))
    return Scope(
        choice.found, skills, taskset, file, plugins, earlier, unedited, left_out, new_skills
    )


def _skills(choice: Choice) -> tuple[Skill, ...]:
    """Return the skills that were asked for. One that is named runs even if it is --untested."""
    options = choice.options
    skills = chosen_skills(choice.path, options, choice.found.package)
    if options.select or (len(skills) == 1 and not options.changed):
        return skills
    return tuple(skill for skill in skills if not choice.is_untested(*skill.aliases))


def _mains_in(folder: Path) -> Iterator[Path]:
    """Yield the SKILL.md files in a folder's usual places. A full search could take too long."""
    for place in (SKILL_FILE, f"*/{SKILL_FILE}", f"skills/*/{SKILL_FILE}"):
        yield from folder.glob(place)


def _unseen_skills(
    choice: Choice, skills: Sequence[Skill], changes: Changes | None
) -> Iterator[LeftOut]:
    """Yield the skills that an agent would load from this package, but that were not read."""
    found = choice.found
    for link, end in found.listing.links.items():
        place = choice.root / link
        is_a_skill = end is None and (place.name == SKILL_FILE or any(_mains_in(place)))
        is_asked_about = not choice.options.select and (not changes or changes.has_touched(link))
        if is_a_skill and is_asked_about:
            yield LeftOut(name=link, why="symlink")
    # A stray copy must not stand for the one that agents load, where git ignores that one.
    strays = {
        skill.aliases[1]: found.main_files[skill.path]
        for skill in skills
        if not (found.main_files[skill.path].is_where_agents_look or skill.path in found.shipped)
    }
    if not strays:
        return
    for folder in found.package.private:
        for main in _mains_in(choice.root / folder):
            stray = strays.get(main.parent.name)
            if stray and main.read_bytes().split() != stray.file.data.split():
                name = main.parent.relative_to(choice.root).as_posix()
                yield LeftOut(name=name, why="ignored-copy", detail=stray.folder)


def _refuse_unclear_copies(choice: Choice, skills: Sequence[Skill]) -> None:
    paths = {skill.path for skill in skills}
    found = choice.found
    for copy, kept in found.copies:
        is_settled = kept.folder in found.shipped and copy.folder not in found.shipped
        if (
            kept.folder in paths
            and found.set_aside[copy.path] == "mirror"
            and copy.is_where_agents_look
            and not (is_settled or choice.is_untested(copy.folder))
            and copy.parts.body.split() != kept.parts.body.split()
        ):
            raise InputError(
                f"{kept.folder} and {copy.folder} are both the skill {kept.name}, and differ; "
                "make them the same, or --exclude the one that is not to be measured"
            )


def _plugins(
    choice: Choice, skills: Sequence[Skill], taskset: LoadedTaskSet, changes: Changes | None
) -> tuple[PluginFiles, ...] | None:
    """Return the plugins to install, if the whole package is measured or a plugin was edited.

    A plugin's parts act on every task, so they would otherwise blur the verdict of one skill.
    """
    tested = {one.task.skill for one in taskset.tasks}
    has_every_skill = len(skills) == len(choice.found.package.skills) and not choice.options.select
    has_one_verdict = tested == {None} or len(skills) == len(tested) == 1
    is_whole = has_every_skill and has_one_verdict
    is_edited = bool(changes and in_edited_plugins(choice, skills, changes))
    if choice.can_install and (is_whole or is_edited):
        return plugins_to_install(choice.found, skills, choice.options.db)
    return None


def _earlier(
    choice: Choice,
    skills: Sequence[Skill],
    plugins: tuple[PluginFiles, ...] | None,
    changes: Changes,
    together: bool,
) -> tuple[Payload | None, tuple[str, ...]]:
    """Build the arm of --against, and name the skills that are the same in it."""
    old = [earlier for skill in skills if (earlier := changes.earlier(skill))]
    removed = choice.removed_skills(changes) if together else []
    if not (old or removed or choice.options.changed):
        raise InputError(f"{choice.path} does not exist at {choice.options.against}")
    has_edited_plugin = plugins is not None and bool(changes.edited_plugins)
    same = [] if has_edited_plugin else [x.name for x in skills if not changes.is_edited(x)]
    if len(same) == len(skills) and not removed:
        choice.say(f"No skill differs from {choice.options.against}, so that version is not run.")
        return None, tuple(same)
    in_order = tuple(sorted([*old, *removed], key=lambda skill: skill.path))
    old_plugins = () if plugins is None else changes.earlier_plugins(skills)
    unedited = () if removed else tuple(same)
    return Payload(in_order, old_plugins), unedited
