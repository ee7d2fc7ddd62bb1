"""Read queries that should, and should not, make an agent load a skill."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from upliftbench.files.documents import Document, Location, read_document
from upliftbench.files.tables import TRUTH
from upliftbench.render.plain import one_line
from upliftbench.spec.base import as_list

_SIDES = {
    **dict.fromkeys(("positive", "should_trigger", "should_trigger_prompts"), True),
    **dict.fromkeys(("negative", "should_not_trigger", "should_not_trigger_prompts"), False),
}
_WRAPPERS = ("trigger", "triggers", "queries")
_QUERY_KEYS = ("query", "prompt", "question")
_EXAMPLE = "write {positive: [...], negative: [...]} or [{query: ..., should_trigger: true}]"


class Triggers(NamedTuple):
    positive: tuple[str, ...]
    negative: tuple[str, ...]


class _Entry(NamedTuple):
    typed_key: str
    value: Any


def _entries(data: object) -> dict[str, _Entry]:
    """Index a mapping's entries by their keys in lower case. Anything else has no entries."""
    if not isinstance(data, dict):
        return {}
    return {str(key).strip().lower(): _Entry(key, value) for key, value in data.items()}


def _unwrapped(document: Document) -> tuple[Location, object]:
    entries = _entries(document.data)
    for name in _WRAPPERS:
        if name in entries:
            return (entries[name].typed_key,), entries[name].value
    return (), document.data


def is_trigger_file(document: Document) -> bool:
    _, data = _unwrapped(document)
    if isinstance(data, list):
        return any({"query", "should_trigger"} <= _entries(item).keys() for item in data)
    entries = _entries(data)
    return any(isinstance(entries[name].value, list) for name in _SIDES if name in entries)


def _query(document: Document, where: Location, item: object) -> str:
    entries = _entries(item)
    text = next((entries[name].value for name in _QUERY_KEYS if name in entries), item)
    if not isinstance(text, str) or not text.strip():
        fix = "write it in quotes, alone or under the key `query` or `prompt`"
        raise document.error(where, f"this query is not text; {fix}")
    return text.strip()


def _should_trigger(document: Document, where: Location, item: object) -> bool:
    entries = _entries(item)
    if "should_trigger" not in entries and "expected_skill" in entries:
        return bool(entries["expected_skill"].value)
    said = str(entries["should_trigger"].value) if "should_trigger" in entries else ""
    spellings = TRUTH | {"1": True, "0": False}
    truth = spellings.get(said.strip().casefold())
    if truth is None:
        raise document.error(where, "this query needs `should_trigger`, true or false")
    return truth


def _queries(document: Document) -> Iterator[tuple[Location, str, bool]]:
    root, data = _unwrapped(document)
    lists: list[tuple[Location, Any, bool | None]] = []
    if isinstance(data, list):
        lists.append((root, data, None))  # Each item says which side it is on.
    for name, entry in _entries(data).items():
        if name in _SIDES:
            lists.append(((*root, entry.typed_key), as_list(entry.value), _SIDES[name]))
    for location, items, side in lists:
        for index, item in enumerate(items):
            if item is not None:
                where = (*location, index)
                wanted = _should_trigger(document, where, item) if side is None else side
                yield where, _query(document, where, item), wanted


def read_triggers(path: Path) -> Triggers:
    """Read a file of trigger queries. A query that is listed twice counts once."""
    document = read_document(path)
    sides: dict[str, bool] = {}
    for where, query, side in _queries(document):
        if sides.setdefault(query, side) != side:
            message = f'"{one_line(query, 60)}" both should and should not trigger; remove one'
            raise document.error(where, message)
    if not sides:
        raise document.error((), f"no trigger queries; {_EXAMPLE}")
    return Triggers(
        positive=tuple(query for query, should_trigger in sides.items() if should_trigger),
        negative=tuple(query for query, should_trigger in sides.items() if not should_trigger),
    )
