"""Our own words: one table a language, from the TOML files in its folder."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from upliftbench.render.plain import one_line
from upliftbench.spec.base import Phrase
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import ARMS
from upliftbench.spec.tier1 import LeftOut

LANGUAGES = ("en", "zh-CN")


class Labels:
    """`t("group.key", name=...)` fills in a label. With `n=1`, `key_one` is used if it exists."""

    def __init__(self, lang: str) -> None:
        self.lang = lang
        self.table: dict[str, str] = {}
        for file in sorted((Path(__file__).parent / lang).glob("*.toml")):
            for group, rows in tomllib.loads(file.read_text("utf-8")).items():
                for key, text in rows.items():
                    self.table[f"{group}.{key}"] = text

    def __call__(self, key: str, /, **values: object) -> str:
        if values.get("n") == 1 and f"{key}_one" in self.table:
            key += "_one"
        return self.table[key].format(**values)

    def say(self, phrase: Phrase) -> str:
        def said(value: object) -> object:
            if isinstance(value, tuple):
                return self("script.separator").join(map(self.say, value))
            return self.say(value) if isinstance(value, Phrase) else value

        return self(phrase.id, **{name: said(value) for name, value in phrase.values.items()})

    def translated(self, texts: Sequence[str], phrases: Sequence[Phrase | None]) -> list[str]:
        """A card keeps its English if it has no phrases, or has one that this release lacks."""
        if self.lang != "en":
            with suppress(LookupError, TypeError, ValueError):
                pairs = zip(texts, phrases, strict=True)
                return [self.say(phrase) if phrase else text for text, phrase in pairs]
        return list(texts)

    def listed(self, names: Sequence[str], most: int) -> str:
        """Join the first `most` names, and say how many more there are."""
        shown = list(names[:most])
        if len(names) > most:
            shown.append(self("aside.more", n=len(names) - most))
        return self("card.comma").join(shown)

    def left_out(self, one: LeftOut, *, with_fix: bool = False) -> str:
        """What a run does not measure and why, on one line."""
        said = self(f"omitted.{one.why}", name=one.name)
        if one.detail:
            said = self("omitted.detail", said=said, detail=one.detail)
        if with_fix:
            said = self("omitted.fix", said=said, name=one.name)
        return one_line(said, None)

    def arm(self, name: str) -> str:
        return self(f"arm.{name}") if name in ARMS else name


@cache
def labels(lang: str) -> Labels:
    if lang not in LANGUAGES:
        raise InputError(f'unknown language "{lang}"; use {" or ".join(LANGUAGES)}')
    return Labels(lang)


def english(phrase: Phrase) -> str:
    return labels("en").say(phrase)


def as_caveats(phrases: Sequence[Phrase]) -> dict[str, object]:
    """Return the two fields in which a card holds caveats: their English, and their phrases."""
    return {"caveats": tuple(map(english, phrases)), "caveat_phrases": tuple(phrases)}
