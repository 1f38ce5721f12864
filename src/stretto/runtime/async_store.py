"""One process's asynchronous access to the store."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Self, TypeVar

from stretto.runtime.concurrency import background_task, shielded
from stretto.store.database import Locked, retry_on_disconnect
from stretto.store.home import Home
from stretto.store.store import Store

T = TypeVar("T")


class AsyncStore:
    """Whatever waits, for the lock or the disk, does so on a thread. The rest stays on the event loop."""

    def __init__(self, store: Store, writer: ThreadPoolExecutor) -> None:
        self.store = store
        self._writer = writer
        self._queued = 0
        self._change = asyncio.Event()
        self._poll = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def open(cls, store: Store) -> AsyncIterator[Self]:
        loop = asyncio.get_running_loop()
        closed = threading.Event()

        def poll() -> None:
            """On a thread, where doing nothing costs half of what it does on the event loop."""
            for _ in store.database.changes(closed):
                loop.call_soon_threadsafe(link._polled)

        async def polling() -> None:
            await loop.run_in_executor(poller, poll)

        with ThreadPoolExecutor(1, "store") as writer, ThreadPoolExecutor(1, "poll") as poller:
            link = cls(store, writer)
            try:
                async with background_task(polling()):
                    yield link
            finally:
                closed.set()

    async def write(self, change: Callable[[], T], quick: bool = False) -> T:
        """Run `change` after the writes asked for before it. A `quick` one is a single transaction, not synced.

        If the connection to the database is lost, `change` may be run again from its start.
        """
        self._queued += 1
        try:
            if quick and self._queued == 1:
                with suppress(Locked), self.store.database.without_waiting():
                    return change()
            return await shielded(asyncio.get_running_loop().run_in_executor(self._writer, retry_on_disconnect, change))
        finally:
            self._queued -= 1
            self._wake()

    async def changed(self) -> None:
        """Wait for the next write by any process."""
        await self._change.wait()

    async def polled(self) -> None:
        """The same, but woken by the poller alone, so that a stream of writes wakes it only now and then."""
        await self._poll.wait()

    async def until(self, condition: Callable[[], object], also_every: float | None = None) -> None:
        """`also_every` is for a condition that can come true without a write, as when a process dies."""
        while not condition():
            with suppress(TimeoutError):
                async with asyncio.timeout(also_every):
                    await self.changed()

    def _polled(self) -> None:
        self._poll.set()
        self._poll = asyncio.Event()
        self._wake()

    def _wake(self) -> None:
        self._change.set()
        self._change = asyncio.Event()


@asynccontextmanager
async def linked(home: Home) -> AsyncIterator[AsyncStore]:
    """A connection of its own to the store of `home`, which is closed afterwards."""
    store = await asyncio.to_thread(Store, home)
    try:
        async with AsyncStore.open(store) as async_store:
            yield async_store
    finally:
        store.database.close()
