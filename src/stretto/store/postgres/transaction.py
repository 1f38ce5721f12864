"""A write to PostgreSQL, which outlasts the loss of its connection unless another has changed what it read."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import psycopg

from stretto.store.database import MAX_ATTEMPTS
from stretto.store.postgres.pool import Answer, Pool, Session
from stretto.store.postgres.schema import CLAIMS_LOCK, CLOCK, WRITE_LOCK

T = TypeVar("T")
MAX_REMEMBERED = 10_000  # statements and rows
_BEGIN = f"BEGIN; SELECT {CLOCK} FROM pg_advisory_xact_lock({WRITE_LOCK})"
_BEGIN_CLAIM = (
    f"BEGIN; SELECT pg_advisory_xact_lock_shared({WRITE_LOCK}); "
    f"SELECT {CLOCK} FROM pg_advisory_xact_lock_shared({CLAIMS_LOCK})"
)


class Transaction:
    def __init__(self, pool: Pool, claim: bool) -> None:
        self._pool = pool
        self._claim = claim
        self._history: list[tuple[str, tuple[object, ...], Answer]] = []
        self._room = MAX_REMEMBERED
        self.wrote = False
        self.session, [(self.began,)] = pool.hold(self._begin)

    def execute(self, statement: str, parameters: tuple[object, ...], writes: bool) -> Answer:
        rows, changed = self.persist(lambda session: session.execute(statement, parameters))
        self.wrote |= writes and changed != 0
        self._room -= 1 + len(rows)
        if self._room > 0:
            self._history.append((statement, parameters, (rows[:], changed)))
        return rows, changed

    def once(self, work: Callable[[Session], T]) -> T:
        """For writes that are not remembered, and so cannot be replayed."""
        self._room = 0
        self.wrote = True
        return self.persist(work)

    def persist(self, work: Callable[[Session], T]) -> T:
        replays = 0
        while True:
            try:
                return work(self.session)
            except psycopg.Error as error:
                replays += 1
                if not (self.session.connection.closed and replays <= MAX_ATTEMPTS and self._replay()):
                    self._room = 0
                    raise self._pool.explain(error, self.session) from None

    def commit(self) -> None:
        if self.wrote:
            self.persist(self._commit)
        else:
            with suppress(psycopg.Error):
                self.session.script("COMMIT")

    def close(self) -> None:
        self._pool.give(self.session)

    def _begin(self, session: Session) -> list[Any]:
        return session.script(_BEGIN_CLAIM if self._claim else _BEGIN)

    def _replay(self) -> bool:
        """If each statement gets the answer that it got before, whatever was decided from them still holds."""

        def replay(session: Session) -> bool:
            self._begin(session)
            return all(session.execute(statement, values) == answer for statement, values, answer in self._history)

        if self._room <= 0:
            return False
        room = self._room
        self._room = 0
        self._pool.give(self.session)
        with suppress(psycopg.IntegrityError):
            session, same = self._pool.hold(replay)
            if same:
                self.session = session
                self._room = room
                return True
            self._pool.give(session)
        return False

    def _commit(self, session: Session) -> None:
        session.commits += 1
        mark = (
            f"INSERT INTO sessions VALUES ('{session.id}', {CLOCK}, {session.commits}) "
            "ON CONFLICT (id) DO UPDATE SET seen = excluded.seen, commits = excluded.commits"
        )
        try:
            # Transactions that notify commit one at a time, so a claim is told of afterwards.
            session.script(f"{mark}; COMMIT" if self._claim else f"{mark}; NOTIFY stretto; COMMIT")
        except psycopg.Error:
            # Once the lock can be had, the transaction has ended one way or the other, and its mark shows which.
            ask = f"SELECT pg_advisory_xact_lock({WRITE_LOCK}); SELECT commits FROM sessions WHERE id = '{session.id}'"
            if not session.connection.closed or self._pool.use(lambda other: other.script(ask)) != [(session.commits,)]:
                raise
