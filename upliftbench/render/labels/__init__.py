"""Our own words: one TOML table a language, beside this file."""

import tomllib
from functools import cache
from pathlib import Path

from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import ARMS

LANGUAGES = ("en", "zh-CN")


class Labels:
    """`t("group.key", name=...)` fills in a label. With `n=1`, `key_one` is used if it exists."""

    def __init__(self, lang: str) -> None:
        self.lang = lang
        groups = tomllib.loads((Path(__file__).parent / f"{lang}.toml").read_text("utf-8"))
        self.table: dict[str, str] = {
            f"{group}.{key}": text for group, rows in groups.items() for key, text in rows.items()
        }

    def __call__(self, key: str, /, **values: object) -> str:
        if values.get("n") == 1 and f"{key}_one" in self.table:
            key += "_one"
        return self.table[key].format(**values)

    def arm(self, name: str) -> str:
        return self(f"arm.{name}") if name in ARMS else name


@cache
def labels(lang: str) -> Labels:
    if lang not in LANGUAGES:
        raise InputError(f'unknown language "{lang}"; use {" or ".join(LANGUAGES)}')
    return Labels(lang)
