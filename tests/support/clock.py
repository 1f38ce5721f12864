"""A clock that moves only when a test moves it."""

import asyncio
import time

LONG_SLEEP = 1  # seconds; shorter sleeps only let other tasks run, and stay real


class ManualClock:
    """Stands in for `time.time` and `time.localtime` in this process, but not for `time.monotonic` or `datetime.now`.

    A long `asyncio.sleep` returns at once, and moves the clock on.
    """

    def __init__(self, monkeypatch):
        self.now = time.time()
        self.sleeps = []
        self._real_sleep = asyncio.sleep
        self._real_localtime = time.localtime
        monkeypatch.setattr(time, "time", lambda: self.now)
        monkeypatch.setattr(time, "localtime", self._localtime)
        monkeypatch.setattr(asyncio, "sleep", self._sleep)

    def advance(self, seconds):
        self.now += seconds

    def _localtime(self, seconds=None):
        return self._real_localtime(self.now if seconds is None else seconds)

    async def _sleep(self, seconds, result=None):
        if seconds < LONG_SLEEP:
            return await self._real_sleep(seconds, result)
        self.sleeps.append(seconds)
        self.advance(seconds)
        return await self._real_sleep(0, result)
