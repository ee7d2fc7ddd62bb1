"""skill-shape's rules for a SKILL.md's encoding and frontmatter."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from upliftbench.probes.static.cost import ENTRY_CHARACTERS, entry_text, is_listed
from upliftbench.probes.static.rules import finding
from upliftbench.skills.discover import MainFile
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.skill import SKILL_FILE, Skill
from upliftbench.spec.tier0 import Finding

MAX_NAME_CHARACTERS = 64
MAX_DESCRIPTION_CHARACTERS = 1_024
MIN_DESCRIPTION_TOKENS = 20
MAX_DESCRIPTION_TOKENS = 200

Problem = tuple[str, int, str]
"""A rule, a line and a message."""

_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_COMMENTED_OUT = re.compile(r"^(?!#).*?[ \t]#(.*)", re.M)
_STANDARD_KEYS = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
_TEXT = (str, "text; put it in quotes")
_SWITCH = (bool, "true or false, without quotes")
_TYPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys(("name", "description", "license", "compatibility", "argument-hint"), _TEXT),
    **dict.fromkeys(("disable-model-invocation", "user-invocable"), _SWITCH),
    "metadata": (dict, "indented `key: value` lines"),
    "allowed-tools": ((str, list), "tool names on one line"),
}
_KINDS = {bool: "true or false", list: "a list", dict: "a mapping", str: "text"}


def _line(main: MainFile, key: str) -> int:
    entry = main.frontmatter.entries.get(key)
    return entry.line if entry else main.parts.line


def _file(main: MainFile) -> Iterator[Problem]:
    if not main.path.endswith(SKILL_FILE):
        yield "filename-case", 1, f"Agents on Linux look only for {SKILL_FILE}. Rename the file."
    if not main.is_text:
        yield "not-utf8", 1, "This is not UTF-8 text, so agents skip it. Save it as UTF-8."
        return
    if main.file.data.startswith(codecs.BOM_UTF8):
        message = "A byte order mark hides the frontmatter from some agents."
        yield "byte-order-mark", 1, f"{message} Save the file as UTF-8 without BOM."
    if main.parts.frontmatter is None:
        message = "There is no frontmatter. Start with `name` and `description` between --- lines."
        if main.parts.body.lstrip().startswith("---"):
            message = "The frontmatter is not closed. Put --- alone on the lines around it."
        yield "frontmatter-missing", 1, message
    elif main.parts.line > 1:
        message = "Strict readers need the frontmatter on line 1. Move what is above it below it."
        yield "frontmatter-not-first", main.parts.line, message
    if line := main.frontmatter.invalid_line:
        message = "Strict readers reject this YAML. Quote any value with a colon or a leading "
        yield "frontmatter-invalid-yaml", line, f"{message}symbol, and give each key once."


def _types(main: MainFile) -> Iterator[Problem]:
    if main.frontmatter.invalid_line:  # What could not be read was taken as text.
        return
    for key, value in main.frontmatter.values.items():
        if key in _TYPES and value is not None and not isinstance(value, _TYPES[key][0]):
            kind = _KINDS.get(type(value), "a number")
            message = f"YAML reads `{key}` as {kind}. Strict readers need {_TYPES[key][1]}."
            yield "value-type", _line(main, key), message


def _name(main: MainFile, in_own_folder: bool) -> Iterator[Problem]:
    line = _line(main, "name")
    if not main.frontmatter.text("name"):
        yield "name-missing", line, f"Strict readers need a name. Add `name: {main.folder_name}`."
        return
    if not _NAME.fullmatch(main.name) or len(main.name) > MAX_NAME_CHARACTERS:
        rule = f"at most {MAX_NAME_CHARACTERS} lower-case letters, digits and single hyphens"
        yield "name-invalid", line, f"Strict readers reject this name. Use {rule}."
    if in_own_folder and main.name != main.folder_name:
        message = f"The name differs from its folder, {main.folder_name}. Rename one of them."
        yield "name-folder-mismatch", line, message


def _is_cut_by_comment(main: MainFile) -> bool:
    entry = main.frontmatter.entries.get("description")
    if not entry or entry.source.lstrip().startswith(('"', "'", "|", ">")):
        return False
    comment = _COMMENTED_OUT.search(entry.source)
    return comment is not None and "#" + " ".join(comment[1].split(" ")) not in main.description


def _description(main: MainFile, skill: Skill) -> Iterator[Problem]:
    line, length = _line(main, "description"), len(skill.description)
    if _is_cut_by_comment(main):
        message = "YAML drops all that follows a space and #. Put the description in quotes."
        yield "description-cut", line, message
    advice = "Say what the skill does and when to use it."
    if not length:
        yield "description-missing", line, f"Agents choose a skill by its description. {advice}"
    elif length > MAX_DESCRIPTION_CHARACTERS:
        message = f"The description has {length:,} characters, and strict readers reject over"
        yield "description-too-long", line, f"{message} {MAX_DESCRIPTION_CHARACTERS:,}. Shorten it."
    elif len(entry_text(skill)) > ENTRY_CHARACTERS:
        message = f"Claude Code cuts `description` plus `when_to_use` at {ENTRY_CHARACTERS:,}"
        yield "description-cut", line, f"{message} characters. Shorten them."
    elif (tokens := count_tokens(skill.description)) > MAX_DESCRIPTION_TOKENS:
        message = f"The description adds {tokens:,} tokens to every conversation."
        yield "description-long", line, f"{message} Move detail to the body."
    elif tokens < MIN_DESCRIPTION_TOKENS and is_listed(skill):
        yield "description-short", line, f"The description has only {tokens} tokens. {advice}"


def check_header(main: MainFile, skill: Skill | None, in_own_folder: bool) -> Iterator[Finding]:
    problems = list(_file(main))
    if skill and main.parts.frontmatter is not None:
        problems += [*_types(main), *_name(main, in_own_folder), *_description(main, skill)]
    return (finding(rule, main.path, line, message) for rule, line, message in problems)


def extra_keys(mains: Sequence[MainFile]) -> Iterator[Finding]:
    """Once a key, since a package that uses one tends to use it everywhere."""
    users = defaultdict(list)
    for main in mains:
        for key in main.frontmatter.entries.keys() - _STANDARD_KEYS:
            users[key].append(main)
    for key, (first, *others) in sorted(users.items()):
        message = (
            f"`{key[:MAX_NAME_CHARACTERS]}` is outside the specification, so strict readers reject "
            f"the skills that have it ({len(others) + 1:,} here). Unless an agent acts on it, "
            "move it under `metadata`."
        )
        yield finding("key-nonstandard", first.path, _line(first, key), message)
