"""A lock between processes, which ends with its holder."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path


@asynccontextmanager
async def locked(path: Path, retry: float = 0.005) -> AsyncIterator[None]:
    with path.open("a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(retry)
        yield


async def is_free(path: Path, within: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(within), locked(path):
            return True
    return False


@contextmanager
def inherited(path: Path | None) -> Iterator[tuple[int, ...]]:
    """A share in the lock, for a child to take along. If this process dies, the share lasts as long as the child."""
    if not path:
        yield ()
        return
    share = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(share, fcntl.LOCK_SH)
        yield (share,)
    finally:
        fcntl.flock(share, fcntl.LOCK_UN)  # also for a daemon that the child has left
        os.close(share)
