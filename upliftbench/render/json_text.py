"""JSON that is also safe to print."""

import json
import re

from upliftbench.render.plain import UNPRINTABLE
from upliftbench.spec.card import Card

_NEEDS_ESCAPE = re.compile(rf"[{UNPRINTABLE}]|#(?=#\[)")


def json_text(value: object) -> str:
    return inert_json(json.dumps(value, indent=2, ensure_ascii=False))


def inert_json(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def card_json(card: Card) -> str:
    return json_text(card.model_dump(mode="json"))
