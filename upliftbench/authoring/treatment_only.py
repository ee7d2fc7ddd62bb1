"""Recognize checks that ask for the skill itself. No control arm can pass one, so it would be
counted as uplift whatever the skill says."""

import re
from collections.abc import Collection, Iterable


def _verbs(stems: str) -> str:
    return rf"(?:{stems})(?:e|es|s|ed|ing)?"


_CALLS = _verbs("rout|invok|activat|trigger|dispatch|delegat")
_POINTS_TO = _verbs("deferr?|cross-referenc|hand(?:s|ed)?[ -]off")
_OPENS = _verbs("read|load|open|consult|follow|view|referenc") + "|us(?:e|es|ed|ing)"
_RUNS = _verbs("runn?|ran|execut|call|invok")
_CITES = r"(?:per|according to|(?:described|specified|defined|documented|given|listed) in)"
_WORDS = r"\s+(?:\S+\s+){0,%d}?[`'\"(]?"

_ALWAYS = re.compile(
    "|".join(
        (
            rf"\b(?:{_OPENS}|{_CITES}){_WORDS % 10}(?:\S*/)?SKILL\.md\b",
            rf"\b(?:{_CALLS}|{_POINTS_TO}|{_OPENS}|{_RUNS}|selects?|{_CITES}){_WORDS % 3}"
            r"skill\b(?![-.]\w|\s+(?:level|gap|tree|point|set|check)s?\b)",
            r"^\W*(?:the\s+)?(?:\S+\s+)?skill\s+(?:is|was|gets|should|must|does)\s+(?:not\s+)?"
            r"(?:be\s+)?(?:load|trigger|invoke|activate|use|read|select)",
            r"^\W*(?:the\s+)?(?:\S+\s+)?skill\s+(?:loads|triggers|activates|fires)\b",
            rf"\btrigger\w*\s+(?:on|for|from){_WORDS % 2}(?:phras|wording|prompt)",
            r"(?:读取|阅读|加载|调用|触发|激活|按照)[^，。；]{0,30}(?:SKILL\.md|技能|skill)",
        )
    ),
    re.IGNORECASE,
)
_OWN_FILE = re.compile(
    rf"\b(?:{_OPENS}|{_RUNS}){_WORDS % 5}(?:\./)?((?:[\w.-]+/)*[\w-]+\.\w+)", re.IGNORECASE
)
_SKILL_FOLDERS = ("scripts/", "references/", "assets/")
_SIBLING = re.compile(r"\b(?:to|reference) (?:the )?(?!the |an? |this )([\w-]{1,64}) skill\b")


def skills_named_in(text: str) -> set[str]:
    return set(_SIBLING.findall(text))


def _names_a_skill(statement: str, skills: Iterable[str]) -> bool:
    # "Uses pricing tiers" is a fair check of a skill called pricing; "Routes to pricing" is not.
    lead = rf"\b(?:{_CALLS}|{_POINTS_TO})\s+(?:(?:\S+\s+){{0,3}}?to\s+)?(?:the\s+)?[`'\"/]?"
    end = r"(?=[`'\"]?\s*(?:$|[,;.)]|(?:or|and|for|when|first|before)\b))"
    named = (name for name in skills if name.lower() in statement.lower())
    return any(re.search(lead + re.escape(name) + end, statement, re.I) for name in named)


def needs_the_skill(
    statement: str, skills: Iterable[str] = (), own_files: Collection[str] = (), given: str = ""
) -> bool:
    """`own_files` are the skill's. `given` is what every arm gets: the prompt and file names."""
    if _ALWAYS.search(statement) or _names_a_skill(statement, skills):
        return True
    scripts = (path.rpartition("/")[2] for path in own_files if path.startswith("scripts/"))
    own = {*own_files, *scripts}
    return any(
        (path in own or path.startswith(_SKILL_FOLDERS)) and path not in given
        for path in _OWN_FILE.findall(statement)
    )
