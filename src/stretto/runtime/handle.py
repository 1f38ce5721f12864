"""A handle is a run id and a store, so any process can hold one for any run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

from stretto.core.errors import StrettoError
from stretto.core.events import Event, Json
from stretto.core.outcomes import LIVE, Control
from stretto.runtime.link import Link
from stretto.runtime.view import describe, status_of

LIVENESS_SECONDS = 0.25  # a driver that is killed writes nothing, so only looking shows that it is gone


@dataclass(frozen=True)
class Handle:
    link: Link
    id: str

    def describe(self) -> Json:
        return describe(self.link.store, self.id)

    async def events(self, after: int = 0) -> AsyncIterator[Event]:
        """The journal from a cursor on, for as long as a process drives the run."""
        store = self.link.store
        while True:
            live = status_of(store, store.get(self.id)) in LIVE
            events = store.events(self.id, after=after)
            for event in events:
                after = event.seq
                yield event
            if not live:
                return
            if not events:
                with suppress(TimeoutError):
                    async with asyncio.timeout(LIVENESS_SECONDS):
                        await self.link.changed()

    async def post(self, kind: str, text: str) -> None:
        def post() -> None:
            with self.link.store.transaction():
                if (status := self.link.store.get(self.id).status) in ("done", "stopped"):
                    raise StrettoError(f"Run {self.id} is {status} and takes no more messages; start a new run.")
                self.link.store.post(self.id, kind, text)

        await self.link.write(post)

    async def control(self, control: Control | None) -> None:
        """Pause or stop the run and everything beneath it, or lift its own pause."""
        await self.link.write(lambda: self.link.store.set_control(self.id, control))
