"""Feeding an adapter events, with no process behind it."""

import asyncio
import json

from stretto.agents.agent import Access, Agent, Request, Session
from stretto.store.logs import Log
from stretto.store.redaction import Masker


def fed(kind, folder, *events):
    """The adapter after these events, and the outcome of its turn if that has ended."""

    async def feed():
        with Log(folder / "output", Masker()) as log:
            request = Request("A prompt", folder, folder, False, Session("s1"))
            adapter = kind(Agent("one", "test", "cli"), Access({}, "billed", ""), request, log)
            adapter.prompted = True
            for event in events:
                adapter.feed(f"{json.dumps(event)}\n".encode())
            return adapter, adapter._outcome.result() if adapter._outcome.done() else None

    return asyncio.run(feed())
