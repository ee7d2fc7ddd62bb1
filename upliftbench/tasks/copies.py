"""Take what is measured out of the tasks' files, which every arm gets."""

import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from upliftbench.skills.context import imports_in
from upliftbench.skills.discover import MainFile
from upliftbench.skills.listing import ancestors, parent
from upliftbench.skills.plugins import plugin_name
from upliftbench.skills.private import BroughtBack
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Payload
from upliftbench.spec.skill import (
    PLUGIN_HOOKS,
    PLUGIN_MANIFEST,
    SKILL_FILE,
    PluginFiles,
    Skill,
    is_context_file,
)
from upliftbench.spec.tasks import LoadedTask, LoadedTaskSet
from upliftbench.spec.tree import File, Tree, text_of

# A document that holds this much of another, by the characters of their lines, is a copy of it.
SHARE_OF_A_COPY = 0.8
# Less text than this, such as a heading, is in many documents by chance.
LEAST_CHARACTERS = 20
# A text is found by this many of its longest lines, since its short ones are in every document.
LINES_INDEXED = 8
_DOCUMENT = re.compile(
    r"(?:\.(?:md|mdx|mdc|markdown|rst|adoc|txt)|rules)(?:~|\.(?:bak|orig|old|tmpl))?$", re.I
)
_FOR_A_BUILD = re.compile(r"(?:requirements|constraints|CMakeLists)[^/]*\.txt$", re.I)
# A skill and a task may well share these, as an input or as boilerplate.
_NO_INSTRUCTIONS = re.compile(
    r"example|template|sample|(?:^|/)(?:assets/|licen[cs]e|notice|readme|changelog)", re.I
)
_EVERY_TASK = ""


def _is_document(path: str) -> bool:
    return bool(_DOCUMENT.search(path)) and not _FOR_A_BUILD.search(path)


def _lines(text: str) -> set[str]:
    """Return the text's distinct lines, with their spacing evened out.

    Each @ is dropped, since a context file's imports lose theirs when it is read.
    """
    return {" ".join(line.replace("@", "").split()) for line in text.splitlines()} - {""}


def _size(lines: Iterable[str]) -> int:
    return sum(map(len, lines))


class _Copy(NamedTuple):
    path: str
    """The path of a file, or of a folder with a closing slash."""
    owner: str
    """The name of the skill that it is a copy of, or `_EVERY_TASK`."""
    may_be_input: bool = False
    """It is a copy of one resource, which a task whose prompt names it needs in every arm."""


class _Text(NamedTuple):
    owner: str
    lines: set[str]
    is_resource: bool


