"""Build and write a shorter skill, with some sections removed and others moved to a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from upliftbench.placebo.frontmatter import with_body
from upliftbench.placebo.skeleton import without_code
from upliftbench.placebo.writer import language_of
from upliftbench.runner.arms import without_evaluations
from upliftbench.skills.read import package_folder, read_package
from upliftbench.skills.sections import Section, joined
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.errors import InputError
from upliftbench.spec.options import DEFAULT_DB, RunOptions
from upliftbench.spec.skill import SKILL_FILE, Skill, is_context_file
from upliftbench.spec.tree import File
from upliftbench.workspace.trees import read_tree, write_tree

_POINTER = {"en": "Read {link} when the task needs more", "zh": "任务需要更多内容时，请阅读 {link}"}


@dataclass(frozen=True)
class Shorter:
    """A trimmed skill.

    `to_ship` also has what a run keeps from the agent: hooks, and files under --exclude.
    """

    to_test: Skill
    to_ship: Skill
    removed: Collection[int]
    moved: Collection[int]
    moved_to: str | None


def as_shipped(skill: Skill, options: RunOptions) -> Skill:
    assert options.skill
    brought_back = [pattern for pattern in options.exclude if pattern.startswith("!")]
    package = read_package(options.skill, brought_back)
    whole = next(one for one in package.skills if one.path == skill.path)
    return without_evaluations(whole, package_folder(options.skill), options.db)


def _free_name(stem: str, skill: Skill) -> str:
    """Return the first of STEM.md, STEM-2.md and so on that is not a file of the skill."""
    taken = {path.lower() for path in skill.files}
    name = f"{stem}.md"
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}.md"
    return name


def shorter(
    skill: Skill,
    shipped: Skill,
    units: Sequence[Section | str],
    to_move: Collection[int],
    to_remove: Collection[int],
) -> Shorter | None:
    """Trim the skill. A unit is a section or a file's path, and is given by its place.

    Return None if nothing is removed, and moving would save no tokens.
    """
    left = {
        place: unit
        for place, unit in enumerate(units)
        if isinstance(unit, Section) and place not in to_remove
    }
    moved = [section for place, section in left.items() if place in to_move]
    # The new file lies beside SKILL.md, so that the links in it still lead where they did.
    name = _free_name("AGENTS.reference" if skill.is_context else "reference", shipped)
    kept = [section for place, section in left.items() if place not in to_move]
    pointer = _POINTER[language_of(without_code(skill.body))].format(link=f"[{name}]({name})")
    topics = "; ".join(dict.fromkeys(section.heading for section in moved if section.heading))
    if topics:
        pointer += f": {topics}"
    body = f"{joined(kept)}\n\n{pointer}.".strip()
    unmoved = joined(list(left.values()))
    if count_tokens(body) >= count_tokens(unmoved):
        body = unmoved
        moved = []
    if not (moved or to_remove):
        return None
    gone = {units[place] for place in to_remove}

    def trimmed(one: Skill) -> Skill:
        files = {path: file for path, file in one.files.items() if path not in gone}
        if moved:
            files[name] = File(f"{joined(moved)}\n".encode())
        return with_body(replace(one, files=files), body)

    if not moved:
        return Shorter(trimmed(skill), trimmed(shipped), to_remove, (), None)
    return Shorter(trimmed(skill), trimmed(shipped), to_remove, to_move, name)


def check_folder(folder: Path, given: Path, skill: Skill) -> None:
    """Refuse an unfit --trim folder. A skill in it is allowed: an earlier try may have left it."""
    main = given.name if is_context_file(given.name) else SKILL_FILE
    within = skill.path if main == SKILL_FILE else "."
    target = folder.resolve()
    original = (package_folder(given) / within).resolve()
    never_read = original / DEFAULT_DB.parent
    is_read = target.is_relative_to(original) and not target.is_relative_to(never_read)
    if target == original or (main == SKILL_FILE and is_read):
        raise InputError.at(folder, None, "is within the original; give --trim a folder outside it")
    if folder.exists() and any(folder.iterdir()) and not (folder / main).is_file():
        raise InputError.at(folder, None, "holds other files; give --trim a new or empty folder")


def write_skill(skill: Skill, folder: Path) -> None:
    held = read_tree(folder) if folder.exists() else {}
    if not held:
        write_tree(skill.files_as_named, folder)
    elif held != skill.files_as_named:
        fix = "remove it or give --trim another folder, and the stored trials are used again"
        raise InputError.at(folder, None, f"holds another version of the skill; {fix}")
