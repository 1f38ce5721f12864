"""What an actor has deleted from memory. No model can read it any more, but for a week the user can bring it back."""

import os
import time
from collections.abc import Iterator
from dataclasses import asdict

from stretto.core.errors import NotFound, StateConflict
from stretto.core.events import Json
from stretto.memory import documents, managers
from stretto.memory.schema import Schema
from stretto.memory.tables import SCOPE, Tables

KIND = ".trash"  # a kind of record that is no table, so that no query or search reaches it
KEPT_SECONDS = 7 * 86400
WITH_CONTENT = ("files", "images", "secrets")
KEYED_BY = {"secrets": "name", "passages": "file"}  # the column by which a table's rows are also found


def delete_row(tables: Tables, table: str, id: int) -> None:
    """Within a transaction, as are the other changes here."""
    name = tables.schema(table).name
    item = _keep(tables, name, [tables.history(name, id)])
    if name in WITH_CONTENT:
        tables.store.records.put_blob(_content_of(item), documents.content(tables, name, id))
    managers.delete(tables, name, [id])


def drop_table(tables: Tables, table: str) -> None:
    schema = tables.schema(table)
    histories = [tables.history(schema.name, row["id"]) for row in list(tables.rows(schema.name))]
    tables.drop(schema.name)
    _keep(tables, schema.name, histories, asdict(schema))


def items(tables: Tables) -> Iterator[Json]:
    """Oldest first. Each has its `run`, its `table`, and the `rows`, each as the list of its versions."""
    return tables.store.records.all(SCOPE, KIND)


def undelete(tables: Tables, run_id: str) -> int:
    """Bring back what a run, and those beneath it, deleted. Returns the number of rows."""
    found = [item for item in items(tables) if f"{item['run']}.".startswith(f"{run_id}.")]
    if not found:
        raise NotFound(f"The trash has nothing that run {run_id} deleted; `stretto memory trash` lists what it has.")
    for item in reversed(found):
        _put_back(tables, item)
        _discard(tables, item)
    return sum(len(item["rows"]) for item in found)


def empty(tables: Tables, table: str | None = None) -> int:
    """Delete for good all that is in the trash, or all of one table. Returns the number of rows."""
    found = [item for item in items(tables) if table in (None, item["table"])]
    for item in found:
        _discard(tables, item)
    return sum(len(item["rows"]) for item in found)


def has_expired(tables: Tables) -> bool:
    expiry: float = tables.state(KIND).get("expires", float("inf"))
    return time.time() > expiry


def expire(tables: Tables) -> None:
    expiries = []
    for item in list(items(tables)):
        expiry = item["at"] + KEPT_SECONDS
        if expiry < time.time():
            _discard(tables, item)
        else:
            expiries.append(expiry)
    tables.set_state(KIND, {"expires": min(expiries)} if expiries else {"last": 0})


def _keep(tables: Tables, table: str, rows: list[list[Json]], schema: Json | None = None) -> Json:
    if has_expired(tables):
        expire(tables)
    now = time.time()
    id = os.urandom(8).hex()
    item = {"id": id, "at": now, "run": tables.origin, "table": table, "rows": rows, "schema": schema}
    tables.store.records.put(SCOPE, KIND, id, item)
    if "expires" not in tables.state(KIND):
        tables.set_state(KIND, {"expires": now + KEPT_SECONDS})
    return item


def _put_back(tables: Tables, item: Json) -> None:
    table = item["table"]
    records = tables.store.records
    if schema := item["schema"]:
        if tables.find(table):
            raise StateConflict(f"There is a new table {table}; `stretto memory delete {table} --all` makes way.")
        tables.create(Schema(table, schema["manager"], schema["columns"], schema["about"]))
    for *earlier, row in item["rows"]:
        if table == "files":  # its passages and its tables are made from it again
            documents.add_file(tables, row["name"], records.blob(_content_of(item)), row.get("encoding"))
            continue
        if table == "secrets" and tables.keyed(table, row["name"]):  # the user has set it again
            continue
        if table == "schedule" and row["status"] in ("active", "queued"):  # its run and its queue have moved on
            row = row | {"status": "failed"}
        key = str(row[KEYED_BY[table]]) if table in KEYED_BY else ""
        tables.put_back(table, row, earlier, key)
        if table in WITH_CONTENT:
            records.put_blob(f"{table}/{row['id']}", records.blob(_content_of(item)))


def _discard(tables: Tables, item: Json) -> None:
    tables.store.records.remove(SCOPE, KIND, item["id"])
    tables.store.records.put_blob(_content_of(item), None)


def _content_of(item: Json) -> str:
    return f"{KIND}/{item['id']}"
