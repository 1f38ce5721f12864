"""One SQLite file shared by many processes. Whatever is particular to SQLite is here."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from stretto.core.errors import DiskFull, StrettoError
from stretto.store.home import require_space
from stretto.store.migrations import MIGRATIONS

APPLICATION_ID = int.from_bytes(b"Stre")
LOCK_WAIT = 60.0
ARRIVAL = "rowid"  # orders the events of all runs, since none is ever deleted and there is one writer at a time
CHECKPOINT_PAGES = 1000  # SQLite's default


class Page(NamedTuple):
    limit: int = 2**62
    offset: int = 0


EVERY = Page()


class Database:
    """Each thread gets its own connection, so readers never queue behind a writer."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []
        if not path.exists():
            path.touch(mode=0o600)
        if self._version() < len(MIGRATIONS):
            self._migrate()

    def query(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self._connection().execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            self._raise(error)

    def change(self, sql: str, *parameters: object) -> int:
        """How many rows it changed, which is cheaper to learn than by RETURNING."""
        try:
            return self._connection().execute(sql, parameters).rowcount
        except sqlite3.DatabaseError as error:
            self._raise(error)

    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        """Rows that may be too many to hold, all from one moment."""
        try:
            yield from self._connection().execute(sql, parameters)
        except sqlite3.DatabaseError as error:
            self._raise(error)

    @contextmanager
    def transaction(self, sync: bool = True) -> Iterator[None]:
        """Takes the write lock up front. Nested ones join the outer.

        Without `sync`, it outlives the process at once, but a power cut only after the next one that syncs.
        """
        connection = self._connection()
        if connection.in_transaction:
            yield
            return
        try:
            if not sync:
                self.query("PRAGMA synchronous = NORMAL")
            self.query("BEGIN IMMEDIATE")
            yield
            self.query("COMMIT")
        finally:
            connection.rollback()
            if not sync:
                self.query("PRAGMA synchronous = FULL")

    @contextmanager
    def without_waiting(self) -> Iterator[None]:
        """A held lock raises `Locked` at once, and checkpoints, which sync, are left to other connections."""
        connection = self._connection()
        connection.execute("PRAGMA busy_timeout = 0")
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        try:
            yield
        finally:
            connection.execute(f"PRAGMA busy_timeout = {LOCK_WAIT * 1000:.0f}")
            connection.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")

    def data_version(self) -> int:
        """A number that changes when another connection has committed."""
        return int(self.query("PRAGMA data_version")[0][0])

    def check(self) -> None:
        if (verdict := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self._explain(sqlite3.DatabaseError(verdict))

    def empty_log(self) -> bool:
        """False if a reader kept it busy."""
        return not self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

    def copy_to(self, path: Path) -> None:
        """As it is at one moment, whatever is being written meanwhile."""
        path.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(path)) as copy:
                self._connection().backup(copy)
        except sqlite3.DatabaseError as error:
            raise StrettoError(f"The store could not be copied to {path} ({error}); check that disk.") from None

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()
        self._local = threading.local()

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            connection = sqlite3.connect(self.path, LOCK_WAIT, isolation_level=None, check_same_thread=False)
            self._connections.append(connection)
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            self._local.connection = connection
        return self._local.connection  # type: ignore[no-any-return]

    def _version(self) -> int:
        [(application, version, tables)] = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if version > len(MIGRATIONS) and (application == APPLICATION_ID or not tables):
            raise StrettoError(
                f"The store {self.path} was written by a newer Stretto (format {version}; "
                f"this one reads up to {len(MIGRATIONS)}), so it was left untouched; upgrade Stretto."
            )
        if tables and application != APPLICATION_ID:
            raise StrettoError(
                f"{self.path} is another program's database, so it was left untouched; "
                "set STRETTO_STORE to a different file."
            )
        return int(version)

    def _migrate(self) -> None:
        self._use_wal()
        with self.transaction():
            for statements in list(MIGRATIONS.values())[self._version() :]:
                for statement in statements:
                    self.query(statement)
            self.query(f"PRAGMA application_id = {APPLICATION_ID}")
            self.query(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _use_wal(self) -> None:
        # SQLite does not wait for this one lock, and processes that meet a new store race for it.
        deadline = time.monotonic() + LOCK_WAIT
        while True:
            try:
                self.query("PRAGMA journal_mode = WAL")
                return
            except Locked:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _raise(self, error: sqlite3.DatabaseError) -> NoReturn:
        if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
            raise error
        raise self._explain(error) from error

    def _explain(self, error: sqlite3.DatabaseError) -> StrettoError:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code == sqlite3.SQLITE_FULL:
            return DiskFull(self.path)
        if code == sqlite3.SQLITE_BUSY:
            return Locked(f"Another process has kept the store {self.path} locked; end it and try again.")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return StrettoError(
                f"The store {self.path} is damaged ({error}); restore it from a backup or move it aside, "
                "which leaves the work on every run's branch as it is."
            )
        require_space(self.path.parent)  # a full disk also shows as an I/O error
        return StrettoError(f"Cannot use the store {self.path} ({error}); check its disk and permissions.")


class Locked(StrettoError):
    pass
