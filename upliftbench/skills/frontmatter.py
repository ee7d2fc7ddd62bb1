"""Split a SKILL.md, and read its frontmatter as leniently as the agents do."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

MAX_FRONTMATTER_CHARACTERS = 50_000
_MAX_PREAMBLE_CHARACTERS = 2_000

_FENCE = re.compile(r"^---[ \t]*\r?(?:\n|\Z)", re.M)
_REQUIRED_KEY = re.compile(r"^(?:name|description):", re.M)
_KEY = re.compile(r"""^(["']?)([A-Za-z_][\w.-]*)\1[ \t]*:""", re.M)
# Characters that YAML refuses, or takes for a line end or for indentation.
_UNUSUAL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_ONE_LINE_TEXT = re.compile(r""" +(?:"([^"\\]*)"|'([^']*)'|([^\W\d_].*))""")
_INNER_KEY = re.compile(r"  ([A-Za-z][A-Za-z0-9_-]{0,99}):")
_KEYWORDS = frozenset({"true", "false", "null"})


class FrontmatterLimitError(Exception):
    """The frontmatter is past a stated limit. The message says which."""


class Split(NamedTuple):
    """A SKILL.md in parts.

    `head + body` is the whole text. The head ends with the line of the closing fence.
    """

    head: str
    frontmatter: str | None
    body: str
    line: int = 1
    """The line of the opening fence."""


class Entry(NamedTuple):
    """A top-level key. `source` is all that follows its colon, as typed."""

    key: str
    source: str
    line: int


@dataclass(frozen=True)
class Frontmatter:
    values: Mapping[str, object]
    entries: Mapping[str, Entry]
    invalid_line: int | None = None
    """Where a strict YAML reader gives up."""

    def text(self, key: str) -> str:
        """Return a value as text. One that YAML reads as a number or a list is taken as typed."""
        value = self.values.get(key)
        if isinstance(value, str):
            return value.strip()
        if value is None or key not in self.entries:
            return ""
        return " ".join(self.entries[key].source.partition(" #")[0].split())


def split(text: str) -> Split:
    """Frontmatter below a banner or blank lines is found too, if it has a name or description."""
    opening = _FENCE.search(text)
    closing = opening and _FENCE.search(text, opening.end())
    if opening and closing:
        preamble, block = text[: opening.start()], text[opening.end() : closing.start()]
        is_banner = len(preamble) <= _MAX_PREAMBLE_CHARACTERS and "```" not in preamble
        if not preamble or (is_banner and _KEY.match(block) and _REQUIRED_KEY.search(block)):
            end = closing.end()
            return Split(text[:end], block, text[end:], preamble.count("\n") + 1)
    return Split("", None, text)


class InvalidYaml(NamedTuple):
    lines_in: int


def load_yaml(text: str) -> Any:
    """Load YAML, leaving dates as text. If it is invalid, return where the library stopped."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    from upliftbench.files.documents import MAX_YAML_DEPTH, YamlLimitError, check_yaml_limits

    yaml = YAML(typ="safe", pure=True)
    yaml.constructor.yaml_constructors = {
        **yaml.constructor.yaml_constructors,
        "tag:yaml.org,2002:timestamp": type(yaml.constructor).construct_scalar,
    }
    try:
        # Each level of nesting needs one of these marks, and an alias needs an anchor.
        if "&" in text or sum(map(text.count, "[{-:?")) * 2 > MAX_YAML_DEPTH:
            check_yaml_limits(text)
        return yaml.load(text)
    except YamlLimitError as error:
        raise FrontmatterLimitError(str(error)) from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        return InvalidYaml(min(mark.line, text.rstrip().count("\n")) if mark else 0)


def _one_line_text(line: str) -> str | None:
    """Read what follows a key's colon if it is simple text. None leaves it to the YAML library."""
    match = _ONE_LINE_TEXT.fullmatch(line.rstrip(" "))
    if not match or _UNUSUAL.search(line):
        return None
    double_quoted, single_quoted, plain = match.groups()
    if plain is None:
        return double_quoted or single_quoted or ""
    if ": " in plain + " " or " #" in plain or plain.lower() in _KEYWORDS:
        return None
    return plain


def _flat_mapping(lines: list[str]) -> dict[str, str] | None:
    mapping = {}
    for line in lines:
        match = _INNER_KEY.match(line)
        if not match:
            return None
        key = match[1]
        text = _one_line_text(line[match.end() :])
        if text is None or key in mapping or key.lower() in _KEYWORDS:
            return None
        mapping[key] = text
    return mapping


@lru_cache(maxsize=4096)
def _value(source: str) -> object:
    """Read one entry's value. The YAML library is slow, so the two usual forms are read here."""
    first, *rest = source.rstrip(" \n").split("\n")
    simple: object = None
    if not rest:
        simple = _one_line_text(first)
    elif not first:
        simple = _flat_mapping(rest)
    if simple is not None:
        return simple
    loaded = load_yaml("key:" + source)
    if isinstance(loaded, dict) and list(loaded) == ["key"]:
        return loaded["key"]
    return InvalidYaml(0)


def _as_typed(source: str) -> str:
    without_block_mark = re.sub(r"\A\s*[>|][+-]?\s*\n", "", source)
    text = " ".join(textwrap.dedent(without_block_mark).split())
    is_quoted = text.startswith(("'", '"')) and text[0] == text[-1]
    return text[1:-1] if is_quoted else text


def parse(parts: Split) -> Frontmatter:
    """Where the YAML is invalid, each key is read alone, and failing that as plain text."""
    block = parts.frontmatter or ""
    if len(block) > MAX_FRONTMATTER_CHARACTERS:
        limit = f"{MAX_FRONTMATTER_CHARACTERS:,} characters"
        raise FrontmatterLimitError(f"frontmatter over the limit of {limit}; move text to the body")
    keys = list(_KEY.finditer(block))
    bounds = [key.start() for key in keys] + [len(block)]
    entries = {}
    line = parts.line + 1 + block.count("\n", 0, bounds[0])
    for key, end in zip(keys, bounds[1:], strict=True):
        entries[key[2]] = Entry(key[2], block[key.end() : end], line)
        line += block.count("\n", key.start(), end)
    values = {key: _value(entry.source) for key, entry in entries.items()}
    invalid = [key for key, value in values.items() if isinstance(value, InvalidYaml)]
    if not invalid and len(entries) == len(keys) and not block[: bounds[0]].strip(" \n"):
        return Frontmatter(values, entries)
    whole = load_yaml(block)
    if whole is None or isinstance(whole, dict):
        return Frontmatter({str(key): value for key, value in (whole or {}).items()}, entries)
    values |= {key: _as_typed(entries[key].source) for key in invalid}
    if invalid:
        invalid_line = entries[invalid[0]].line
    elif isinstance(whole, InvalidYaml):
        invalid_line = parts.line + 1 + whole.lines_in
    else:
        invalid_line = parts.line + 1
    return Frontmatter(values, entries, invalid_line)
