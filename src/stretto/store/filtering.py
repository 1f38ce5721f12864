"""SQL that a model wrote. It runs on a copy of the rows, in memory, where it can only read."""

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing

from stretto.core.errors import Invalid
from stretto.core.events import Json

SECONDS = 2.0
MAX_VALUE_BYTES = 10_000_000
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def where(table: str, columns: Sequence[str], rows: Iterable[Json], condition: str, most: int) -> list[Json]:
    """The rows that meet a condition, which may end in an ORDER BY. Lists and objects stand as JSON text."""
    rows = list(rows)
    with closing(sqlite3.connect(":memory:")) as copy:
        names = ", ".join(f'"{column}"' for column in columns)
        copy.execute(f'CREATE TABLE "{table}" ({names})')
        values = ([_plain(row.get(column)) for column in columns] for row in rows)
        copy.executemany(f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(columns))})', values)
        deadline = time.monotonic() + SECONDS
        copy.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        copy.set_progress_handler(lambda: time.monotonic() > deadline, 100)
        copy.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
        try:
            found = copy.execute(f'SELECT rowid FROM "{table}" WHERE {condition}').fetchmany(most)
        except (sqlite3.Error, ValueError) as error:
            cause = f"it took over {SECONDS:g} s" if time.monotonic() > deadline else str(error).rstrip(".")
            raise Invalid(
                f"The filter was refused ({cause}). It is one SQL condition that only reads, on {', '.join(columns)}."
            ) from None
    return [rows[number - 1] for (number,) in found if isinstance(number, int) and 0 < number <= len(rows)]


def _plain(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | tuple | dict) else value
