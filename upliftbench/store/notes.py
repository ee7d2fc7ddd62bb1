"""What people and models wrote about a run. Notes are only added, and never change a score."""

from typing import Literal, NamedTuple

from upliftbench.spec.records import new_id, now
from upliftbench.store.database import Database


class Note(NamedTuple):
    """An analysis's parent is its question, and a follow-up question's is an analysis."""

    id: str
    attempt: str | None
    kind: Literal["note", "question", "analysis"]
    parent: str | None
    time: str
    text: str


def add_note(
    db: Database,
    experiment: str,
    text: str,
    *,
    kind: Literal["note", "question", "analysis"] = "note",
    attempt: str | None = None,
    parent: str | None = None,
) -> Note:
    note = Note(new_id(), attempt, kind, parent, now(), text.encode(errors="replace").decode())
    db.insert("notes", {"experiment": experiment, **note._asdict()})
    return note


def notes_of(db: Database, experiment: str) -> list[Note]:
    query = f"SELECT {', '.join(Note._fields)} FROM notes WHERE experiment = ? ORDER BY seq"
    return list(map(Note._make, db.rows(query, experiment)))
