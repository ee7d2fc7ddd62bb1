"""What has changed since a revision, for the agents and graders that would meet it.

Skills, plugins and tasks are read by the same code at both revisions, and then compared.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from upliftbench.runner.arms import as_installed, paths_named_by, plugins_to_install
from upliftbench.scope.tasks import TaskFile, Tasks, evals_of, read_tasks
from upliftbench.skills.listing import join
from upliftbench.skills.plugins import definitions, plugin_hooks, plugins_of, servers
from upliftbench.skills.read import Survey, package_folder, read_package
from upliftbench.skills.revision import Revision
from upliftbench.spec.errors import InputError
from upliftbench.spec.options import RunOptions
from upliftbench.spec.skill import SKILL_FILE, PluginFiles, Skill
from upliftbench.spec.tasks import LoadedTask
from upliftbench.spec.tier1 import LeftOut
from upliftbench.spec.tree import File, Tree, tree_digest
from upliftbench.tasks.read import parse_taskset

# These decide when an agent loads a skill. A forced skill is loaded whatever they say.
_LOADING_FIELDS = ("description", "when_to_use", "disable-model-invocation")


class Changes:
    """Compares the package that was `found` with itself at a revision, which `ref` names."""

    def __init__(self, revision: Revision, ref: str, found: Survey, options: RunOptions) -> None:
        assert options.skill
        self._revision = revision
        self._found = found
        self._options = options
        self._root = package_folder(options.skill)
        if missing := revision.not_checked_out():
            raise InputError(
                f"{missing[0]} has changed since {ref}, but is not in this checkout; "
                "add it with `git sparse-checkout add`, or `git submodule update --init`"
            )
        try:
            self._earlier = revision.survey(options.skill, options.exclude)
        except InputError as error:
            raise InputError(f"at {ref}: {error}") from None
        self._old_versions = self._matched()

    # Which skill is which

    def _matched(self) -> dict[str, Skill]:
        """Find each skill's old version, keyed by today's path. The surest sign is tried first."""
        signs: Sequence[Callable[[Skill, bool], Hashable]] = (
            lambda skill, _: (skill.name, skill.path),
            lambda skill, _: skill.name,
            lambda skill, _: skill.path,
            lambda skill, _: skill.description,
            lambda skill, _: skill.body,
            self._prompts,
        )
        now = list(self._found.package.skills)
        before = list(self._earlier.package.skills)
        matched: dict[str, Skill] = {}
        for sign in signs:
            if not (now and before):
                break
            alike: defaultdict[Hashable, tuple[list[Skill], list[Skill]]]
            alike = defaultdict(lambda: ([], []))
            for skill in now:
                alike[sign(skill, False)][0].append(skill)
            for skill in before:
                alike[sign(skill, True)][1].append(skill)
            for key, (new, old) in alike.items():
                if key and len(new) == len(old) == 1:
                    matched[new[0].path] = old[0]
            taken = {skill.path for skill in matched.values()}
            now = [skill for skill in now if skill.path not in matched]
            before = [skill for skill in before if skill.path not in taken]
        return matched

    def _prompts(self, skill: Skill, is_old: bool) -> frozenset[str]:
        root = self._old_root if is_old else self._root
        if is_old:
            self._revision.restore([self._root / skill.path])
        file = evals_of(root, skill)
        tasks = self._read(file, root).runnable if file else ()
        return frozenset(loaded.task.prompt for loaded in tasks)

    @property
    def _old_root(self) -> Path:
        return self._revision.as_it_was(self._root.resolve())

    @cached_property
    def removed(self) -> list[Skill]:
        """The skills that the revision had, and that none of today's can be matched with."""
        kept = {skill.path for skill in self._old_versions.values()}
        gone = (skill for skill in self._earlier.package.skills if skill.path not in kept)
        return [as_installed(skill, self._root, self._options.db) for skill in gone]

    def earlier(self, skill: Skill) -> Skill | None:
        """Return its old version, if any, under today's name so that the same tasks reach it."""
        if not (old := self._old_versions.get(skill.path)):
            return None
        installed = as_installed(old, self._root, self._options.db)
        return replace(installed, name=skill.name, path=skill.path)

    def is_edited(self, skill: Skill) -> bool:
        """Whether the run's agent would meet something else than before."""
        old = self.earlier(skill)
        if old is None:
            return True
        if self._loads_differently(old, skill):
            return _as_forced(old) != _as_forced(skill)
        return old.digest != skill.digest

    def _loads_differently(self, old: Skill, new: Skill) -> bool:
        """Whether the fields that a forced run cannot measure have changed."""
        return self._options.activation == "forced" and _loading(old) != _loading(new)

    def is_ignored(self, skill: Skill) -> bool:
        return self._revision.is_ignored(self._root / self._found.main_files[skill.path].path)

    def may_have_been(self) -> list[str]:
        """Name the removed skills that a new one could be, also those outside the package."""
        names = [skill.name for skill in self.removed]
        for path in map(Path, sorted(self._revision.deleted)):
            is_outside = not (self._revision.top / path).is_relative_to(self._root.resolve())
            if path.name == SKILL_FILE and is_outside:
                names.append(path.parent.name)
        return names

    # What no row of a card would show

    def unmeasured(self, skills: Sequence[Skill]) -> Iterator[LeftOut]:
        """Yield the changes that bear on these skills, and that no run can measure."""
        as_read = {skill.path: skill for skill in self._found.package.skills}
        for skill in skills:
            if self.is_ignored(skill):
                yield LeftOut(name=skill.name, why="ignored", skill=skill.name)
            else:
                yield from self._unmeasured_in(as_read[skill.path])
        paths = {skill.path for skill in skills}
        for link, end in self._found.listing.links.items():
            is_theirs = self._found.skill_of(link) in paths
            if end is None and is_theirs and self._revision.touches(self._root / link):
                yield LeftOut(name=link, why="symlink")
        for copy, kept in self._found.copies:
            folder = self._root / copy.folder
            is_used = copy.is_where_agents_look or self._found.set_aside[copy.path] == "translation"
            if kept.folder in paths and is_used and self._revision.touches(folder):
                files = read_package(folder, self._options.exclude).skills[0].files
                if files != as_read[kept.folder].files:
                    yield LeftOut(name=copy.folder, why="copy", detail=kept.folder, skill=kept.name)

    def _unmeasured_in(self, skill: Skill) -> Iterator[LeftOut]:
        old = self._old_versions.get(skill.path)
        if skill.frontmatter.get("hooks") != (old.frontmatter.get("hooks") if old else None):
            yield LeftOut(name=f"hooks:{skill.name}", why="not-installed", skill=skill.name)
        if old and self._loads_differently(old, skill):
            yield LeftOut(name=f"description:{skill.name}", why="description", skill=skill.name)
        if any(pattern.startswith("!") for pattern in self._options.exclude):
            for name in skill.resources:
                path = join(skill.path, name)
                if self._revision.is_ignored(self._root / path):
                    yield LeftOut(name=path, why="ignored", skill=skill.name)

    def has_touched(self, path: str) -> bool:
        return self._revision.touches(self._root / path)

    def left_their_tasks(self) -> Iterator[LeftOut]:
        """Yield the removed skills whose evals are still there.

        Such a skill may have been lost by accident, to a manifest or a misspelt SKILL.md.
        """
        for skill in self.removed:
            if evals_of(self._root, skill):
                yield LeftOut(name=skill.name, why="removed")

    # Plugins

    def earlier_plugins(self, skills: Sequence[Skill]) -> tuple[PluginFiles, ...]:
        old = [
            self._old_versions[skill.path] for skill in skills if skill.path in self._old_versions
        ]
        return plugins_to_install(self._earlier, old, self._options.db)

    def _installed(self, found: Survey) -> dict[str, str]:
        plugins = plugins_to_install(found, found.package.skills, self._options.db)
        return {plugin.folder: tree_digest(_without_version(plugin.files)) for plugin in plugins}

    @cached_property
    def edited_plugins(self) -> set[str]:
        """The folders of the plugins whose hooks, commands or agents have changed."""
        return self._differing(self._installed(self._earlier), self._installed(self._found))

    def plugins_with_other_changes(self) -> set[str]:
        """Return the folders of the plugins that changed in parts that no harness installs."""
        return self._differing(_never_installed(self._earlier), _never_installed(self._found))

    def _differing(self, old: dict[str, str], new: dict[str, str]) -> set[str]:
        """Return the folders that differ. A plugin that is gone has nothing left to measure."""
        folders = {plugin.folder for plugin in plugins_of(self._found)}
        return {folder for folder in folders if old.get(folder) != new.get(folder)}

    # Tasks

    def skills_with_changed_tasks(self, files: Sequence[TaskFile]) -> set[str | None]:
        """Name the skills whose tasks changed. None stands for a task that names no skill."""
        changed: set[str | None] = set()
        for file in files:
            places = _files_behind(file, self._root)
            if not self._revision.touches(*places):
                continue
            self._revision.restore(places)
            now = self._read(file, self._root)
            before = self._old_tasks(file)
            if any(one.why == "unreadable" for one in now.left_out):
                changed.add(file.owner.name if file.owner else None)
            differing = _digests(now.runnable) ^ _digests(before)
            changed |= {skill for skill, *_ in differing}
        return changed

    def lost_their_tasks(self, skills: Sequence[Skill], files: Sequence[TaskFile]) -> set[str]:
        """Name the skills whose own evals were deleted."""
        if not self._revision.deleted:
            return set()
        owners = {file.owner.path for file in files if file.owner}
        bare = (skill for skill in skills if skill.path not in owners)
        return {
            skill.name
            for skill in bare
            if evals_of(self._old_root, skill) and not evals_of(self._root, skill)
        }

    def _read(self, file: TaskFile, root: Path) -> Tasks:
        return read_tasks([file], self._found.package, root, self._options.exclude)

    def _old_tasks(self, file: TaskFile) -> list[LoadedTask]:
        old = file._replace(path=self._revision.as_it_was(file.path))
        if file.owner and not old.path.is_file():
            old = evals_of(self._old_root, file.owner) or old
        # A path that leads back into the checkout would show today's files as the old ones.
        if not old.path.is_file() or self._revision.touches(*_files_behind(old, self._old_root)):
            return []
        return self._read(old, self._old_root).runnable


