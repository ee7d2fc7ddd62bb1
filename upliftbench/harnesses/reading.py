"""Notice an agent that loads a skill by reading its file."""

import re
from collections.abc import Iterable

from upliftbench.spec.skill import SKILL_FILE, Skill

# These characters look the same in a tool's output, whether or not it is quoted as JSON.
_PLAIN_RUN = re.compile(r'[^"\\\x00-\x1f]+')
_OPENING_CHARACTERS = 1_000


def _sample(skill: Skill) -> str:
    runs: list[str] = _PLAIN_RUN.findall(skill.body[:_OPENING_CHARACTERS])
    return max(runs, key=len, default="").strip() or skill.name


def skills_read(skills: Iterable[Skill], asked: str, result: str) -> list[str]:
    """A read counts only if the text came back."""
    return [skill.name for skill in skills if SKILL_FILE in asked and _sample(skill) in result]
