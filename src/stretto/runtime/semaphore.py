"""At most so many at once among the runs beneath one top run, on whichever hosts they are."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from stretto.core.errors import LeaseLost
from stretto.runtime.concurrency import shielded
from stretto.runtime.run import Run
from stretto.runtime.view import driven

KIND = "slot"
LOOK_SECONDS = 0.5  # a holder that dies writes nothing


@asynccontextmanager
async def slot(run: Run, name: str, most: int, *, paused_too: bool = True) -> AsyncIterator[None]:
    """A slot lasts no longer than its run's lease. The run's clock stands still while it waits for one."""
    store = run.store
    id = os.urandom(8).hex()
    scope = store.top(run.id)

    def free() -> bool:
        holders = ((store.get(each["run"]), each["epoch"]) for each in store.records.about(scope, KIND, name))
        live = (row for row, epoch in holders if row.epoch == epoch and driven(store, row))
        return sum(paused_too or not store.control(row.id) for row in live) < most

    def take() -> bool:
        if room := free():
            store.records.put(scope, KIND, id, {"run": run.id, "epoch": run.lease.epoch}, name)
        return room

    try:
        with run.clock.held():
            while not await run.commit(take, sync=False):
                await run.async_store.until(free, LOOK_SECONDS)
        yield
    finally:
        with suppress(LeaseLost):
            await shielded(run.commit(partial(store.records.remove, scope, KIND, id), sync=False))
