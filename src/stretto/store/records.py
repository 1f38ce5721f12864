"""Records: JSON rows of one kind within a scope, found by their id or by what they are about."""

import json
from collections.abc import Iterator

from stretto.core.events import Json
from stretto.store.database import EVERY, Database


class Records:
    def __init__(self, database: Database) -> None:
        self._query, self._stream, self._change = database.query, database.stream, database.change

    def put(self, scope: str, kind: str, id: str, data: Json, subject: str = "") -> None:
        """Within a transaction. One that is there already keeps its place and its subject."""
        if not self.update(scope, kind, id, data):
            self._query(
                "INSERT INTO records SELECT ?, ?, ?, ?, coalesce(max(position), 0) + 1, ? "
                "FROM records WHERE scope = ? AND kind = ?",
                *(scope, kind, id, subject, json.dumps(data), scope, kind),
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
            *(scope, kind, subject, most),
        )
        return [json.loads(data) for (data,) in rows]

    def remove(self, scope: str, kind: str, id: str) -> None:
        self._query("DELETE FROM records WHERE scope = ? AND kind = ? AND id = ?", scope, kind, id)
