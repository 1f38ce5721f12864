"""Records: JSON rows of one kind within a scope, found by their id or by what they are about."""

import json
from collections.abc import Iterator

from stretto.core.events import Json
from stretto.store.database import EVERY, Database


class Records:
    def __init__(self, database: Database) -> None:
        self._query = database.query
        self._stream = database.stream
        self._change = database.change

    def put(self, scope: str, kind: str, id: str, data: Json, subject: str = "") -> None:
        """Within a transaction. One that is there already keeps its place and its subject."""
        if not self.update(scope, kind, id, data):
            self._query(
                "INSERT INTO records SELECT ?, ?, ?, ?, coalesce(max(position), 0) + 1, ? "
                "FROM records WHERE scope = ? AND kind = ? "
                "ON CONFLICT (scope, kind, id) DO UPDATE SET data = excluded.data",  # another claim may be adding it
                scope,
                kind,
                id,
                subject,
                json.dumps(data),
                scope,
                kind,
            )

    def update(self, scope: str, kind: str, id: str, data: Json) -> bool:
        """False if there is no such record."""
        sql = "UPDATE records SET data = ? WHERE scope = ? AND kind = ? AND id = ?"
        return bool(self._change(sql, json.dumps(data), scope, kind, id))

    def get(self, scope: str, kind: str, id: str) -> Json | None:
        rows = self._query("SELECT data FROM records WHERE scope = ? AND kind = ? AND id = ?", scope, kind, id)
        return json.loads(rows[0][0]) if rows else None

    def all(self, scope: str, kind: str) -> Iterator[Json]:
        """Oldest first."""
        rows = self._stream("SELECT data FROM records WHERE scope = ? AND kind = ? ORDER BY position", scope, kind)
        return (json.loads(data) for (data,) in rows)

    def about(self, scope: str, kind: str, subject: str, most: int = EVERY.limit) -> list[Json]:
        rows = self._query(
            "SELECT data FROM records WHERE scope = ? AND kind = ? AND subject = ? ORDER BY position LIMIT ?",
            scope,
            kind,
            subject,
            most,
        )
        return [json.loads(data) for (data,) in rows]

    def add_numbered(self, scope: str, kind: str, number: int, data: Json, subject: str = "") -> None:
        """Its number is both its id and its place."""
        row = scope, kind, str(number), subject, number, json.dumps(data)
        self._query("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", *row)

    def page(
        self, scope: str, kind: str, most: int, after: int = 0, before: int = EVERY.limit, last: bool = False
    ) -> list[Json]:
        """The first between two places, or the `last`. Oldest first, either way."""
        rows = self._query(
            "SELECT data FROM records WHERE scope = ? AND kind = ? AND position > ? AND position < ? "
            f"ORDER BY position {'DESC' if last else 'ASC'} LIMIT ?",
            scope,
            kind,
            after,
            before,
            most,
        )
        return [json.loads(data) for (data,) in (reversed(rows) if last else rows)]

    def count(self, scope: str, kind: str) -> int:
        return int(self._query("SELECT count(*) FROM records WHERE scope = ? AND kind = ?", scope, kind)[0][0])

    def put_blob(self, id: str, data: bytes | None) -> None:
        """None removes it."""
        self._query("DELETE FROM blobs WHERE id = ?", id)
        if data is not None:
            self._query("INSERT INTO blobs VALUES (?, ?)", id, data)

    def blob(self, id: str) -> bytes:
        return next((bytes(data) for (data,) in self._query("SELECT data FROM blobs WHERE id = ?", id)), b"")

    def remove(self, scope: str, kind: str, id: str) -> None:
        self._query("DELETE FROM records WHERE scope = ? AND kind = ? AND id = ?", scope, kind, id)