def _loading(skill: Skill) -> list[list[str]]:
    return [str(skill.frontmatter.get(field) or "").split() for field in _LOADING_FIELDS]


def _as_forced(skill: Skill) -> tuple[str, str, dict[str, object]]:
    settings = {key: x for key, x in skill.frontmatter.items() if key not in _LOADING_FIELDS}
    return skill.body, tree_digest(skill.resources), settings


def _without_version(files: Tree) -> Tree:
    """Drop the version from package.json, since raising it changes nothing that a hook does."""
    if manifest := files.get("package.json"):
        data = re.sub(rb'"version"\s*:\s*"[^"]*"', b"", manifest.data, count=1)
        return {**files, "package.json": File(data)}
    return files


def _digests(tasks: Iterable[LoadedTask]) -> set[tuple[str | None, str, str]]:
    return {(one.task.skill, one.visible_digest, one.grader_digest) for one in tasks}


def _files_behind(file: TaskFile, root: Path) -> list[Path]:
    """List the paths that a file's tasks are made from. If none changed, nor did the tasks."""
    if file.is_imported:
        from upliftbench.authoring.importers.base import roots_of

        skill = (root / file.owner.path).resolve() if file.owner else None
        return [file.path, *roots_of(file.path, skill)]
    names: list[str] = []
    with suppress(InputError):
        taskset, _ = parse_taskset(file.path)
        names += paths_named_by(taskset)
        names += (str(Path(task.dockerfile).parent) for task in taskset.tasks if task.dockerfile)
    return [file.path, *(file.path.parent / name for name in dict.fromkeys(names))]


def _never_installed(found: Survey) -> dict[str, str]:
    """Describe each plugin's servers, output styles and hooks with no command, if it has any."""
    parts = {}
    for plugin in plugins_of(found):
        own: list[object] = [
            (server.name, server.settings)
            for protocol in ("mcp", "lsp")
            for server in servers(found, plugin, protocol)
        ]
        own += [(one.event, one.settings) for one in plugin_hooks(found, plugin) if not one.command]
        own += [x.file.digest for kind, x in definitions(found, plugin) if kind == "output-style"]
        if own:
            parts[plugin.folder] = repr(own)
    return parts
