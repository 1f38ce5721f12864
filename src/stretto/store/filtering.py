"""SQL that a model wrote. It runs on a copy of the rows, in memory, where it can only read."""

import json
import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.text import numbered

SECONDS = 2.0
MAX_VALUE_BYTES = 10_000_000
MAX_TABLES = 20  # in one query
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
Table = tuple[Sequence[str], Iterable[Json]]  # columns and rows


def where(table: str, columns: Sequence[str], rows: Iterable[Json], condition: str, most: int) -> list[Json]:
    """The rows that meet a condition, which may end in an ORDER BY."""
    rows = list(rows)
    try:
        sql = f"SELECT rowid AS n FROM {quoted(table)} WHERE {condition}"
        found = select(sql, lambda name: (columns, rows) if name == table else None, most)
    except Invalid as error:
        cause = str(error).partition(" (")[2].rpartition(").")[0]
        raise Invalid(
            f"The filter was refused ({cause}). It is one SQL condition that only reads, on {', '.join(columns)}."
        ) from None
    return [rows[each["n"] - 1] for each in found if isinstance(each["n"], int) and 0 < each["n"] <= len(rows)]


def select(sql: str, table: Callable[[str], Table | None], most: int) -> list[Json]:
    """Only the tables that it names are copied. Lists and objects stand as JSON text."""
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        copy.execute("SELECT * FROM json_each('[]')")  # its first use declares it, which only a writer may do
        for _ in range(MAX_TABLES + 1):
            deadline = time.monotonic() + SECONDS + copy.total_changes / 100_000
            copy.set_progress_handler(lambda deadline=deadline: time.monotonic() > deadline, 100)  # type: ignore[misc]
            copy.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
            try:
                rows = (cursor := copy.execute(sql)).fetchmany(most)
                names = [each[0] for each in cursor.description or ()]
                names = [numbered(name, names[:at].count(name) + 1, "_") for at, name in enumerate(names)]
                return [
                    dict(zip(names, (each.hex() if isinstance(each, bytes) else each for each in row), strict=True))
                    for row in rows
                ]
            except (sqlite3.Error, ValueError) as error:
                cause = "it took too long" if time.monotonic() > deadline else str(error).rstrip(".")
            if not ((missing := re.fullmatch("no such table: (.+)", cause)) and (found := table(missing[1].lower()))):
                break
            copy.set_authorizer(None)
            copy.set_progress_handler(None, 0)
            _load(copy, missing[1], *found)
    raise Invalid(f"The query was refused ({cause}). It is one SELECT in SQLite's dialect.")


def quoted(name: str) -> str:
    """In backticks, since SQLite takes an unknown name in double quotes for a string."""
    return "`" + name.replace("`", "``") + "`"


def _load(copy: sqlite3.Connection, name: str, columns: Sequence[str], rows: Iterable[Json]) -> None:
    copy.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, columns))})")
    values = ([_plain(row.get(column)) for column in columns] for row in rows)
    copy.executemany(f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(columns))})", values)


def _plain(value: object) -> object:
    if isinstance(value, int) and abs(value) >= 2**63:
        return float(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | tuple | dict) else value
