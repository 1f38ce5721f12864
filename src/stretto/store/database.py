"""What the store asks of a database. SQL is written once, in what SQLite and PostgreSQL share, with `?` for values."""

import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, _GeneratorContextManager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from stretto.core.errors import StrettoError
from stretto.core.events import Event
from stretto.store.fulltext import FullTextIndex
from stretto.store.migrations import MIGRATIONS

if TYPE_CHECKING:
    from stretto.core.journal import JournalEvent

T = TypeVar("T")
MAX_ATTEMPTS = 20  # at one write, each of which first waits for the database to be back
POLL_SECONDS = 0.015
ARRIVAL = "rowid"  # orders the events of all runs, since none is ever deleted
LATEST = f"SELECT coalesce(max({ARRIVAL}), 0) FROM events"


class Page(NamedTuple):
    """A stretch of a query's rows."""

    limit: int = 2**62
    offset: int = 0


EVERY = Page()


def read_event(row: Sequence[Any]) -> "JournalEvent":
    """Nothing is validated, so whatever an earlier version stored opens whole."""
    seq, at, kind, step, data = row
    return cast("JournalEvent", Event(seq, at, kind, step, json.loads(data)))


class Locked(StrettoError):
    """Another process has kept the store locked for too long."""


class Disconnected(StrettoError):
    """A transaction lost its connection and could not be replayed. It wrote nothing, and may be tried again."""


class Database(ABC):
    """Any thread may use it. A transaction belongs to the thread that began it."""

    words: FullTextIndex

    # The SQL that differs
    greatest: str  # the function that gives the larger of two values
    unindexed: str  # before a column, it keeps that column's index from being chosen

    def next_number(self, sequence: str, past_the_last: str) -> str:
        """For a number that orders rows, given a subquery that finds one where nobody else is writing."""
        return past_the_last

    @property
    @abstractmethod
    def id(self) -> str:
        """The same for all who use this store, and no other store's."""

    @abstractmethod
    def query(self, sql: str, *parameters: object) -> list[Any]: ...

    @abstractmethod
    def change(self, sql: str, *parameters: object) -> int:
        """How many rows it changed, which is cheaper to learn than by RETURNING."""

    @abstractmethod
    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        """Rows that may be too many to hold, all from one moment."""

    @abstractmethod
    def transaction(self, sync: bool = True) -> "_GeneratorContextManager[None]":
        """Takes the write lock up front. Nested ones join the outer. It also serves as a decorator.

        Without `sync`, it outlives the process at once, but perhaps a power cut only after the next one that syncs.
        """

    @abstractmethod
    def without_waiting(self) -> AbstractContextManager[None]:
        """A write that would have to wait, for the lock, the disk or the network, raises `Locked` instead."""

    @abstractmethod
    def changes(self, closed: threading.Event) -> Iterator[None]:
        """Yields at the start, and after others have committed, at most once in `POLL_SECONDS`."""

    @abstractmethod
    def now(self) -> float:
        """The time by the one clock that all who use the store can agree on."""

    @abstractmethod
    def check(self) -> None: ...

    @abstractmethod
    def scrub(self) -> bool:
        """Leave as little as can be of what was deleted. True if that is nothing."""

    @abstractmethod
    def copy_to(self, path: Path) -> None:
        """Into a SQLite file, as it is at one moment, whatever is being written meanwhile."""

    @abstractmethod
    def close(self) -> None:
        """Its next use opens it again."""

    # For a database in which claims are made side by side

    def claiming(self) -> AbstractContextManager[None]:
        """A transaction that excludes all others but those of its kind. It must lock what it reads to change."""
        return self.transaction()

    def one_at_a_time(self) -> None:  # noqa: B027
        """From here to its end, a claim excludes the other claims that ask for this."""

    def horizon(self) -> int:
        """The latest event's `ARRIVAL`, where no event that is yet to be committed will come before it."""
        return int(self.query(LATEST)[0][0])

    # For a database that is reached over a network

    def attend(self, identity: str) -> None:  # noqa: B027
        """Show, until it is closed, that this process is alive."""

    def present(self, identity: str) -> bool | None:
        """Whether a process still shows that it is alive. None if it never did."""
        return None

    def give_up(self) -> None:  # noqa: B027
        """Wait no more for a database that is away. A signal handler may call this."""


@lru_cache(1024)
def writes(sql: str) -> bool:
    return bool(re.search(r"\b(INSERT|UPDATE|DELETE|CREATE|ALTER|DROP|PRAGMA)\b|setval\(", sql))


def retry_on_disconnect(change: Callable[[], T]) -> T:
    """Run `change` again from its start whenever it is `Disconnected`."""
    for _ in range(MAX_ATTEMPTS - 1):
        with suppress(Disconnected):
            return change()
    return change()


def require_known(store: object, version: int) -> None:
    if version > len(MIGRATIONS):
        raise StrettoError(
            f"The store {store} was written by a newer Stretto (format {version}; "
            f"this one reads up to {len(MIGRATIONS)}), so it was left untouched; upgrade Stretto."
        )