class _Measured:
    """The skills and plugins of all arms, indexed so that each file is searched once."""

    def __init__(self, payloads: Sequence[Payload]) -> None:
        self._skills: dict[str, list[Skill]] = defaultdict(list)
        self._plugins: dict[str, list[PluginFiles]] = defaultdict(list)
        self._texts: list[_Text] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._found: dict[int, list[_Copy]] = {}
        self.contexts: list[Skill] = []
        for payload in payloads:
            for skill in payload.skills:
                self._add_skill(skill)
            for plugin in payload.plugins:
                self._plugins[plugin.name].append(plugin)
                self._add_documents(_EVERY_TASK, plugin.files)

    def _add_skill(self, skill: Skill) -> None:
        if skill.is_context:
            self.contexts.append(skill)
            self._add_text(_EVERY_TASK, skill.body, is_resource=False)
        else:
            self._skills[skill.name].append(skill)
            self._add_text(skill.name, skill.body, is_resource=False)
            self._add_documents(skill.name, skill.resources)

    def _add_documents(self, owner: str, files: Tree) -> None:
        for path, file in files.items():
            if _is_document(path) and not _NO_INSTRUCTIONS.search(path):
                self._add_text(owner, text_of(file) or "", is_resource=True)

    def _add_text(self, owner: str, text: str, *, is_resource: bool) -> None:
        lines = _lines(text)
        if _size(lines) >= LEAST_CHARACTERS:
            for line in sorted(lines, key=lambda line: (-len(line), line))[:LINES_INDEXED]:
                self._holders[line].append(len(self._texts))
            self._texts.append(_Text(owner, lines, is_resource))

    def _by_text(self, path: str, file: File) -> Iterator[_Copy]:
        lines = _lines(text_of(file) or "")
        for number in {number for line in lines for number in self._holders.get(line, ())}:
            text = self._texts[number]
            if _size(text.lines & lines) >= SHARE_OF_A_COPY * _size(text.lines):
                yield _Copy(path, text.owner, text.is_resource)

    def _versions(self, tree: Tree, path: str) -> Iterator[_Copy]:
        """Yield the files of the skill whose SKILL.md is at `path`, if its name is measured."""
        folder = parent(path)
        name = ""
        with suppress(InputError):
            name = MainFile(path, tree[path], folder.rpartition("/")[2]).name
        if name not in self._skills:
            return
        if folder != ".":
            yield _Copy(f"{folder}/", name)
            return
        # A skill at a project's top has the project's own files for resources, and those stay.
        yield _Copy(path, name)
        body = text_of(tree[path]) or ""
        for inner in tree:
            is_named = inner in body and (_is_document(inner) or inner.startswith("scripts/"))
            if is_named or inner.startswith(("reference/", "references/")):
                yield _Copy(inner, name, may_be_input=True)

    def _packed(self, path: str, file: File) -> Iterator[_Copy]:
        with suppress(zipfile.BadZipFile, ValueError, NotImplementedError):
            for inner in zipfile.ZipFile(io.BytesIO(file.data)).namelist():
                name = parent(inner) if "/" in inner else path.rpartition(".")[0]
                name = name.rpartition("/")[2]
                if inner.endswith(SKILL_FILE) and name in self._skills:
                    yield _Copy(path, name)

    def _plugin(self, tree: Tree, path: str) -> Iterator[_Copy]:
        """Yield the files of the plugin whose manifest is at `path`, if its name is measured."""
        folder = parent(parent(path))
        name = ""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            name = plugin_name(json.loads(tree[path].data)["name"])
        for plugin in self._plugins.get(name, ()):
            if folder != ".":
                yield _Copy(f"{folder}/", _EVERY_TASK)
                continue
            # As with a skill at a project's top, the project's own files stay.
            hooks = text_of(plugin.files.get(PLUGIN_HOOKS, File(b""))) or ""
            paths = [*plugin.listed("commands"), *plugin.listed("agents")]
            paths += [inner for inner in plugin.files if f"/{inner}" in hooks]
            paths += [inner for inner in plugin.files if inner.startswith("hooks/")]
            yield from (_Copy(inner, _EVERY_TASK) for inner in paths)

    def _imported(self, tree: Tree, context: Skill) -> Iterator[_Copy]:
        """The documents that the context file imports, as they are now or as they were.

        Other imports, such as package.json, are the project's own, which cannot do without them.
        """
        measured = _lines(context.body)
        words = set(re.findall(r"[\w.-]*\w", context.body))
        mains = [path for path in tree if is_context_file(path)]
        pending = list(mains)
        for path in pending:
            for target in imports_in(text_of(tree[path]) or "", parent(path)):
                if target in tree and target not in pending and target.rpartition("/")[2] in words:
                    pending.append(target)
        found = set(filter(_is_document, pending[len(mains) :]))
        for path in filter(_is_document, tree):
            lines = _lines(text_of(tree[path]) or "")
            least = 1 if path.rpartition("/")[2] in words else LEAST_CHARACTERS
            if _size(lines & measured) >= max(least, SHARE_OF_A_COPY * _size(lines)):
                found.add(path)
        yield from (_Copy(path, _EVERY_TASK) for path in found)

    def _search(self, tree: Tree) -> Iterator[_Copy]:
        for path, file in tree.items():
            if _is_document(path):
                yield from self._by_text(path, file)
            if path.rpartition("/")[2].lower() == SKILL_FILE.lower():
                yield from self._versions(tree, path)
            elif path.endswith(PLUGIN_MANIFEST):
                yield from self._plugin(tree, path)
            elif path.lower().endswith((".zip", ".skill")):
                yield from self._packed(path, file)
        for context in self.contexts:
            yield from self._imported(tree, context)

    def copies_in(self, tree: Tree) -> list[_Copy]:
        """List the files in the tree that are copies.

        Each tree is searched only once, since many tasks may share a large one.
        """
        if id(tree) in self._found:
            return self._found[id(tree)]
        by_place = defaultdict(list)
        for copy in self._search(tree):
            by_place[copy.path].append(copy)
        copies = []
        for path in tree:
            folders = [f"{folder}/" for folder in ancestors(path)]
            for place in (path, *folders):
                for copy in by_place.get(place, ()):
                    copies.append(copy._replace(path=path))
        self._found[id(tree)] = copies
        return copies


def _cleared(
    loaded: LoadedTask, measured: _Measured, owners: set[str]
) -> tuple[LoadedTask, set[str]]:
    """Return the task without its copies of what `owners` name, and the paths of those copies."""
    back = BroughtBack(loaded.task.exclude)
    gone = set()
    for path, owner, may_be_input in measured.copies_in(loaded.fixture):
        is_input = may_be_input and path.rpartition("/")[2] in loaded.task.request
        # The harness takes these out itself, with those that the task's setup makes.
        is_taken_later = bool(measured.contexts) and is_context_file(path)
        if owner in owners and not (is_input or is_taken_later or back.has(path)):
            gone.add(path)
    if gone:
        kept = {path: file for path, file in loaded.fixture.items() if path not in gone}
        loaded = replace(loaded, fixture=kept)
    # One image serves many tasks, and a Dockerfile may COPY the file, so it is left empty.
    paths = {copy.path for copy in measured.copies_in(loaded.context)}
    if measured.contexts:
        paths.update(filter(is_context_file, loaded.context))
    if emptied := {path: File(b"") for path in paths if not back.has(path)}:
        loaded = replace(loaded, context={**loaded.context, **emptied})
    return loaded, gone | emptied.keys()


def without_copies(taskset: LoadedTaskSet, payloads: Sequence[Payload]) -> LoadedTaskSet:
    """Return the tasks without any copy or other version of what the arms are given.

    A task keeps a file that its `exclude` brings back with `!`, and the skills of other tasks.
    """
    if not any(loaded.fixture or loaded.context for loaded in taskset.tasks):
        return taskset
    measured = _Measured(payloads)
    tasks = []
    owners: dict[str | None, set[str]] = {}
    left_out: set[str] = set()
    for loaded in taskset.tasks:
        task = loaded.task
        if task.skill not in owners:
            given = [
                skill
                for payload in payloads
                for skill in payload.by_alias.get(task.skill or "", payload.skills)
            ]
            owners[task.skill] = {_EVERY_TASK, *(skill.name for skill in given)}
        cleared, paths = _cleared(loaded, measured, owners[task.skill])
        tasks.append(cleared)
        left_out |= paths
    return replace(taskset, tasks=tuple(tasks), copies=tuple(sorted(left_out)))
