"""Keep the report of an ablation, so that `view` can show it without running anything."""

from upliftbench.spec.ablation import Ablation
from upliftbench.spec.base import Value
from upliftbench.store.database import Database
from upliftbench.store.trials import add_note


class Report(Value):
    ablation: Ablation
    texts: tuple[str, ...]
    """The text of each section."""


def _last_execution(db: Database) -> str | None:
    rows = db.rows("SELECT id FROM executions ORDER BY seq DESC LIMIT 1")
    return rows[0][0] if rows else None


def put_report(db: Database, experiment: str, report: Report) -> None:
    """Store the report as a note, with the latest execution as its parent."""
    add_note(db, experiment, report.model_dump_json(), kind="ablation", parent=_last_execution(db))


def current_report(db: Database) -> Report | None:
    """Return the latest report, unless something else has been run since."""
    query = "SELECT text FROM notes WHERE kind = 'ablation' AND parent = ? ORDER BY seq DESC"
    rows = db.rows(f"{query} LIMIT 1", _last_execution(db))
    return Report.model_validate_json(rows[0][0]) if rows else None
