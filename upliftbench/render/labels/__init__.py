"""Our own words: one table a language, from the TOML files in its folder."""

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
        self.table: dict[str, str] = {
            f"{group}.{key}": text
            for file in sorted((Path(__file__).parent / lang).glob("*.toml"))
            for group, rows in tomllib.loads(file.read_text("utf-8")).items()
            for key, text in rows.items()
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
