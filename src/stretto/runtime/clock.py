"""A run's own time, which stands still while it is paused or waiting."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class Clock:
    """Counts the time that a run has worked. It also stands still while it follows other clocks and all of those do."""

    def __init__(self, elapsed: float = 0.0) -> None:
        self._state: tuple[float, float | None] = elapsed, time.monotonic()  # so far, and since when it has run
        self._holds = self._pauses = 0
        self._timers: dict[asyncio.Timeout, float] = {}
        self._parts: set[Clock] = set()
        self._followed: set[Clock] = set()
        self._follower: Clock | None = None

    @property
    def elapsed(self) -> float:
        before, since = self._state
        return before if since is None else before + time.monotonic() - since

    @contextmanager
    def held(self, paused: bool = False) -> Iterator[None]:
        self._hold(+1, paused)
        try:
            yield
        finally:
            self._hold(-1, paused)

    @contextmanager
    def part(self) -> Iterator["Clock"]:
        """A clock for one of several things that go on at once. A pause stops it, but another's wait does not."""
        self._parts.add(part := Clock())
        if self._pauses:
            part._hold(self._pauses, False)
        try:
            yield part
        finally:
            self._parts.remove(part)

    @contextmanager
    def following(self, other: "Clock") -> Iterator[None]:
        self._followed.add(other)
        other._follower = self
        self._update()
        try:
            yield
        finally:
            self._followed.remove(other)
            self._update()

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[asyncio.Timeout]:
        async with asyncio.timeout(None) as timer:
            self._timers[timer] = self.elapsed + seconds
            self._schedule()
            try:
                yield timer
            finally:
                del self._timers[timer]

    def _hold(self, change: int, paused: bool) -> None:
        self._holds += change
        if paused:
            self._pauses += change
        for part in self._parts if paused else ():
            part._hold(change, False)
        self._update()

    def _update(self) -> None:
        still = bool(self._holds or (self._followed and all(each._state[1] is None for each in self._followed)))
        if still != (self._state[1] is None):
            self._state = self.elapsed, None if still else time.monotonic()
            self._schedule()
            if self._follower:
                self._follower._update()

    def _schedule(self) -> None:
        now = asyncio.get_running_loop().time()
        for timer, due in self._timers.items():
            if not timer.expired():
                timer.reschedule(None if self._state[1] is None else now + due - self.elapsed)
