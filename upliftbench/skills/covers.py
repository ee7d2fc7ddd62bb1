"""What `covers` may name in a skill, which tasks cover each section, and what an edit changed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from upliftbench.skills.sections import Section, at_headings, under_headings
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.sections import CoveredSection, SectionTexts
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import Task
from upliftbench.spec.tree import File, Tree, text_of

_MARKDOWN = (".md", ".markdown", ".mdx")
_LEGAL = re.compile(r"(?:^|/)(?:licen[cs]e|notice|copying)[^/]*$", re.IGNORECASE)


class Part(NamedTuple):
    """The text under one heading, or a whole file that has none."""

    file: str
    headings: tuple[str, ...]
    """The headings above it, with its own last. The title counts only for its own text."""
    text: str
    is_main: bool

    @property
    def heading(self) -> str:
        return self.headings[-1] if self.headings else ""

    @property
    def name(self) -> str:
        """How `covers` would name it."""
        if not self.heading:
            return self.file
        return self.heading if self.is_main else f"{self.file}#{self.heading}"


def _parts_of_file(name: str, file: File) -> list[Part]:
    text = text_of(file)
    if text is None or not name.lower().endswith(_MARKDOWN):
        return [Part(name, (), file.digest, is_main=False)]
    parts = [Part(name, *found, is_main=False) for found in under_headings(text)]
    return parts or [Part(name, (), "", is_main=False)]


def parts_of_files(files: Tree) -> list[Part]:
    return [part for name in sorted(files) for part in _parts_of_file(name, files[name])]


def _parts_of_body(skill: Skill) -> list[Part]:
    return [Part(skill.main_name, *found, is_main=True) for found in under_headings(skill.body)]


def parts_of(skill: Skill) -> list[Part]:
    return _parts_of_body(skill) + parts_of_files(skill.resources)


def _key(heading: str) -> str:
    """Drop case, marks and spaces, so that a heading may be typed as it reads or as its anchor."""
    return re.sub(r"[^\w+#]|_", "", heading.strip().lstrip("#").casefold())


def is_named(part: Part, entry: str) -> bool:
    """Whether an entry of `covers` names this part. A heading stands for all that is under it."""
    keys = set(map(_key, part.headings)) - {""}
    is_only_a_folder = entry.rstrip().endswith("/") and "/" not in "".join(part.headings)
    if part.is_main and _key(entry) in keys and not is_only_a_folder:
        return True
    path, has_heading, heading = entry.partition("#")
    path = path.strip().replace("\\", "/").casefold()
    # A folder needs a slash, since a heading such as References may have its name.
    may_be_a_folder = "/" in path
    path = path.removeprefix("./").rstrip("/")
    if has_heading:
        return path == part.file.casefold() and _key(heading) in keys
    file = part.file.casefold()
    return file == path or (may_be_a_folder and file.startswith(f"{path}/"))


def tasks_of(skill: Skill, tasks: Iterable[Task], *, is_alone: bool) -> list[Task]:
    """Return the tasks that meet a skill. A lone one is installed under any name."""
    return [task for task in tasks if is_alone or task.skill in (None, *skill.aliases)]


def ambiguous_covers(tasks: Iterable[Task], skills: Sequence[Skill]) -> set[str]:
    """Return the entries that several skills have, of the tasks that name no skill."""
    entries = {entry for task in tasks if not task.skill for entry in task.covers}
    if len(skills) < 2 or not entries:
        return set()
    parts = list(map(parts_of, skills))
    return {
        entry
        for entry in entries
        if sum(any(is_named(part, entry) for part in own) for own in parts) > 1
    }


def with_clear_covers(tasks: Sequence[Task], skills: Sequence[Skill]) -> list[Task]:
    """Drop each ambiguous entry, which would credit sections that the task does not test."""
    unclear = ambiguous_covers(tasks, skills)
    return [
        task.model_copy(update={"covers": tuple(x for x in task.covers if x not in unclear)})
        if unclear and not task.skill
        else task
        for task in tasks
    ]


def covering(skill: Skill, section: Section | str, tasks: Iterable[Task]) -> tuple[str, ...]:
    """Return the ids of the tasks that cover a section of the body, or any part of a file."""
    if isinstance(section, Section):
        parts = [Part(skill.main_name, section.headings, section.text, is_main=True)]
    else:
        parts = _parts_of_file(section, skill.files[section])
    # Tasks share their entries, and a large set has far fewer entries than tasks.
    names_it = cache(lambda entry: any(is_named(part, entry) for part in parts))
    return tuple(task.id for task in tasks if any(map(names_it, task.covers)))


def is_legal(path: str) -> bool:
    return bool(_LEGAL.search(path))


def is_reference(path: str) -> bool:
    return path.lower().endswith((*_MARKDOWN, ".txt")) and not is_legal(path)


def coverage(skill: Skill, tasks: Sequence[Task]) -> Iterator[CoveredSection]:
    """List each section and reference file with its tasks, and any other file that has some."""
    for section in at_headings(skill):
        yield CoveredSection(
            skill=skill.name,
            heading=section.heading,
            file=skill.main_name,
            line=section.line,
            tokens=count_tokens(section.text),
            tasks=covering(skill, section, tasks),
        )
    for path, file in sorted(skill.resources.items()):
        own = covering(skill, path, tasks)
        if own or is_reference(path):
            tokens = count_tokens(text_of(file) or "")
            yield CoveredSection(
                skill=skill.name, heading="", file=path, line=None, tokens=tokens, tasks=own
            )


def section_map(skills: Sequence[Skill], tasks: Sequence[Task]) -> Iterator[CoveredSection]:
    """Give the coverage of each skill that some task covers a part of."""
    if mapped := [task for task in with_clear_covers(tasks, skills) if task.covers]:
        for skill in skills:
            if own := tasks_of(skill, mapped, is_alone=len(skills) == 1):
                rows = list(coverage(skill, own))
                if any(row.tasks for row in rows):
                    yield from rows


def texts_of(skills: Iterable[Skill]) -> SectionTexts:
    texts: dict[tuple[str, str, int | None], str] = {}
    for skill in skills:
        for section in at_headings(skill):
            texts[skill.name, skill.main_name, section.line] = section.text
        for path, file in skill.resources.items():
            texts[skill.name, path, None] = text_of(file) or ""
    return texts


class Change(NamedTuple):
    how: Literal["edited", "added", "removed", "renamed"]
    versions: tuple[Part, ...]
    """The part as it was and as it is, where it has both. `covers` may name either."""

    def is_covered_by(self, entries: Iterable[str]) -> bool:
        return any(is_named(part, entry) for entry in entries for part in self.versions)


def _by_place(parts: Sequence[Part]) -> dict[tuple[str, str, int], Part]:
    seen: Counter[tuple[str, str]] = Counter()
    found = {}
    for part in parts:
        seen[part.file, part.heading] += 1
        found[part.file, part.heading, seen[part.file, part.heading]] = part
    return found


def _changes(old_parts: Sequence[Part], new_parts: Sequence[Part]) -> Iterator[Change]:
    # Setting the same parts aside first keeps repeated headings from being paired wrongly.
    same = {(x.file, x.heading, x.text) for x in old_parts} & {
        (x.file, x.heading, x.text) for x in new_parts
    }
    old = _by_place([x for x in old_parts if (x.file, x.heading, x.text) not in same])
    new = _by_place([x for x in new_parts if (x.file, x.heading, x.text) not in same])
    added = {place: part for place, part in new.items() if place not in old}
    by_text = {part.text: place for place, part in added.items() if part.text}
    for place, part in old.items():
        if place in new:
            yield Change("edited", (part, new[place]))
        elif part.text in by_text:
            yield Change("renamed", (part, added.pop(by_text.pop(part.text))))
        else:
            yield Change("removed", (part,))
    yield from (Change("added", (part,)) for part in added.values())


def changes_to_files(old: Tree, new: Tree) -> list[Change]:
    before = {name: file for name, file in old.items() if new.get(name) != file}
    after = {name: file for name, file in new.items() if old.get(name) != file}
    return list(_changes(parts_of_files(before), parts_of_files(after)))


def changes_to_skill(old: Skill, new: Skill) -> list[Change]:
    in_body = _changes(_parts_of_body(old), _parts_of_body(new))
    return [*in_body, *changes_to_files(old.resources, new.resources)]
