"""Find the JSON in a model's reply, which may be fenced, set among prose or cut short."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

# Each try may read to the end of the reply, so their number is bounded.
_MOST_OBJECTS = 100
_OBJECT_START = re.compile(r'\{\s*"')


class JsonPart(NamedTuple):
    """A JSON value, with the text that spelt it and the place of that text in the reply."""

    value: Any
    text: str
    start: int
    end: int


def _json_at(reply: str, start: int, *, strict: bool) -> JsonPart | None:
    """Read the value that begins at `start`. If `strict`, a string may hold no raw line break."""
    try:
        value, end = json.JSONDecoder(strict=strict).raw_decode(reply, start)
    except (ValueError, RecursionError):
        return None
    return JsonPart(value, reply[start:end], start, end)


def objects_in(reply: str) -> Iterator[JsonPart]:
    """Yield each whole object that has a key, nested ones too, in the order that they begin."""
    for opening in islice(_OBJECT_START.finditer(reply), _MOST_OBJECTS):
        if part := _json_at(reply, opening.start(), strict=False):
            yield part


def strings_in(reply: str) -> Iterator[str]:
    """Yield the whole strings at the start of the first list, even if the list is cut short."""
    rest = reply.partition("[")[2]
    while True:
        rest = rest.lstrip(", \t\r\n")
        part = _json_at(rest, 0, strict=True) if rest.startswith('"') else None
        if part is None:
            return
        yield part.value
        rest = rest[part.end :]


def object_schema(**fields: object) -> dict[str, object]:
    """Return the JSON Schema of a reply. Every key is required, as strict servers demand."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
