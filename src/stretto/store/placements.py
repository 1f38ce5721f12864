"""Runs that wait for, or are with, a worker. Such a run's supervisor is a ticket, which is all that Temporal sees."""

from stretto.store.database import Database
from stretto.store.tree import ATTACHED

TICKET = "cluster:"


class Placements:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def offer(self, run_id: str, ticket: str) -> None:
        self._query("UPDATE runs SET status = 'queued', supervisor = ? WHERE id = ?", ticket, run_id)

    def run_of(self, ticket: str) -> str | None:
        """None once the ticket has been recalled or replaced."""
        return next((id for (id,) in self._query("SELECT id FROM runs WHERE supervisor = ?", ticket)), None)

    def held(self) -> dict[str, list[str]]:
        """By their owners."""
        runs: dict[str, list[str]] = {}
        sql = "SELECT owner, id FROM runs WHERE supervisor LIKE ? AND owner IS NOT NULL ORDER BY id"
        for owner, id in self._query(sql, f"{TICKET}%"):
            runs.setdefault(owner, []).append(id)
        return runs

    def recall(self, run_id: str) -> None:
        """The tickets of the run and of all that is attached beneath it."""
        sql = f"{ATTACHED} UPDATE runs SET supervisor = NULL WHERE id IN (SELECT id FROM tree) AND supervisor LIKE ?"
        self._query(sql, run_id, f"{TICKET}%")
