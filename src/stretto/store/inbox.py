"""Messages to a run. Each is queued, and ends delivered or refused."""

from typing import Literal, NamedTuple

from stretto.store.database import Database
from stretto.store.tree import ATTACHED, LINE

# A message is to one run, and amends nothing. An excuse is an entry of `--known-red`.
Kind = Literal["interjection", "question", "approval", "message", "excuse"]
# How much an interjection may interrupt.
PATIENT = -1
PROMPT = 0
NOW = 1


class Message(NamedTuple):
    id: int
    run_id: str
    kind: Kind
    text: str
    state: Literal["queued", "delivered", "refused"]
    urgency: int
    reply: str | None  # a question is delivered by being answered


class Inbox:
    def __init__(self, database: Database) -> None:
        self._query = database.query
        self._transaction = database.transaction

    def post(self, run_id: str, kind: Kind, text: str, urgency: int = PROMPT) -> int:
        with self._transaction():
            [(id,)] = self._query("SELECT coalesce(max(id), 0) + 1 FROM messages")
            self._query("INSERT INTO messages VALUES (?, ?, ?, ?, 'queued', ?, NULL)", id, run_id, kind, text, urgency)
        return int(id)

    def excuse(self, run_id: str, tests: tuple[str, ...]) -> None:
        """They hold from now on, for the run and those beneath it, so none waits to be delivered."""
        for test in tests:
            self.deliver(self.post(run_id, "excuse", test))

    def of(self, run_id: str, kind: Kind) -> list[Message]:
        return self._select("", "messages WHERE run_id = ?", run_id, kind)

    def above(self, run_id: str, kind: Kind) -> list[Message]:
        """Those sent to the run or to an ancestor that it is attached to."""
        return self._select(LINE, "line CROSS JOIN messages WHERE run_id = line.id", run_id, kind)

    def beneath(self, run_id: str, kind: Kind) -> list[Message]:
        return self._select(ATTACHED, "tree CROSS JOIN messages WHERE run_id = tree.id", run_id, kind)

    def open_questions(self) -> list[Message]:
        """Of every run that is under way."""
        rows = self._query(
            "SELECT * FROM messages WHERE kind = 'question' AND state = 'queued' "
            "AND (SELECT status FROM runs WHERE runs.id = run_id) IN ('running', 'paused') ORDER BY id"
        )
        return [Message(*row) for row in rows]

    def deliver(self, id: int, reply: str | None = None) -> None:
        self._query("UPDATE messages SET state = 'delivered', reply = ? WHERE id = ? AND state = 'queued'", reply, id)

    def hand_on(self, id: int) -> None:
        """Deliver one that is kept elsewhere from now on."""
        self._query("UPDATE messages SET state = 'delivered', text = '' WHERE id = ?", id)

    def withdraw(self, id: int) -> None:
        self._query("UPDATE messages SET state = 'refused' WHERE id = ? AND state = 'queued'", id)

    def refuse(self, run_id: str, kind: Kind | None = None) -> None:
        """Refuse what is still queued."""
        self._query(
            "UPDATE messages SET state = 'refused' WHERE run_id = ? AND state = 'queued' AND kind = coalesce(?, kind)",
            run_id,
            kind,
        )

    def _select(self, scope: str, source: str, run_id: str, kind: Kind) -> list[Message]:
        # As a parameter, the kind would have SQLite plan the query anew each time, for the index of open questions.
        rows = self._query(f"{scope} SELECT messages.* FROM {source} AND kind = '{kind}'", run_id)
        return sorted(map(Message._make, rows))
