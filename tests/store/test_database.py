import sqlite3
from contextlib import closing

import pytest

from upliftbench.store.database import Database, StoreError


def test_another_writer_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr("upliftbench.store.database.BUSY_SECONDS", 0)
    path = tmp_path / "runs.db"
    with Database(path, create=True) as db, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="another program is writing"), db.transaction():
            pass
