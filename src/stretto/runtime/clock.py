"""A run's own time, which stands still while it is paused or waiting."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class Clock:
    def __init__(self, elapsed: float) -> None:
        self._state: tuple[float, float | None] = elapsed, time.monotonic()  # so far, and since when it has run
        self._holds = 0
        self._timers: dict[asyncio.Timeout, float] = {}

    @property
    def elapsed(self) -> float:
        before, since = self._state
        return before if since is None else before + time.monotonic() - since

    @contextmanager
    def held(self) -> Iterator[None]:
        self._hold(+1)
        try:
            yield
        finally:
            self._hold(-1)

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[asyncio.Timeout]:
        async with asyncio.timeout(None) as timer:
            self._timers[timer] = self.elapsed + seconds
            self._schedule()
            try:
                yield timer
            finally:
                del self._timers[timer]

    def _hold(self, change: int) -> None:
        self._holds += change
        self._state = self.elapsed, None if self._holds else time.monotonic()
        self._schedule()

    def _schedule(self) -> None:
        now = asyncio.get_running_loop().time()
        for timer, due in self._timers.items():
            if not timer.expired():
                timer.reschedule(None if self._holds else now + due - self.elapsed)
