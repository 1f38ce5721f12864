"""Keeping a run's logs and files where other hosts find them. Trouble with that never costs the run."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from stretto.core.errors import StrettoError
from stretto.runtime.concurrency import background_task, shielded
from stretto.runtime.run import Run
from stretto.store.shared import SharedFiles

EVERY_SECONDS = 10.0


@asynccontextmanager
async def sharing(run: Run) -> AsyncIterator[None]:
    """The last copy is made before the run is seen to end."""
    if not (shared := SharedFiles.of(run.store.home)):
        yield
        return
    said: set[str] = set()

    async def copy(direction: Callable[[str], None]) -> None:
        try:
            if run.store.get(run.id).epoch == run.lease.epoch:  # else the names belong to its new holder
                await shielded(asyncio.to_thread(direction, run.id))
        except StrettoError as error:
            if str(error) not in said:
                said.add(str(error))
                run.journal("note", None, {"text": str(error)})

    async def keep_publishing() -> None:
        while True:
            await asyncio.sleep(EVERY_SECONDS)
            await copy(shared.publish)

    if run.lease.epoch > 1:
        await copy(shared.fetch)
    try:
        async with background_task(keep_publishing()):
            yield
    finally:
        await copy(shared.publish)
