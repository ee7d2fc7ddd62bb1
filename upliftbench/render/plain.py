"""Plain text for messages, and users' text made inert in terminals, CI logs, XML and JSON."""

import json
import os
import re
from collections.abc import Sequence

from pydantic_core import PydanticSerializationError

from upliftbench.spec.card import Card

# Control characters, line separators, and the marks that reorder the text around them.
UNPRINTABLE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_UNPRINTABLE = re.compile(f"[\x00-\x1f{UNPRINTABLE}]")
_UNPRINTABLE_IN_PAGES = re.compile(f"[\x00-\x08\x0b-\x1f{UNPRINTABLE}]")
# A label's mention of one of our commands, which pages set as code. It can hold no markup.
OUR_COMMAND = r"`(upliftbench[ a-z-]*)`"
# GitHub's runner obeys a log line that begins with `::`, or that holds `##[` anywhere.
_LOG_COMMAND = re.compile(r"^((?:[^\S\n]|\x1b\[\d+m)*:)(?=:)|(##)(?=\[)", re.MULTILINE)
_MOST_LISTED = 5


def one_line(text: str, limit: int | None = 1000) -> str:
    line = _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))
    return line if limit is None or len(line) <= limit else f"{line[: limit - 1]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_LISTED])
    more = len(names) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown


def printable(text: str) -> str:
    """Replace the characters that cannot be printed safely. Line ends and tabs stay."""
    return _UNPRINTABLE_IN_PAGES.sub("\ufffd", text.replace("\r\n", "\n"))


def without_log_commands(output: str) -> str:
    return _LOG_COMMAND.sub(r"\g<0> ", output)


def for_a_log(output: str) -> str:
    """Break up what a CI runner would obey. Anywhere else, text is shown as it was written."""
    is_in_ci = any(os.environ.get(name) for name in ("CI", "GITHUB_ACTIONS", "TF_BUILD"))
    return without_log_commands(output) if is_in_ci else output


def html_for_a_log(page: str) -> str:
    """Write what a CI runner would obey with an entity, which a browser shows as it was."""
    return _LOG_COMMAND.sub(lambda found: f"{found[0][:-1]}&#{ord(found[0][-1])};", page)


_NEEDS_ESCAPE = re.compile(f"[{UNPRINTABLE}]")


def json_text(value: object) -> str:
    return inert_json(json.dumps(value, indent=2, ensure_ascii=False))


def inert_json(text: str) -> str:
    text = _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text.replace("##[", "\\u0023#[") + "\n"


def _absent_fields(card: Card) -> dict[str, set[str]]:
    if not card.tier1:
        return {}
    from upliftbench.store.old_formats import fields_to_keep_absent  # `probe` needs no store

    return {"tier1": fields_to_keep_absent(card.tier1)}


def card_json(card: Card) -> str:
    try:
        return inert_json(card.model_dump_json(indent=2, exclude=_absent_fields(card)))
    except PydanticSerializationError:  # a file name that is not Unicode; json is far slower
        return json_text(card.model_dump(mode="json", exclude=_absent_fields(card)))
