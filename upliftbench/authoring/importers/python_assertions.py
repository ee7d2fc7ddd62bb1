"""Read the commonest Python assertions about an `output` as exact checks. None is ever run."""

import ast
import re
from typing import NamedTuple

from upliftbench.authoring.patterns import whole_text

_MOST_CHARACTERS = 2000
_A_TEXT = r"""(?:'[^'\\]+'|"[^"\\]+")"""
_OUTPUT = r"output(?P<lower>\.lower\(\))?"
_HOLDS = re.compile(rf"(?P<text>{_A_TEXT}) (?P<negated>not )?in {_OUTPUT}")
_LENGTH = re.compile(
    r"len\(output(?P<how>\.strip\(\)|\.split\(\))?\) (?P<sign>[<>]=?) (?P<n>\d{1,5})"
)
# Each pattern matches an output that has at least {n} of what `len` counts.
_AT_LEAST = {
    None: r"(?s)\A.{{{n}}}",
    ".strip()": r"(?s)\A\s*+(?=.{{{fewer},}}\S)",
    ".split()": r"\A(?:\s*+\S++){{{n}}}",
}

Rule = dict[str, object]


class _Search(NamedTuple):
    """An assertion that the output holds a text, or that it does not."""

    text: str
    is_negated: bool
    ignores_case: bool


def _length(found: re.Match[str]) -> Rule | None:
    """Write the comparison as "at least so many", or as its denial."""
    least = int(found["n"])
    if found["sign"] in (">", "<="):
        least += 1
    if not least:
        return None
    pattern = _AT_LEAST[found["how"]].format(n=least, fewer=least - 1)
    return {"regex" if found["sign"].startswith(">") else "not_regex": pattern}


def _search_in(assertion: str) -> _Search | None:
    found = _HOLDS.fullmatch(assertion)
    if not found:
        return None
    sought = found["text"][1:-1]
    if found["lower"] and sought != sought.lower():
        return None  # It could never be found.
    has_no_case = sought.lower() == sought.upper()
    return _Search(sought, bool(found["negated"]), bool(found["lower"]) or has_no_case)


def _any_of(options: list[ast.expr]) -> Rule | None:
    patterns = []
    for option in options:
        search = _search_in(ast.unparse(option))
        if not search or search.is_negated:
            return None
        pattern = re.escape(search.text)
        patterns.append(f"(?i:{pattern})" if search.ignores_case else pattern)
    return {"regex": "|".join(patterns)}


def as_exact(assertion: str) -> Rule | None:
    """Return the fields of an exact check that means the same, or None if we know of none."""
    if len(assertion) > _MOST_CHARACTERS:
        return None
    try:
        tree = ast.parse(assertion.strip(), mode="eval").body
        text = ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if found := _LENGTH.fullmatch(text):
        return _length(found)
    if search := _search_in(text):
        key = "not_contains" if search.is_negated else "contains"
        return {key: search.text, "ignore_case": search.ignores_case}
    match tree:
        case ast.BoolOp(ast.Or(), options):
            return _any_of(options)
        case ast.Call(
            ast.Attribute(ast.Name("re"), "search"),
            [ast.Constant(str(pattern)), ast.Name("output")],
            [],
        ):
            return {"regex": whole_text(pattern)}
    return None
