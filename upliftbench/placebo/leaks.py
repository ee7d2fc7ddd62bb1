"""Check a built twin for its skill's wording, without trusting how it was built."""

import re

from upliftbench.placebo.frontmatter import ACTING, CODEX_SETTINGS, LISTED, split_main
from upliftbench.skills.frontmatter import InvalidYaml, load_yaml
from upliftbench.spec.errors import InputError
from upliftbench.spec.skill import SKILL_FILE, Skill
from upliftbench.spec.tree import text_of

PHRASE_WORDS = 7
# Two Chinese characters are about a word.
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\W\d_]+")
_SETTING = re.compile(
    rf"""^([ \t]*)[{{,"' ]*(?:{"|".join(LISTED + ACTING).replace("-", "[-_]")})["']?[ \t]*:"""
    # Its value is a list at the key's own depth, or goes on over deeper lines.
    r"(?:\s*\n\1- .*(?:\n\1[- ] .*)*|.*(?:\n\s*?^\1[ \t]+\S.*)*)",
    re.MULTILINE | re.IGNORECASE,
)
_READS_AS_MARKDOWN = re.compile(r"\n[ \t]*\n|^#+ ", re.MULTILINE)


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text.lower())
    return set(zip(*(words[start:] for start in range(PHRASE_WORDS)), strict=False))


def _frontmatter(skill: Skill) -> str:
    return split_main(skill)[0].partition("---\n")[2].rpartition("---")[0]


def _beyond_settings(skill: Skill, twin: Skill) -> str:
    """Return what a twin's frontmatter holds besides the settings that it is meant to share."""
    block = _frontmatter(twin)
    rest = _SETTING.sub("", block)
    if re.search(r"^([-*]|\d+\.) ", rest, re.MULTILINE):
        return rest
    # Otherwise it is at worst a description that wraps without an indent.
    is_body = _READS_AS_MARKDOWN.search(_frontmatter(skill))
    return rest if is_body and isinstance(load_yaml(block), InvalidYaml) else ""


def _prose(skill: Skill, path: str) -> str:
    if path == SKILL_FILE:
        return skill.body
    return text_of(skill.files[path]) or ""


def shared_wording(skill: Skill, twin: Skill) -> tuple[str, str] | None:
    """Find wording that the twin shares with its skill, and return its file and the words."""
    lines = set(map(str.strip, (text_of(skill.files[SKILL_FILE]) or "").splitlines()))
    for line in map(str.strip, _beyond_settings(skill, twin).splitlines()):
        if line in lines and _WORD.search(line):
            return SKILL_FILE, line
    # A twin still names the skill's own files.
    names = {word for path in skill.files for word in _WORD.findall(path.lower())}
    in_both = twin.files.keys() & skill.files.keys()
    for path in sorted(in_both - {CODEX_SETTINGS}):
        shared = _phrases(_prose(twin, path)) & _phrases(_prose(skill, path))
        found = [words for words in shared if sum(word not in names for word in words) > 4]
        if found:
            return path, " ".join(min(found))
    return None


def require_own_wording(skill: Skill, twin: Skill) -> None:
    if shared := shared_wording(skill, twin):
        path, words = shared
        raise InputError(
            f'{skill.name}/{path}: its placebo would hold the same words, "{words[:80]}", and so '
            "hide the uplift; close the frontmatter with a --- line above the body, and indent "
            "a setting's further lines"
        )
