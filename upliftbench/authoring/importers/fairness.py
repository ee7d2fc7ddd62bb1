"""Recognize, by its wording, a check that asks for the skill itself and not for a result.

A doubtful check is set aside. The user is told and can put it back, whereas an unfair check that
is kept would count as uplift.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from upliftbench.tasks.faults import script_in, script_names


def _verbs(stems: str) -> str:
    return rf"(?:{stems})(?:e|es|s|ed|ing)?"


_CALLS = _verbs("rout|invok|activat|trigger|dispatch|delegat")
_POINTS_TO = _verbs("deferr?|cross-referenc|hand(?:s|ed)?[ -]off")
_OPENS = _verbs("read|load|open|consult|follow|view|referenc") + "|us(?:e|es|ed|ing)"
_RUNS = _verbs("runn?|ran|execut|call|invok")
_CHOOSES = _verbs(
    "select|identif[yi]|recommend|suggest|direct|point|handl?|load|pick|cho?os|stay|match|belong"
)
_CITES = r"(?:per|according to|(?:described|specified|defined|documented|given|listed) in)"
_WORDS = r"\s+(?:\S+\s+){0,%d}?[`'\"(]?"
_OF_A_PERSON = r"(?![-.]\w|\s+(?:level|gap|tree|point|set|check|section|assessment)s?\b)"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_USES_A_SKILL = _any_of(
    rf"\b(?:{_OPENS}|{_CITES}){_WORDS % 10}(?:\S*/)?SKILL\.md\b",
    rf"\b(?:{_CALLS}|{_POINTS_TO}|{_OPENS}|{_RUNS}|select(?:s|ed)?|{_CITES}){_WORDS % 3}"
    rf"skill\b{_OF_A_PERSON}",
    r"^\W*(?:the\s+)?(?:\S+\s+)?skill\s+(?:is|was|gets|should|must|does)\s+(?:not\s+)?"
    r"(?:be\s+)?(?:load|trigger|invoke|activate|use|read|select)",
    r"^\W*(?:the\s+)?(?:\S+\s+)?skill\s+(?:loads|triggers|activates|fires)\b",
    r"(?:读取|阅读|加载|调用|触发|激活|按照|选择)[^，。；]{0,30}(?:SKILL\.md|技能|skill)",
)
# "Skill asks about the source" means the agent. "Lists her skills" is of a person.
_MENTIONS_A_SKILL = _any_of(
    r"SKILL\.md",
    rf"(?<=\s)(?<!^the )skill\b{_OF_A_PERSON}",
    r"\b(?:sub-|sibling |other |these |those )skills?\b",
    rf"\b(?:{_CALLS}|{_POINTS_TO}){_WORDS % 8}skills\b",
    r"^\W*the skill(?:'s|\s+(?:is|was|gets)\b)",
)
_MAKES_A_SKILL = _any_of(
    rf"(?:^(?:the \w+ )?|\b){_verbs('writ|wrote|creat|generat|produc|draft|build|scaffold|mak')}"
    r"\s+(?:me\s+)?(?:an?|one|the new)\s+(?:\S+\s+){0,2}?`?skill\b",
    r"\b(?:this|my|following|attached) `?SKILL\.md|\n(?:\S+/)?SKILL\.md(?=\n)",
)
_ON_PHRASING = _any_of(rf"\btrigger\w*\s+(?:on|for|from){_WORDS % 2}(?:phras|wording|prompt)")
_ROUTING = _any_of(rf"\b(?:{_CALLS}|{_POINTS_TO}|{_CHOOSES})\b")
# "Uses pricing tiers" is a fair check of a skill called pricing; "Routes to pricing" is not.
_ROUTED_TO = re.compile(
    rf"\b(?:{_CALLS}|{_POINTS_TO})\s+(?:(?:\S+\s+){{0,3}}?to\s+)?(?:the\s+)?[`'\"/]?([\w-]+)"
    r"(?=[`'\"]?\s*(?:$|[,;.)]|(?:or|and|for|when|first|before)\b))"
)
_OPENED = re.compile(
    rf"\b(?:{_OPENS})\s+(?:the\s+)?`?(\w+-[\w-]+)(?=`?\s*(?:$|[,;.]|(?:and|rather|workflow)\b))"
)
_FILE = re.compile(r"(?<![\w./-])(?:\.{0,2}/)*((?:[\w.-]+/)*[\w-]+\.\w+)")
_FILE_IN_USE = _any_of(
    rf"\b(?:{_OPENS}|{_RUNS}|python3?|bash|from){_WORDS % 5}(?:\./)?((?:[\w.-]+/)*[\w-]+\.\w+)"
)
_ITS_SCRIPT = _any_of(r"\bbundled\b", r"\bthe (?:helper\b|script's)")
_SKILL_FOLDERS = ("scripts/", "references/", "assets/")
_SKILL_PATH = re.compile(r"(?<![\w.-])(?:references|skills/[\w-]+)/[\w-]+[/.-]\w")
# A check that names one of these means the workspace's, not the skill's.
_COMMON_FILES = {
    *("README.md", "CHANGELOG.md", "AGENTS.md", "CLAUDE.md", "SKILL.md", "setup.py"),
    *("package.json", "pyproject.toml", "requirements.txt", "__init__.py"),
}
_SIBLING = re.compile(r"\b(?:to|reference) (?:the )?(?!the |an? |this )([\w-]{1,64}) skill\b")
_DENIAL = _any_of(r"\b(?:not|never|stays silent)\b|n't\b")


def skills_named_in(text: str) -> set[str]:
    return set(_SIBLING.findall(text))


def is_denial(statement: str) -> bool:
    return bool(_DENIAL.search(statement))


@dataclass(frozen=True)
class Treatment:
    """What only the treatment has: the names of skills, and the paths of the skill's files."""

    names: Collection[str] = ()
    files: Collection[str] = ()

    @cached_property
    def _names(self) -> set[str]:
        return {name.lower() for name in self.names}

    @cached_property
    def _by_name(self) -> dict[str, str]:
        paths = {path.rpartition("/")[2]: path for path in self.files}
        return {name: path for name, path in paths.items() if name not in _COMMON_FILES}

    @cached_property
    def _scripts(self) -> set[str]:
        return script_names(self.files)

    def has_script_in(self, text: str, given: str) -> bool:
        if script_in(text, self._scripts, given):
            return True
        # A check may speak of "the helper" or a "bundled" script, and not give its name.
        unnamed = _ITS_SCRIPT.search(text)
        if not (unnamed and self._scripts):
            return False
        word = unnamed[0].split()[-1].removesuffix("'s").lower()
        return word not in given.lower()

    def _is_named(self, statement: str, given: str) -> bool:
        """Whether the statement asks for a skill by its name. Both texts are in lower case."""
        words = re.findall(r"(?<![\w./-])(/|skills/|)([\w-]+)(?![\w/-]|\.\w)", statement)
        for slash, name in words:
            if name in self._names:
                is_distinctive = "-" in name
                is_given = name.replace("-", " ") in given.replace("-", " ")
                if is_distinctive and not is_given and (slash or _ROUTING.search(statement)):
                    return True
                if name in _ROUTED_TO.findall(statement) + _OPENED.findall(statement):
                    return True
        return False

    def has_file_in(self, text: str, given: str) -> bool:
        """Whether the text names a file that can only be the skill's."""
        for path in _FILE.findall(text):
            name = path.rpartition("/")[2]
            own = self._by_name.get(name)
            if not own or name in given:
                continue
            has_its_folder = "/" in own and f"/{path}".endswith(f"/{own}")
            if name.endswith(".md") or has_its_folder:
                return True
        return any(path not in given for path in _SKILL_PATH.findall(text))

    def _uses_file(self, statement: str, given: str) -> bool:
        for path in _FILE_IN_USE.findall(statement):
            if path in given or path in _COMMON_FILES:
                continue
            is_own = path in self.files or f"scripts/{path}" in self.files
            if is_own or path.startswith(_SKILL_FOLDERS):
                return True
        return False

    def is_needed_for(self, statement: str, given: str = "") -> bool:
        """Whether only an agent that has the skill could make the statement true.

        `given` is what every arm gets: the prompt, and a line for each of the task's files.
        """
        lowered = statement.lower()
        if "skill" in lowered or "技能" in lowered:
            is_the_subject = _MAKES_A_SKILL.search(f"{given}\n") or _MAKES_A_SKILL.match(statement)
            if _USES_A_SKILL.search(statement):
                return True
            if not is_the_subject and _MENTIONS_A_SKILL.search(statement):
                return True
        if "trigger" in lowered and _ON_PHRASING.search(statement):
            return True
        may_name_a_file = "/" in statement or _FILE.search(statement)
        if may_name_a_file and (
            self.has_file_in(statement, given) or self._uses_file(statement, given)
        ):
            return True
        return self.has_script_in(statement, given) or self._is_named(lowered, given.lower())
