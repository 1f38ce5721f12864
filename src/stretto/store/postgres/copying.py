"""A whole store, from SQLite to PostgreSQL or back: one transaction, committed only if what arrived is the same."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import psycopg

from stretto.core.errors import StrettoError
from stretto.store.database import ARRIVAL, Database
from stretto.store.fulltext import INDEXES
from stretto.store.postgres.pool import Session
from stretto.store.sqlite import Sqlite

Rows = Iterable[Sequence[Any]]
Read = Callable[[str], Rows]
_SEQUENCES = {  # each goes on from the highest value that SQLite gave out
    "'positions'": "SELECT max(position) FROM tasks",
    "'entries'": "SELECT max(seq) FROM events WHERE run_id IN (SELECT id FROM runs WHERE kind = 'ledger')",
    f"pg_get_serial_sequence('events', '{ARRIVAL}')": f"SELECT max({ARRIVAL}) FROM events",
    "pg_get_serial_sequence('record_texts', 'serial')": "SELECT seq FROM sqlite_sequence WHERE name = 'record_texts'",
}


@dataclass
class Digest:
    """A checksum of rows in any order. A null character counts as the U+FFFD that stands for it in PostgreSQL."""

    rows: int = 0
    sum: int = 0

    def passing(self, rows: Rows) -> Iterator[Sequence[Any]]:
        for row in rows:
            same = [each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in row]
            self.rows += 1
            self.sum += int.from_bytes(sha256(ascii(same).encode()).digest())
            yield row


def to_postgres(source: Sqlite, target: Database, session: Session) -> dict[str, int]:
    """Within a transaction on each. How many rows each table has."""

    def write(table: str, columns: list[str], rows: Rows) -> None:
        with session.cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    tables = _tables(source)
    if used := [table for table in tables if target.query(f"SELECT 1 FROM {table} LIMIT 1")]:
        raise StrettoError(f"The target already holds data (in `{used[0]}`), so nothing was copied; name an empty one.")
    counts = _copy(tables, source.stream, write, _reader(session))
    _index(source.stream, target)
    for sequence, highest in _SEQUENCES.items():
        target.query(f"SELECT setval({sequence}, ?)", max([1, *(value or 0 for (value,) in source.query(highest))]))
    return counts


def to_sqlite(session: Session, target: Sqlite) -> None:
    """Within a transaction on each."""

    def write(table: str, columns: list[str], rows: Rows) -> None:
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        for row in rows:
            target.query(sql, *row)

    target.query("PRAGMA defer_foreign_keys = ON")  # a run may come before its parent
    _copy(_tables(target), _reader(session), write, target.stream)
    _index(_reader(session), target)


def _copy(
    tables: dict[str, list[str]], read: Read, write: Callable[[str, list[str], Rows], None], read_back: Read
) -> dict[str, int]:
    counts = {}
    for table, columns in tables.items():
        sent = Digest()
        arrived = Digest()
        everything = f"SELECT {', '.join(columns)} FROM {table}"
        write(table, columns, sent.passing(read(everything)))
        counts[table] = sum(1 for _ in arrived.passing(read_back(everything)))
        if arrived != sent:
            raise StrettoError(
                f"The copy of `{table}` differs from its source ({arrived.rows:,} rows for {sent.rows:,}), "
                "so nothing was kept; check both databases."
            )
    return counts


def _index(read: Read, target: Database) -> None:
    """Each database has its own kind of index of words."""
    for row in read("SELECT scope, serial, title, body FROM record_texts"):
        target.words.add(*row)


def _tables(sqlite: Sqlite) -> dict[str, list[str]]:
    """With their columns, each after those that it refers to."""
    names = sqlite.query("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
    tables = {}
    for (name,) in names:
        if not name.startswith(("sqlite_", *INDEXES)):
            columns = [each[1] for each in sqlite.query(f"PRAGMA table_info({name})")]
            tables[name] = [ARRIVAL, *columns] if name == "events" else columns
    return tables


def _reader(session: Session) -> Read:
    def read(sql: str) -> Rows:
        with psycopg.RawServerCursor(session.connection, "copying") as cursor:
            yield from cursor.execute(sql)

    return read
