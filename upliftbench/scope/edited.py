"""Narrow the skills down to those that changed, for --changed, --against and `check`."""

from collections.abc import Sequence

from upliftbench.render.plain import listed
from upliftbench.scope.changes import Changes
from upliftbench.scope.choice import Choice
from upliftbench.scope.tasks import TaskFile, skills_named_in
from upliftbench.skills.plugins import plugins_of
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier1 import LeftOut


def with_a_history(choice: Choice, skills: Sequence[Skill], changes: Changes) -> tuple[Skill, ...]:
    """Return the skills that git tracks, and note the changes that no run can measure."""
    choice.leave_out(*changes.unmeasured(skills))
    if not choice.options.select:
        choice.leave_out(*changes.left_their_tasks())
    return tuple(skill for skill in skills if not changes.is_ignored(skill))


def matched_with_old(
    choice: Choice, skills: tuple[Skill, ...], changes: Changes
) -> tuple[Skill, ...]:
    """Leave out the new skills if an old one is gone, since one of them may be it, renamed.

    It would otherwise be compared with having no skill, which would hide a loss.
    """
    gone = [name for name in changes.may_have_been() if not choice.is_untested(name)]
    if not gone:
        return skills
    for skill in skills:
        if not changes.earlier(skill):
            choice.leave_out(LeftOut(name=gone[0], why="unmatched", detail=skill.name))
    return tuple(filter(changes.earlier, skills))


def in_edited_plugins(choice: Choice, skills: Sequence[Skill], changes: Changes) -> list[Skill]:
    """Find the skills that run because their plugin changed, and note what no run can show."""
    holding = {choice.found.plugin_of(skill.path) for skill in skills}
    measurable = changes.edited_plugins & holding if choice.can_install else set()
    unmeasured = changes.plugins_with_other_changes() | (changes.edited_plugins - measurable)
    for plugin in plugins_of(choice.found):
        is_asked_about = plugin.folder in holding or not choice.options.select
        if plugin.folder in unmeasured and is_asked_about:
            name = plugin.settings.get("name") or choice.found.package.name
            choice.leave_out(LeftOut(name=f"plugin:{name}", why="not-installed"))
    return [skill for skill in skills if choice.found.plugin_of(skill.path) in measurable]


def _differing(choice: Choice, skills: Sequence[Skill], changes: Changes) -> tuple[Skill, ...]:
    """Return the skills that were edited, or whose plugin was."""
    in_plugins = {skill.path for skill in in_edited_plugins(choice, skills, changes)}
    return tuple(x for x in skills if x.path in in_plugins or changes.is_edited(x))


def changed_or_retested(
    choice: Choice, skills: tuple[Skill, ...], changes: Changes, files: Sequence[TaskFile]
) -> tuple[Skill, ...]:
    """Return the skills that --changed runs: those that changed, or whose plugin or tasks did."""
    paths = {skill.path for skill in skills}
    files = [file for file in files if not file.owner or file.owner.path in paths]
    retested = changes.skills_with_changed_tasks(files)
    retested |= changes.lost_their_tasks(skills, files)
    edited = {skill.path for skill in _differing(choice, skills, changes)}
    changed = tuple(
        skill for skill in skills if skill.path in edited or retested & {None, *skill.aliases}
    )
    _note_removed(choice, changes, files)
    if not changed:
        raise choice.nothing(f"No skill or task has changed since {choice.options.changed}")
    choice.say(f"Changed since {choice.options.changed}: {listed([x.name for x in changed])}")
    return changed


def edited_with_old_version(
    choice: Choice,
    skills: tuple[Skill, ...],
    changes: Changes,
    files: Sequence[TaskFile],
    new_skills: Sequence[str],
) -> tuple[Skill, ...]:
    """Return the edited skills for `check`, which cannot compare the `new_skills` with anything."""
    ref = choice.options.changed
    known = [skill for skill in skills if changes.earlier(skill)]
    edited = _differing(choice, known, changes)
    _note_removed(choice, changes, files)
    if edited:
        choice.say(f"Edited since {ref}: {listed([skill.name for skill in edited])}")
        return edited
    if new_skills:
        raise choice.nothing(f"There is no old version of {listed(new_skills)} at {ref}")
    raise choice.nothing(f"No skill has been edited since {ref}")


def edited_skills(
    choice: Choice, skills: tuple[Skill, ...], changes: Changes, together: bool
) -> tuple[Skill, ...]:
    """Return the skills that differ from --against, so that none is compared with itself."""
    edited = _differing(choice, skills, changes)
    if together and skills and (edited or choice.removed_skills(changes)):
        return skills
    _note_removed(choice, changes, choice.task_files())
    if not edited:
        raise choice.nothing(f"No skill differs from {choice.options.against}")
    if len(edited) < len(skills):
        choice.say(f"Edited since {choice.options.against}: {listed([x.name for x in edited])}")
    return edited


def _note_removed(choice: Choice, changes: Changes, files: Sequence[TaskFile]) -> None:
    removed = choice.removed_skills(changes)
    if removed:
        choice.say(f"Removed: {listed([skill.name for skill in removed])}")
        tested = {name for file in files for name in skills_named_in(file)}
        for skill in removed:
            if tested & {None, *skill.aliases}:
                choice.leave_out(LeftOut(name=skill.name, why="removed"))
