"""Find descriptions that are so alike that an agent cannot choose between their skills."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from upliftbench.probes.static.cost import entry_text, is_listed
from upliftbench.probes.static.rules import finding
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier0 import Finding

MIN_SHARED = 0.8
"""Two descriptions collide if Dice's coefficient of their sets of words is this high."""
_MAX_COMPARED = 50
# Chinese and Japanese have no spaces, so each pair of their characters stands for a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]+)")


class Entry(NamedTuple):
    """A skill, and where its description is."""

    skill: Skill
    file: str
    line: int


def _words(text: str) -> set[str]:
    return set(map("".join, _WORD.findall(unicodedata.normalize("NFKC", text).casefold())))


def _shared(one: Skill, ours: set[str], other: Skill, theirs: set[str]) -> float:
    """Give the share of their words that two descriptions have in common.

    It is 0 if each names its own subject, which tells apart skills written from one template.
    """
    if (ours - theirs) & _words(one.name) and (theirs - ours) & _words(other.name):
        return 0
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def collisions(entries: Sequence[Entry]) -> Iterator[Finding]:
    """Yield one finding for each skill that is like an earlier one."""
    listed = [entry for entry in entries if is_listed(entry.skill)]
    words = [_words(entry_text(entry.skill)) for entry in listed]
    counts = Counter(word for some in words for word in some)
    having: dict[str, list[int]] = defaultdict(list)
    for at, (entry, ours) in enumerate(zip(listed, words, strict=True)):
        # Two sets this alike share one of their rarest words, so only those are looked up.
        spare = len(ours) - ceil(len(ours) * MIN_SHARED / (2 - MIN_SHARED) - 1e-9)
        rarest = sorted(ours, key=lambda word: (counts[word], word))[: spare + 1]
        near = Counter(other for word in rarest for other in having[word])
        for other, _ in near.most_common(_MAX_COMPARED):
            shared = _shared(entry.skill, ours, listed[other].skill, words[other])
            if shared >= MIN_SHARED:
                values = {"path": listed[other].file, "percent": int(100 * shared)}
                yield finding("description-collision", entry.file, entry.line, **values)
                break
        for word in rarest:
            if len(having[word]) < _MAX_COMPARED:
                having[word].append(at)
