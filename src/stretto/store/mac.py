"""Reading a ledger file of MAC's, without changing it or leaving anything beside it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stretto.core.errors import Invalid
from stretto.core.events import Json

# Each table, in the order in which MAC lists it.
ORDER = {
    "agent_cards": "agent_id",
    "plans": "created_at, plan_id",
    "task_transfers": "updated_at, task_id",
    "handoff_results": "updated_at",
    "quality_results": "created_at, id",
    "conflict_records": "updated_at, conflict_id",
    "audit_entries": "created_at, entry_id",
    "agent_outcomes": "created_at, id",
}


class MacFile:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.tables = {row["name"] for row in connection.execute("SELECT name FROM sqlite_master")}

    def rows(self, table: str) -> Iterator[Json]:
        """Their columns, with `payload` parsed. An older file lacks some tables."""
        for row in (
            self._connection.execute(f"SELECT * FROM {table} ORDER BY {ORDER[table]}") if table in self.tables else ()
        ):
            columns = dict(row)
            yield columns | ({"payload": json.loads(columns["payload"])} if "payload" in columns else {})


@contextmanager
def opened(path: Path) -> Iterator[MacFile]:
    if not path.is_file():
        raise Invalid(f"{path} is no file; check its path.")
    # Even a read-only connection makes a write-ahead log where there is none.
    mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("BEGIN")
            if "task_transfers" not in (file := MacFile(connection)).tables:
                raise Invalid(f"{path} is not a ledger of MAC's; name the file that `mac-agent` wrote, such as mac.db.")
            yield file
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise Invalid(f"{path} cannot be read as a ledger of MAC's ({error}); check the file.") from None


def is_macs(path: Path) -> bool:
    try:
        with opened(path):
            return True
    except Invalid:
        return False
