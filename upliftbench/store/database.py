"""Open a run database, and read and write it safely from several threads and processes."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from filelock import FileLock, Timeout

from upliftbench.spec.errors import InputError
from upliftbench.store.migrations import APPLICATION_ID, MIGRATIONS

BUSY_SECONDS = 60
SYNC_SECONDS = 1
_GIVE_A_WHOLE_ONE = "give a run database that is whole"


class StoreError(InputError):
    pass


def is_database(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(16) == b"SQLite format 3\0"


class Database:
    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.is_file():
            raise StoreError(f"{path}: no such run database; `upliftbench run` makes one")
        self._lock = threading.RLock()
        self._synced = time.monotonic()
        self._file = path
        self._scratch = None
        is_writable = os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)
        if path.exists() and not is_writable:
            # Even reading needs files beside it, and perhaps a migration. So we read a copy.
            self._scratch = TemporaryDirectory()
            self._file = Path(self._scratch.name, path.name)
            for ending in ("", "-wal"):
                if Path(f"{path}{ending}").exists():
                    shutil.copyfile(f"{path}{ending}", f"{self._file}{ending}")
        with self._errors_explained():
            self._sql = sqlite3.connect(
                self._file, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            if self._version() < len(MIGRATIONS):
                self._migrate()
            # A commit survives any end of the process. `sync` makes it survive a power cut too.
            self.rows("PRAGMA synchronous = NORMAL")
            self.rows("PRAGMA cache_size = -64000")  # in kB; a large card joins on random ids
            self.rows(f"PRAGMA query_only = {self._scratch is not None}")
        except StoreError:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._sql.close()
        if self._scratch:
            self._scratch.cleanup()

    def damaged(self, what: object) -> StoreError:
        return StoreError(f"{self.path}: damaged ({str(what)[:100]}); {_GIVE_A_WHOLE_ONE}")

    def require_whole(self) -> None:
        found = self.rows("PRAGMA integrity_check(1)")[0][0]
        if found != "ok":
            raise self.damaged(found)

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._errors_explained():
            return self._sql.execute(query, values).fetchall()

    def insert(self, table: str, row: Mapping[str, object], *, once: bool = False) -> None:
        """Add a row to a table. With `once`, a row that is already there is left as it is."""
        marks = ", ".join("?" * len(row))
        conflict = " ON CONFLICT DO NOTHING" if once else ""
        self.rows(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks}){conflict}", *row.values()
        )

    def sync(self) -> None:
        """Wait for the disk, at most once a second: doing so for each row would slow a fast run."""
        if time.monotonic() - self._synced > SYNC_SECONDS:
            self.rows("PRAGMA wal_checkpoint(PASSIVE)")
            self._synced = time.monotonic()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._errors_explained():
            if self._sql.in_transaction:
                yield
                return
            self._sql.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._sql.commit()
            finally:
                self._sql.rollback()

    @contextmanager
    def holding(self, experiment: str, say: Callable[[str], None]) -> Iterator[None]:
        """Be the only process that runs this experiment here. The lock dies with the process."""
        lock = FileLock(f"{self.path.resolve()}.{experiment}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say(f"Another process is running experiment {experiment}; waiting for it to end.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _version(self) -> int:
        [(application, version, tables)] = self.rows(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != APPLICATION_ID:
            raise StoreError(f"{self.path}: this is another program's database; give another path")
        if version > len(MIGRATIONS):
            raise StoreError(f"{self.path}: written by a newer UpliftBench; upgrade to open it")
        return int(version)

    def _migrate(self) -> None:
        # SQLite does not wait for a busy database when it changes the journal mode.
        with FileLock(f"{self._file.resolve()}.lock"):
            self.rows("PRAGMA journal_mode = WAL")
            with self.transaction():
                for migration in MIGRATIONS[self._version() :]:
                    for statement in migration:
                        self.rows(statement)
                self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
                self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise self.damaged(error) from None
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                fix = "the disk may be full. Stored trials are safe: make room, and run it again"
            elif name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")) or not name:
                fix = _GIVE_A_WHOLE_ONE
            elif name.startswith("SQLITE_BUSY"):
                fix = "another program is writing to it; close that one, and run it again"
            else:
                fix = "check that the file and its folder can be written"
            raise StoreError(f"{self.path}: {error}; {fix}") from error
