"""The stock of neutral phrases, less those that come near a skill's subject."""

import re
import tomllib
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal

from upliftbench.spec.skill import Skill

Language = Literal["en", "zh"]

# Enough for 20,000 tokens of short sentences with none repeated.
MIN_THEMES = 3
# A body that names this many of a theme's subjects is probably about them.
MAX_SHARED_SUBJECTS = 3

_HAN = re.compile(r"[\u3400-\u9fff]+")
_WORD = re.compile(r"[a-z]{3,}")
_FUNCTION_WORDS = frozenset(
    _WORD.findall("the and its for with from into over when like out off one few has than any")
)


@dataclass(frozen=True)
class Group:
    """Any of these subjects makes a clause with any of these predicates."""

    subjects: tuple[str, ...]
    predicates: tuple[str, ...]


Theme = tuple[Group, ...]


@dataclass(frozen=True)
class Stock:
    space: str
    comma: str
    stop: str
    article: str
    links: tuple[str, ...]
    label: str
    times: tuple[str, ...]
    themes: tuple[Theme, ...]

    @cached_property
    def labels(self) -> tuple[tuple[str, ...], ...]:
        """Noun phrases, by theme."""
        return tuple(
            tuple(
                label
                for group in theme
                for subject in group.subjects
                for label in self._labels_of(subject)
            )
            for theme in self.themes
        )

    def _labels_of(self, subject: str) -> list[str]:
        named = self.article + subject
        # The first times are adverbs such as "often", which cannot follow a noun.
        timed = [self.label.format(subject=named, time=time) for time in self.times[5:]]
        return list(dict.fromkeys([subject, named, *timed]))


def language_of(text: str) -> Language:
    """Chinese prose keeps many Latin terms, so one character for two Latin words is enough."""
    return "zh" if 2 * sum(map(len, _HAN.findall(text))) > len(_WORD.findall(text)) else "en"


@cache
def full_stock(language: Language) -> Stock:
    data = tomllib.loads((files(__package__) / "prose" / f"{language}.toml").read_text("utf-8"))
    themes = tuple(
        tuple(Group(_items(group["subjects"]), _items(group["predicates"])) for group in theme)
        for theme in data.pop("themes").values()
    )
    links, times = tuple(data.pop("links")), _items(data.pop("times"))
    return Stock(**data, links=links, times=times, themes=themes)


def stock_for(skill: Skill, language: Language) -> Stock:
    """Drop the themes whose subjects the skill speaks of, then phrases that echo its listing."""
    stock = full_stock(language)
    listed = _terms(f"{skill.name} {skill.description}")
    body = _terms(skill.body)

    def overlap(theme: Theme) -> int:
        nouns = [_terms(subject.split()[-1]) for group in theme for subject in group.subjects]
        return sum(MAX_SHARED_SUBJECTS * bool(n & listed) + bool(n & body) for n in nouns)

    def unrelated(phrases: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(phrase for phrase in phrases if not _terms(phrase) & listed) or phrases

    ranked = sorted(stock.themes, key=overlap)
    kept = ranked[:MIN_THEMES] + [
        theme for theme in ranked[MIN_THEMES:] if overlap(theme) < MAX_SHARED_SUBJECTS
    ]
    themes = tuple(
        tuple(Group(unrelated(group.subjects), unrelated(group.predicates)) for group in theme)
        for theme in kept
    )
    return replace(stock, themes=themes)


def _items(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split("|"))


def _terms(text: str) -> set[str]:
    """English words without a plural's s, and pairs of Chinese characters."""
    words = set(_WORD.findall(text.lower())) - _FUNCTION_WORDS
    pairs = {run[i : i + 2] for run in _HAN.findall(text) for i in range(len(run) - 1)}
    return {word.removesuffix("s") for word in words} | pairs
