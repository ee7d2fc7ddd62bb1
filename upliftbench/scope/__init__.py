"""What a run measures: which skills, which copy of each, on which tasks, and against what.

Whatever it was asked about and does not measure is a `LeftOut`, which no gate passes over.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from upliftbench.authoring.new_taskset import is_starter
from upliftbench.harnesses.base import harness_for
from upliftbench.render.labels import labels
from upliftbench.render.plain import listed
from upliftbench.runner.arms import chosen_skills, plugins_to_install
from upliftbench.scope.changes import Changes
from upliftbench.scope.tasks import (
    EVALS,
    Configured,
    TaskFile,
    as_one_set,
    evals_of,
    read_tasks,
    skills_named_in,
    task_files,
    unused_evals,
)
from upliftbench.skills.plugins import plugins_of
from upliftbench.skills.private import left_out_line
from upliftbench.skills.read import Survey, package_folder, read_whole
from upliftbench.skills.revision import open_revision
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Payload
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import EDIT_WORDS
from upliftbench.spec.skill import SKILL_FILE, PluginFiles, Skill
from upliftbench.spec.tasks import LoadedTaskSet
from upliftbench.spec.tier1 import LeftOut
from upliftbench.tasks.read import find_taskset, matching_tasks, read_taskset

Say = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    """What a command asks for, besides a run's options."""

    fail_on: Collection[str] = ()
    configured: Configured | None = None
    with_plugins: bool = True
    edits_only: bool = False
    """Of the skills that changed, only those run that have an old version and differ from it."""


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
    """Those that `edits_only` keeps from running."""


class NothingChanged(InputError):
    """There is nothing to run, which is no failure. `card` holds no measurement."""

    def __init__(self, message: str, card: Card) -> None:
        super().__init__(message)
        self.card = card


def scope_of(
    options: RunOptions, request: Request, say: Say, step: Say, warn: Say | None = None
) -> Scope:
    """Work out what a run measures.

    `step` is told what is being done, which may take a while in a large package. Warnings go to
    `say`, unless `warn` is given.
    """
    with ExitStack() as revisions:
        step("reading the skills")
        return _Choice(options, request, say, warn or say, revisions).scope(step)


def _mains_in(folder: Path) -> Iterator[Path]:
    """The main files in the usual places below a folder, which may be too large to search."""
    for place in (SKILL_FILE, f"*/{SKILL_FILE}", f"skills/*/{SKILL_FILE}"):
        yield from folder.glob(place)


