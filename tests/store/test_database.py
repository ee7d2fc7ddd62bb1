import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from upliftbench.spec.tree import File
from upliftbench.store.blobs import get_tree, put_tree
from upliftbench.store.database import Database, StoreError


def test_another_writer_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr("upliftbench.store.database.BUSY_SECONDS", 0)
    path = tmp_path / "runs.db"
    with Database(path, create=True) as db, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="another program is writing"), db.transaction():
            pass


@pytest.mark.parametrize("name", ["{}.txt", "src/{0:02}/{0}.txt"])
@pytest.mark.slow
def test_a_small_change_to_a_large_tree_stores_little(name):
    tree = {name.format(n): File(f"file {n}".encode()) for n in range(5000)}
    changed = tree | {name.format(7): File(b"twenty bytes of news")}
    with Database(Path("runs.db"), create=True) as db:
        first = put_tree(db, tree)
        [(before,)] = db.rows("SELECT total(length(data) + length(digest)) FROM blobs")
        second = put_tree(db, changed)
        [(after,)] = db.rows("SELECT total(length(data) + length(digest)) FROM blobs")
        assert (get_tree(db, first), get_tree(db, second)) == (tree, changed)
    assert after - before < 4000
