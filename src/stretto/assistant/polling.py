"""Working off a table, such as the schedule or the outbox. Any number of processes may do so at once."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.memory.tables import Tables
from stretto.runtime.async_store import AsyncStore
from stretto.runtime.concurrency import first

T = TypeVar("T")


async def keep_tending(
    async_store: AsyncStore, tables: Tables, table: str, tick: Callable[[], Awaitable[float | None]], retry: float
) -> None:
    """Call `tick` when the table is written, and after the seconds that it returns, or `retry` if it fails."""

    def written_since(writes: int) -> bool:
        return bool(tables.state(table)["writes"] != writes)

    while True:
        writes = tables.state(table)["writes"]
        try:
            pause = await tick()
        except (StrettoError, OSError):  # such as a full disk, which every command reports
            pause = retry
        await first(
            async_store.until(partial(written_since, writes)), asyncio.sleep(math.inf if pause is None else pause)
        )


def unless_changed(tables: Tables, table: str, row: Json, change: Callable[[], T]) -> T | None:
    """Make a change, unless the row has changed since it was read."""
    with tables.store.transaction():
        return change() if tables.row(table, row["id"]) == row else None
