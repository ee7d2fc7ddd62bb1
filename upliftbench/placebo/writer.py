"""Write neutral prose to a length, far from the skill's subject and never one sentence twice."""

import re
import tomllib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from itertools import count
from random import Random
from typing import Literal, NamedTuple, TypeVar

from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.skill import Skill

Language = Literal["en", "zh"]

# This many are enough for 20,000 tokens of short sentences with none repeated.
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
        """The noun phrases of each theme."""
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
    """Tell whether a text is in Chinese or in English.

    Chinese prose keeps many Latin terms, so one character for two Latin words is enough.
    """
    characters = sum(len(run) for run in _HAN.findall(text))
    latin_words = len(_WORD.findall(text))
    return "zh" if 2 * characters > latin_words else "en"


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
        in_listing = sum(1 for noun in nouns if noun & listed)
        in_body = sum(1 for noun in nouns if noun & body)
        # One subject in the name or the description is enough to drop the theme.
        return MAX_SHARED_SUBJECTS * in_listing + in_body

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
    """Collect English words without a plural's s, and pairs of Chinese characters."""
    words = set(_WORD.findall(text.lower())) - _FUNCTION_WORDS
    pairs = {run[i : i + 2] for run in _HAN.findall(text) for i in range(len(run) - 1)}
    return {word.removesuffix("s") for word in words} | pairs


T = TypeVar("T")

SHORTEST_SENTENCE = 5
LONGEST_LABEL = 9
# With this many tokens or fewer to go, one sentence of that very length ends the passage.
LAST_SENTENCE = 19
LOOK_AHEAD = 16

_tokens = cache(count_tokens)


class _Clause(NamedTuple):
    theme: int
    text: str
    tokens: int


class Writer:
    """Writes one file's prose. It stays with a theme for a while, then moves to the next."""

    def __init__(self, stock: Stock, seed: str, original: str) -> None:
        self.space = stock.space
        self._stock = stock
        self._random = Random(seed)
        self._said: set[str] = set()
        self._clauses = self._all_clauses()
        self._waiting = deque(next(self._clauses) for _ in range(LOOK_AHEAD))
        self._theme = self._waiting[0].theme
        self._times = _by_length(stock.times, stock.space)
        self._taken = {line.strip(" \t#>*-+.。").lower() for line in original.splitlines()}
        self._recent_labels: deque[str] = deque(maxlen=40)

    def passage(self, tokens: int, joiner: str | None = None) -> str:
        """Write sentences of about `tokens` tokens in all, or a noun phrase if none would fit."""
        joiner = self._stock.space if joiner is None else joiner
        joint = _tokens(f".{joiner}A") - 2 if joiner.strip(" ") else 0
        sentences = []
        while tokens > LAST_SENTENCE:
            room = min(LAST_SENTENCE + 4, tokens - joint - 2 * SHORTEST_SENTENCE)
            sentences.append(self._free_sentence(room))
            tokens -= count_tokens(self._stock.space + sentences[-1]) + joint
        last = self._sentence(tokens) if tokens >= SHORTEST_SENTENCE else None
        return joiner.join([*sentences, last or self._noun_phrase(tokens)])

    def label(self, tokens: int, joiner: str | None = None) -> str:
        """Write a heading or the like, which is a noun phrase unless it is too long for one."""
        if tokens <= LONGEST_LABEL:
            return self._noun_phrase(tokens)
        return self.passage(tokens + 1, joiner).removesuffix(self._stock.stop)

    def _noun_phrase(self, tokens: int) -> str:
        labels = _by_length(self._stock.labels[self._theme], self._stock.space)
        choices = labels[min(labels, key=lambda length: abs(length - tokens))]
        for _ in range(8):
            label = self._pick(choices)
            if label not in self._recent_labels and label not in self._taken:
                break
        else:
            label = next((x for x in self._shuffled(choices) if x not in self._taken), label)
        self._recent_labels.append(label)
        return _capitalized(label)

    def _free_sentence(self, room: int) -> str:
        if room > LAST_SENTENCE and self._random.random() < 0.3:
            link = self._pick(self._stock.links)
            if sentence := self._finish(self._take(0) + link + self._take(0)):
                return sentence
        bare = self._waiting[0].tokens + 1
        if self._random.random() < 0.6 and bare <= room:
            sentence = self._sentence(bare)
            if sentence:
                return sentence
        tokens = min(room, bare + 3 + int(self._random.random() * 5))
        if sentence := self._sentence(tokens):
            return sentence
        return self._noun_phrase(tokens - 1) + self._stock.stop

    def _sentence(self, tokens: int) -> str | None:
        """Make a sentence of the next clause that has this length, alone or after a time."""
        for index, clause in enumerate(self._waiting):
            spare = tokens - clause.tokens - 1
            if spare == 0:
                text = clause.text
            elif times := self._times.get(spare - 1):
                text = self._pick(times) + self._stock.comma + clause.text
            else:
                continue
            if sentence := self._finish(text):
                self._take(index)
                return sentence
        self._take(0)
        if tokens <= LONGEST_LABEL + 2:
            return None
        return self._finish(self._take(0) + self._stock.links[0] + self._take(0))

    def _finish(self, text: str) -> str | None:
        if text in self._said or text in self._taken:
            return None
        self._said.add(text)
        return _capitalized(text) + self._stock.stop

    def _take(self, index: int) -> str:
        clause = self._waiting[index]
        self._theme = clause.theme
        del self._waiting[index]
        self._waiting.append(next(self._clauses))
        return clause.text

    def _all_clauses(self) -> Iterator[_Clause]:
        """Yield clauses without end. Each lap gives every predicate a new subject."""
        stock = self._stock
        themes = self._shuffled(enumerate(stock.themes))
        subjects = {group: self._shuffled(group.subjects) for _, theme in themes for group in theme}
        for lap in count():
            if len(self._said) > 10_000:
                # This is far past 20,000 tokens, where new sentences grow slow to find.
                self._said.clear()
            for number, theme in themes:
                pairs = [
                    (stock.article + subjects[group][(lap + i) % len(group.subjects)], predicate)
                    for group in theme
                    for i, predicate in enumerate(group.predicates)
                ]
                for subject, predicate in self._shuffled(pairs):
                    clause = subject + stock.space + predicate
                    yield _Clause(number, clause, _tokens(stock.space + clause))

    # Only random() keeps its sequence from one Python version to the next.
    def _pick(self, choices: tuple[T, ...]) -> T:
        return choices[int(self._random.random() * len(choices))]

    def _shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random.random())


@lru_cache(maxsize=64)
def _by_length(phrases: tuple[str, ...], space: str) -> dict[int, tuple[str, ...]]:
    lengths: dict[int, list[str]] = {}
    for phrase in phrases:
        lengths.setdefault(_tokens(space + _capitalized(phrase)), []).append(phrase)
    return {length: tuple(found) for length, found in lengths.items()}


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