class _Choice:
    """Narrows a package down to a `Scope`, and notes what falls out on the way."""

    def __init__(
        self, options: RunOptions, request: Request, say: Say, warn: Say, stack: ExitStack
    ) -> None:
        assert options.skill
        self._options = options
        self._request = request
        self._say = say
        self._warn = warn
        self._stack = stack
        self._path = options.skill
        self._root = package_folder(options.skill)
        self._found = read_whole(self._path, options.exclude)
        if private := self._found.package.private:
            say(f"note: {left_out_line(private)}")
        context = self._found.context
        if context and context.unfollowed:
            named = listed([one.target for one in context.unfollowed])
            warn(f"warning: not measured, since missing or outside the repository: {named}")
        self._left_out: list[LeftOut] = []
        self._new: tuple[str, ...] = ()
        parts = harness_for(options.harness).CAPABILITIES.parts
        self._can_install = request.with_plugins and "plugins" in parts

    def scope(self, step: Callable[[str], None]) -> Scope:
        options = self._options
        skills = self._skills()
        files = self._task_files()
        since = against = None
        if options.changed:
            step(f"comparing with {options.changed}")
            since = self._changes(options.changed, merge_base=True)
        if options.against:
            step(f"comparing with {options.against}")
            is_the_same = options.against == options.changed
            against = since if is_the_same else self._changes(options.against, merge_base=False)
        # Tasks that name no skill meet them all, so then the package is edited as one.
        together = bool(against and not since) and any(None in skills_named_in(x) for x in files)
        self._leave_out(*self._unseen_skills(skills, since or against))
        for changes in filter(None, dict.fromkeys((since, against))):
            skills = self._with_a_history(skills, changes)
        if against:
            skills = self._matched(skills, against)
        if since and self._request.edits_only:
            skills = self._edited_since(skills, since, files)
        elif since:
            skills = self._changed(skills, since, files)
        elif against and set(self._request.fail_on) <= set(EDIT_WORDS):
            skills = self._edited(skills, against, together)
        step("reading the tasks")
        self._refuse_unclear_copies(skills)
        skills, taskset, file = self._with_tasks(skills, files)
        if changes_since := against or since:
            self._leave_out(*self._without_a_row(skills, taskset, changes_since))
        plugins = self._plugins(skills, taskset, since or against)
        earlier = None
        unedited = tuple[str, ...]()
        if against:
            earlier, unedited = self._earlier(skills, plugins, against, together)
        if options.stop_early and len({one.task.skill for one in taskset.tasks}) > 1:
            self._leave_out(*(LeftOut(name=one.name, why="stop-early") for one in skills))
        left_out = tuple(dict.fromkeys(self._left_out))
        return Scope(
            self._found, skills, taskset, file, plugins, earlier, unedited, left_out, self._new
        )

    def _is_untested(self, *names: str | None) -> bool:
        globs = self._options.untested
        return any(name and fnmatchcase(name, glob) for name in names for glob in globs)

    def _leave_out(self, *omitted: LeftOut) -> None:
        self._left_out += (one for one in omitted if not self._is_untested(one.name))

    def _skills(self) -> tuple[Skill, ...]:
        """A skill that is named is run, even if it is listed as untested."""
        options = self._options
        skills = chosen_skills(self._path, options, self._found.package)
        if options.select or (len(skills) == 1 and not options.changed):
            return skills
        return tuple(skill for skill in skills if not self._is_untested(*skill.aliases))

    def _task_files(self) -> list[TaskFile]:
        options = self._options
        if options.taskset and not self._request.configured:
            return [TaskFile(find_taskset(options.taskset), is_whole=True)]
        every_one = bool(options.changed or options.against)
        skills = self._found.package.skills
        return task_files(self._root, skills, self._request.configured, every_one=every_one)

    def _unseen_skills(self, skills: Sequence[Skill], changes: Changes | None) -> Iterator[LeftOut]:
        """Skills that an agent would load from this package, and that were not read."""
        found = self._found
        for link, end in found.listing.links.items():
            place = self._root / link
            is_a_skill = end is None and (place.name == SKILL_FILE or any(_mains_in(place)))
            is_asked_about = not self._options.select and (not changes or changes.has_touched(link))
            if is_a_skill and is_asked_about:
                yield LeftOut(name=link, why="symlink")
        # A stray copy must not stand for the one that agents load, where git ignores that one.
        strays = {
            skill.aliases[1]: found.main_files[skill.path]
            for skill in skills
            if not (
                found.main_files[skill.path].is_where_agents_look or skill.path in found.shipped
            )
        }
        if not strays:
            return
        for folder in found.package.private:
            for main in _mains_in(self._root / folder):
                stray = strays.get(main.parent.name)
                if stray and main.read_bytes().split() != stray.file.data.split():
                    name = main.parent.relative_to(self._root).as_posix()
                    yield LeftOut(name=name, why="ignored-copy", detail=stray.folder)

    # What has changed

    def _changes(self, ref: str, *, merge_base: bool) -> Changes:
        flag = "--changed" if merge_base and not self._request.edits_only else "--against"
        opened = open_revision(self._path, ref, flag=flag, merge_base=merge_base)
        return Changes(self._stack.enter_context(opened), ref, self._found, self._options)

    def _with_a_history(self, skills: Sequence[Skill], changes: Changes) -> tuple[Skill, ...]:
        self._leave_out(*changes.unmeasured(skills))
        if not self._options.select:
            self._leave_out(*changes.left_their_tasks())
        return tuple(skill for skill in skills if not changes.is_ignored(skill))

    def _matched(self, skills: tuple[Skill, ...], changes: Changes) -> tuple[Skill, ...]:
        """A new skill is set against having none. That would excuse one that was only renamed."""
        gone = [name for name in changes.may_have_been() if not self._is_untested(name)]
        if not gone:
            return skills
        for skill in skills:
            if not changes.earlier(skill):
                self._leave_out(LeftOut(name=gone[0], why="unmatched", detail=skill.name))
        return tuple(filter(changes.earlier, skills))

    def _in_edited_plugins(self, skills: Sequence[Skill], changes: Changes) -> list[Skill]:
        """Find the skills that run because their plugin changed, and note what no run can show."""
        holding = {self._found.plugin_of(skill.path) for skill in skills}
        measurable = changes.edited_plugins & holding if self._can_install else set()
        unmeasured = changes.plugins_with_other_changes() | (changes.edited_plugins - measurable)
        for plugin in plugins_of(self._found):
            is_asked_about = plugin.folder in holding or not self._options.select
            if plugin.folder in unmeasured and is_asked_about:
                name = plugin.settings.get("name") or self._found.package.name
                self._leave_out(LeftOut(name=f"plugin:{name}", why="not-installed"))
        return [skill for skill in skills if self._found.plugin_of(skill.path) in measurable]

    def _differing(self, skills: Sequence[Skill], changes: Changes) -> tuple[Skill, ...]:
        """Return the skills that were edited, or whose plugin was."""
        in_plugins = {skill.path for skill in self._in_edited_plugins(skills, changes)}
        return tuple(x for x in skills if x.path in in_plugins or changes.is_edited(x))

    def _changed(
        self, skills: tuple[Skill, ...], changes: Changes, files: Sequence[TaskFile]
    ) -> tuple[Skill, ...]:
        paths = {skill.path for skill in skills}
        files = [file for file in files if not file.owner or file.owner.path in paths]
        retested = changes.skills_with_changed_tasks(files)
        retested |= changes.lost_their_tasks(skills, files)
        in_plugins = {skill.path for skill in self._in_edited_plugins(skills, changes)}
        changed = tuple(
            skill
            for skill in skills
            if changes.is_edited(skill)
            or skill.path in in_plugins
            or retested & {None, *skill.aliases}
        )
        self._note_removed(changes, files)
        if not changed:
            raise self._nothing(f"No skill or task has changed since {self._options.changed}")
        self._say(f"Changed since {self._options.changed}: {listed([x.name for x in changed])}")
        return changed

    def _edited_since(
        self, skills: tuple[Skill, ...], changes: Changes, files: Sequence[TaskFile]
    ) -> tuple[Skill, ...]:
        ref = self._options.changed
        self._new = tuple(skill.name for skill in skills if not changes.earlier(skill))
        known = [skill for skill in skills if changes.earlier(skill)]
        edited = self._differing(known, changes)
        self._note_removed(changes, files)
        if edited:
            self._say(f"Edited since {ref}: {listed([skill.name for skill in edited])}")
            return edited
        if self._new:
            raise self._nothing(f"There is no old version of {listed(self._new)} at {ref}")
        raise self._nothing(f"No skill has been edited since {ref}")

    def _edited(
        self, skills: tuple[Skill, ...], changes: Changes, together: bool
    ) -> tuple[Skill, ...]:
        """No trial is paid for to set a skill against itself."""
        edited = self._differing(skills, changes)
        if together and skills and (edited or self._removed_from_all(changes)):
            return skills
        self._note_removed(changes, self._task_files())
        if not edited:
            raise self._nothing(f"No skill differs from {self._options.against}")
        if len(edited) < len(skills):
            self._say(f"Edited since {self._options.against}: {listed([x.name for x in edited])}")
        return edited

    def _removed_from_all(self, changes: Changes) -> list[Skill]:
        if self._options.select:
            return []
        return [skill for skill in changes.removed if not self._is_untested(*skill.aliases)]

    def _note_removed(self, changes: Changes, files: Sequence[TaskFile]) -> None:
        removed = self._removed_from_all(changes)
        if removed:
            self._say(f"Removed: {listed([skill.name for skill in removed])}")
            tested = {name for file in files for name in skills_named_in(file)}
            for skill in removed:
                if tested & {None, *skill.aliases}:
                    self._leave_out(LeftOut(name=skill.name, why="removed"))

    def _nothing(self, why: str) -> InputError:
        """Nothing is left to run. That is a fault only if something was left out."""
        if self._left_out:
            return self._only_left_out()
        card = Card(package=PackageInfo(name=self._found.package.name))
        return NothingChanged(f"{why}, so nothing was run.", card)

    def _only_left_out(self) -> InputError:
        first = labels("en").left_out(self._left_out[0], with_fix=True)
        return InputError(f"nothing can be measured: {first}")

    # Which copy, and which tasks

    def _refuse_unclear_copies(self, skills: Sequence[Skill]) -> None:
        paths = {skill.path for skill in skills}
        found = self._found
        for copy, kept in found.copies:
            is_settled = kept.folder in found.shipped and copy.folder not in found.shipped
            if (
                kept.folder in paths
                and found.set_aside[copy.path] == "mirror"
                and copy.is_where_agents_look
                and not (is_settled or self._is_untested(copy.folder))
                and copy.parts.body.split() != kept.parts.body.split()
            ):
                raise InputError(
                    f"{kept.folder} and {copy.folder} are both the skill {kept.name}, and differ; "
                    "make them the same, or --exclude the one that is not to be measured"
                )

    def _with_tasks(
        self, skills: tuple[Skill, ...], files: Sequence[TaskFile]
    ) -> tuple[tuple[Skill, ...], LoadedTaskSet, Path | None]:
        options = self._options
        package = self._found.package
        is_narrowed = len(skills) < len(package.skills)
        paths = {skill.path for skill in skills}
        names = {x for one in skills for x in one.aliases}
        files = [file for file in files if not file.owner or file.owner.path in paths]
        if is_narrowed and len(files) > 1:
            files = [file for file in files if skills_named_in(file) & {None, *names}]
        if not skills and not self._left_out:
            raise InputError("--untested leaves no skill to run; name one with --select")
        if not skills:
            raise self._only_left_out()
        if not files:
            self._leave_out(*(LeftOut(name=one.name, why="no-tasks") for one in skills))
            if options.changed and self._left_out:
                raise self._only_left_out()
            self._name_unread_files(self._found.package.skills)
            raise InputError(
                f"{self._path} has no {EVALS}, so there are no tasks to run; give --taskset PATH "
                "or NAME, or have a model propose some: upliftbench taskset draft "
                f"{self._path} --model MODEL"
            )
        whole = files[0].path if len(files) == 1 and files[0].is_whole else None
        if whole:
            taskset = read_taskset(whole, options.task)
            self._name_unused_evals(skills, whole)
        else:
            tasks = read_tasks(files, package, self._root, options.exclude)
            self._leave_out(*(x for x in tasks.left_out if x.skill is None or x.skill in names))
            taskset = as_one_set(files, tasks, package, self._say, self._warn)
        self._leave_out(*self._without_tasks(skills, taskset, whole))
        tested = {one.task.skill for one in taskset.tasks}
        if is_narrowed or options.changed:
            skills = tuple(skill for skill in skills if tested & {None, *skill.aliases})
        if not skills:
            raise self._nothing("The skills that are left are listed as untested")
        return skills, taskset, whole

    def _name_unused_evals(self, skills: Sequence[Skill], used: Path) -> None:
        if len(self._found.package.skills) > 1:
            own = ((skill.name, evals_of(self._root, skill)) for skill in skills)
            if names := [name for name, file in own if file and not file.path.samefile(used)]:
                self._say(f"note: {used} is run, and not the own evals of {listed(names)}")

    def _name_unread_files(self, skills: Sequence[Skill]) -> None:
        untested = (skill for skill in skills if not evals_of(self._root, skill))
        if files := [str(file) for skill in untested for file in unused_evals(self._root, skill)]:
            how = "`upliftbench taskset import FILE` makes a task set of one"
            self._say(f"note: not used, since `run` looks for other names: {listed(files)}; {how}")

    def _without_tasks(
        self, skills: Sequence[Skill], taskset: LoadedTaskSet, file: Path | None
    ) -> Iterator[LeftOut]:
        tested = {one.task.skill for one in taskset.tasks}
        explained = {one.name for one in self._left_out}
        known = {alias for skill in self._found.package.skills for alias in skill.aliases}
        for skill in skills:
            if file and is_starter(file):
                yield LeftOut(name=skill.name, why="starter-tasks", detail=file.as_posix())
            elif not tested & {None, *skill.aliases} and skill.name not in explained:
                self._name_unread_files([skill])
                yield LeftOut(name=skill.name, why="no-tasks", skill=skill.name)
        for name in sorted(filter(None, tested - known - explained)):
            if not self._options.select:
                yield LeftOut(name=name, why="unknown-skill")

    def _without_a_row(
        self, skills: Sequence[Skill], taskset: LoadedTaskSet, changes: Changes
    ) -> Iterator[LeftOut]:
        """Changed skills whose loss no row would show, although the set has tasks for them."""
        options = self._options
        tasks = [loaded.task for loaded in taskset.tasks]
        ids = matching_tasks([task.id for task in tasks], options.task) if options.task else None
        before_filters = {task.skill for task in tasks}
        tested = {
            task.skill
            for task in tasks
            if options.split in (None, task.split) and (ids is None or task.id in ids)
        }
        others = [x for x in self._found.package.skills if not self._is_untested(*x.aliases)]
        is_alone = len(others) <= 1 or len(options.select) == 1
        for skill in skills:
            if tested.intersection(skill.aliases) or (is_alone and None in tested):
                continue
            if before_filters.intersection(skill.aliases):
                yield LeftOut(name=skill.name, why="filtered", skill=skill.name)
            elif None in tested and changes.is_edited(skill):
                yield LeftOut(name=skill.name, why="shared-tasks", skill=skill.name)

    # The arms

    def _plugins(
        self, skills: Sequence[Skill], taskset: LoadedTaskSet, changes: Changes | None
    ) -> tuple[PluginFiles, ...] | None:
        """A plugin's parts act on every task, so they would blur the verdict of one skill."""
        tested = {one.task.skill for one in taskset.tasks}
        is_whole = len(skills) == len(self._found.package.skills) and not self._options.select
        is_whole &= tested == {None} or len(skills) == len(tested) == 1
        is_edited = bool(changes and self._in_edited_plugins(skills, changes))
        if self._can_install and (is_whole or is_edited):
            return plugins_to_install(self._found, skills, self._options.db)
        return None

    def _earlier(
        self,
        skills: Sequence[Skill],
        plugins: tuple[PluginFiles, ...] | None,
        changes: Changes,
        together: bool,
    ) -> tuple[Payload | None, tuple[str, ...]]:
        """Build the arm of --against, and name the skills that are the same in it."""
        old = [earlier for skill in skills if (earlier := changes.earlier(skill))]
        removed = self._removed_from_all(changes) if together else []
        if not (old or removed or self._options.changed):
            raise InputError(f"{self._path} does not exist at {self._options.against}")
        has_edited_plugin = plugins is not None and bool(changes.edited_plugins)
        same = [] if has_edited_plugin else [x.name for x in skills if not changes.is_edited(x)]
        if len(same) == len(skills) and not removed:
            self._say(f"No skill differs from {self._options.against}, so that version is not run.")
            return None, tuple(same)
        in_order = tuple(sorted([*old, *removed], key=lambda skill: skill.path))
        old_plugins = () if plugins is None else changes.earlier_plugins(skills)
        return Payload(in_order, old_plugins), () if removed else tuple(same)
