"""A skill's documents: the files that an agent reads as instructions."""

import re
from collections.abc import Iterator

from upliftbench.skills.text import text_of
from upliftbench.spec.skill import Skill

_DOCUMENT = re.compile(r"\.(?:md|mdx|markdown|txt|rst)$", re.I)
_NOT_FOR_THE_AGENT = re.compile(
    r"""(?:^|/)(?:\.|requirements|(?:[^/]*[-_])?(?:licen[cs]es?|ofl|notices?)[-_.])
    | ^(?: readme | changelog | changes | history | contributing | contributors | authors | copying
         | code.of.conduct | security | roadmap | release.notes | todo | agents | claude | gemini
         | skill )(?:[-_.][a-z]{2})*\.\w+$""",
    re.I | re.X,
)


def documents(skill: Skill) -> Iterator[tuple[str, str]]:
    """The path and text of each, SKILL.md aside."""
    for path, file in skill.resources.items():
        is_document = _DOCUMENT.search(path) and not _NOT_FOR_THE_AGENT.search(path)
        if is_document and (text := text_of(file)):
            yield path, text
