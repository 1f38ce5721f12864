"""The events of all runs as typed values, each with the line of runs that it comes from."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar, overload

from stretto.core.outcomes import Status
from stretto.runtime.view import is_copy
from stretto.store.home import Home
from stretto.store.store import Store
from stretto.store.views import Arrival

BATCH = 500
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class RunEvent:
    """Any event. `lineage` is the ids of the runs from the top down to its own, and `cursor` is for `after`."""

    cursor: int
    run_id: str
    lineage: tuple[str, ...]
    at: float
    kind: str
    text: str
    data: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Ended(RunEvent):
    """A run has ended, whether or not it is done."""

    status: Status
    reason: str | None


@dataclass(frozen=True)
class Asked(RunEvent):
    """A question for a person, which `Handle.answer` answers."""

    question: str


@dataclass(frozen=True)
class Spent(RunEvent):
    """A call of an agent has been settled."""

    agent: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


@dataclass(frozen=True)
class Replied(RunEvent):
    """The assistant has said `text` to the user."""


E = TypeVar("E", bound=RunEvent)


@overload
def subscribe(*, run: str | None = None, after: int | None = None) -> AsyncIterator[RunEvent]: ...
@overload
def subscribe(*types: type[E], run: str | None = None, after: int | None = None) -> AsyncIterator[E]: ...
def subscribe(*types: type[RunEvent], run: str | None = None, after: int | None = None) -> AsyncIterator[RunEvent]:
    """Events of these types, from this call on or `after` a cursor, of all runs or of one and those beneath it."""
    store = Store(Home.from_environment())
    return _follow(store, types or (RunEvent,), run, store.views.cursor() if after is None else after)


async def _follow(
    store: Store, types: tuple[type[RunEvent], ...], run: str | None, after: int
) -> AsyncIterator[RunEvent]:
    @lru_cache(10_000)
    def lineage(id: str) -> tuple[str, ...]:
        return (*(lineage(parent) if (parent := store.get(id).parent_id) else ()), id)

    try:
        while True:
            for arrival in (batch := store.views.arrivals(after, BATCH)):
                after = arrival.cursor
                event = _typed(store, arrival, lineage)
                if event and isinstance(event, types) and run in (None, *event.lineage):
                    yield event
            await asyncio.sleep(0 if batch else POLL_SECONDS)
    finally:
        store.database.close()


def _typed(store: Store, arrival: Arrival, lineage: Callable[[str], tuple[str, ...]]) -> RunEvent | None:
    event = arrival.event
    if is_copy(event):
        return None
    text = event.data.get("text") or ""
    if event.kind == "replied":
        text = (store.records.get("memory", "transcripts", str(event.data["message"])) or {}).get("text", "")
    common = arrival.cursor, arrival.run_id, lineage(arrival.run_id), event.at, event.kind, text, dict(event.data)
    if event.kind == "ended" and "status" in event.data:
        return Ended(*common, event.data["status"], event.data.get("facts", {}).get("reason"))
    if event.kind == "question":
        return Asked(*common, str(event.data.get("question", text)))
    if event.kind == "usage":
        usage = event.data
        return Spent(*common, usage["agent"], usage["input_tokens"], usage["output_tokens"], usage["cost_usd"])
    if event.kind == "replied":
        return Replied(*common)
    return RunEvent(*common)
