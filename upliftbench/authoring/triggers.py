"""Read queries that should, and should not, make an agent load a skill."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from upliftbench.files.documents import Document, Location, read_document
from upliftbench.files.tables import TRUTH
from upliftbench.render.plain import one_line
from upliftbench.spec.checks import as_list

_SIDES = {
    **dict.fromkeys(("positive", "should_trigger", "should_trigger_prompts"), True),
    **dict.fromkeys(("negative", "should_not_trigger", "should_not_trigger_prompts"), False),
}
_WRAPPERS = ("trigger", "triggers", "queries")
_EXAMPLE = "write {positive: [...], negative: [...]} or [{query: ..., should_trigger: true}]"


class Triggers(NamedTuple):
    positive: tuple[str, ...]
    negative: tuple[str, ...]


def _entries(data: object) -> dict[str, tuple[str, Any]]:
    """By its key in lower case: each key as typed, and its value."""
    items = data.items() if isinstance(data, dict) else ()
    return {str(key).strip().lower(): (key, value) for key, value in items}


def _unwrapped(document: Document) -> tuple[Location, object]:
    entries = _entries(document.data)
    key, value = next((entries[name] for name in _WRAPPERS if name in entries), (None, None))
    return ((), document.data) if key is None else ((key,), value)


def is_trigger_file(document: Document) -> bool:
    _, data = _unwrapped(document)
    if isinstance(data, list):
        return any({"query", "should_trigger"} <= _entries(item).keys() for item in data)
    return any(isinstance(v, list) for key, (_, v) in _entries(data).items() if key in _SIDES)


def _query(document: Document, where: Location, item: object) -> str:
    entries = _entries(item)
    text = next((entries[k][1] for k in ("query", "prompt", "question") if k in entries), item)
    if not isinstance(text, str) or not text.strip():
        fix = "write it in quotes, alone or under the key `query` or `prompt`"
        raise document.error(where, f"this query is not text; {fix}")
    return text.strip()


def _should_trigger(document: Document, where: Location, item: object) -> bool:
    entries = _entries(item)
    if "should_trigger" not in entries and "expected_skill" in entries:
        return bool(entries["expected_skill"][1])
    said = str(entries.get("should_trigger", ("", ""))[1]).strip().casefold()
    if (truth := (TRUTH | {"1": True, "0": False}).get(said)) is None:
        raise document.error(where, "this query needs `should_trigger`, true or false")
    return truth


def _queries(document: Document) -> Iterator[tuple[Location, str, bool]]:
    root, data = _unwrapped(document)
    lists: list[tuple[Location, Any, bool | None]] = [
        ((*root, key), as_list(value), _SIDES[name])
        for name, (key, value) in _entries(data).items()
        if name in _SIDES
    ]
    for location, items, side in [(root, data, None)] if isinstance(data, list) else lists:
        for index, item in enumerate(items):
            if item is not None:
                where = (*location, index)
                wanted = _should_trigger(document, where, item) if side is None else side
                yield where, _query(document, where, item), wanted


def read_triggers(path: Path) -> Triggers:
    """A query that is listed twice counts once."""
    document = read_document(path)
    sides: dict[str, bool] = {}
    for where, query, side in _queries(document):
        if sides.setdefault(query, side) != side:
            message = f'"{one_line(query, 60)}" both should and should not trigger; remove one'
            raise document.error(where, message)
    if not sides:
        raise document.error((), f"no trigger queries; {_EXAMPLE}")
    return Triggers(*(tuple(q for q, side in sides.items() if side is x) for x in (True, False)))
