"""Make a shorter skill. Harmful sections are removed, and those that no task needed are moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from upliftbench.placebo.frontmatter import with_body
from upliftbench.placebo.skeleton import without_code
from upliftbench.placebo.writer import language_of
from upliftbench.runner.arms import without_evaluations
from upliftbench.skills.read import package_folder, read_package
from upliftbench.skills.sections import Section, joined
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.ablation import SectionEffect
from upliftbench.spec.errors import InputError
from upliftbench.spec.options import DEFAULT_DB, RunOptions
from upliftbench.spec.skill import SKILL_FILE, Skill, is_context_file
from upliftbench.spec.tree import File
from upliftbench.workspace.trees import read_tree, write_tree

_POINTER = {"en": "Read {link} when the task needs more", "zh": "任务需要更多内容时，请阅读 {link}"}


@dataclass(frozen=True)
class Shorter:
    """`to_ship` also has what a run keeps from the agent: hooks, and files under --exclude."""

    to_test: Skill
    to_ship: Skill
    removed: int
    moved: int
    moved_to: str | None


def _as_shipped(skill: Skill, options: RunOptions) -> Skill:
    assert options.skill
    back = [pattern for pattern in options.exclude if pattern.startswith("!")]
    whole = next(one for one in read_package(options.skill, back).skills if one.path == skill.path)
    return without_evaluations(whole, package_folder(options.skill), options.db)


def shorter(
    skill: Skill, sections: Sequence[Section], effects: Sequence[SectionEffect], options: RunOptions
) -> Shorter | None:
    """None if no section is harmful and moving the unneeded ones would save no tokens."""
    shipped = _as_shipped(skill, options)
    harmful = [effect for effect in effects if effect.status == "harmful"]
    left = [pair for pair in zip(sections, effects, strict=False) if pair[1] not in harmful]
    # One that looked needed when the trials ran out is safer where it is.
    moved = [
        section
        for section, effect in left
        if effect.status == "not-seen" and not (effect.undecided and effect.effect_pp > 0)
    ]
    # Beside SKILL.md, so that the links in it still lead where they did.
    stem = "AGENTS.reference" if skill.is_context else "reference"
    names = (f"{stem}{f'-{n}' * (n > 1)}.md" for n in count(1))
    name = next(name for name in names if name not in map(str.lower, shipped.files))
    kept = [section for section, _ in left if section not in moved]
    pointer = _POINTER[language_of(without_code(skill.body))].format(link=f"[{name}]({name})")
    topics = "; ".join(dict.fromkeys(section.heading for section in moved if section.heading))
    body = f"{joined(kept)}\n\n{pointer}{f': {topics}' * bool(topics)}.".strip()
    if count_tokens(body) >= count_tokens(unmoved := joined([section for section, _ in left])):
        body, moved = unmoved, []
    if not (moved or harmful):
        return None
    gone = {effect.file for effect in harmful} - {skill.main_name}

    def trimmed(one: Skill) -> Skill:
        files = {path: file for path, file in one.files.items() if path not in gone}
        files |= {name: File(f"{joined(moved)}\n".encode())} if moved else {}
        return with_body(replace(one, files=files), body)

    return Shorter(
        trimmed(skill), trimmed(shipped), len(harmful), len(moved), name if moved else None
    )


def check_folder(folder: Path, given: Path, skill: Skill) -> None:
    """Refuse an unfit --trim folder. A skill in it is allowed: an earlier try may have left it."""
    main = given.name if is_context_file(given.name) else SKILL_FILE
    within = skill.path if main == SKILL_FILE else "."
    inside, original = folder.resolve(), (package_folder(given) / within).resolve()
    is_read = inside.is_relative_to(original) and not inside.is_relative_to(
        original / DEFAULT_DB.parent
    )
    if inside == original or (main == SKILL_FILE and is_read):
        raise InputError.at(folder, None, "is within the original; give --trim a folder outside it")
    if folder.exists() and any(folder.iterdir()) and not (folder / main).is_file():
        raise InputError.at(folder, None, "holds other files; give --trim a new or empty folder")


def write_skill(skill: Skill, folder: Path) -> None:
    if not (folder.exists() and (held := read_tree(folder))):
        write_tree(skill.files_as_named, folder)
    elif held != skill.files_as_named:
        fix = "remove it or give --trim another folder, and the stored trials are used again"
        raise InputError.at(folder, None, f"holds another version of the skill; {fix}")
