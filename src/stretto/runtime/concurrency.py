"""Shapes of concurrency in which every task has an owner that waits for it."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")


@asynccontextmanager
async def background_task(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Run `work` for as long as the block runs. The first error of either ends both, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            task = group.create_task(work)
            yield task
            task.cancel()
    except BaseExceptionGroup as errors:
        first = _first_of(errors.exceptions)
    else:
        return
    raise first


def _first_of(errors: Sequence[BaseException]) -> BaseException:
    """The error to raise. Its traceback names the others, which would otherwise be lost."""
    first, *others = errors
    for other in others:
        first.add_note(f"At the same time: {other!r}")
    return first


async def both(one: Coroutine[Any, Any, T], other: Coroutine[Any, Any, U]) -> tuple[T, U]:
    async with background_task(other) as task:
        return await one, await task


async def first(one: Awaitable[T], other: Awaitable[U]) -> T | U:
    """The result of whichever ends first, or of `one` if both have. The other is cancelled, and waited for."""
    futures: list[asyncio.Future[Any]] = [asyncio.ensure_future(one), asyncio.ensure_future(other)]
    try:
        await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
    finally:
        if late := [future for future in futures if future.cancel()]:
            await shielded(asyncio.wait(late))
    return next(future for future in futures if not future.cancelled()).result()  # type: ignore[no-any-return]


async def gather_all(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run them at once. One's error is raised only when all have ended, so that it costs no other its work."""
    if len(works := list(works)) == 1:
        return [await works[0]]
    results = await asyncio.gather(*works, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise _first_of(errors)
    return results  # type: ignore[return-value]


async def gather_both(one: Coroutine[Any, Any, T], other: Coroutine[Any, Any, U]) -> tuple[T, U]:
    """The same, for two whose results differ in type."""
    works: list[Coroutine[Any, Any, Any]] = [one, other]
    ours, theirs = await gather_all(works)
    return ours, theirs


def blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` from code that is not async, even where that was called from an event loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


async def abandonable(work: Callable[[], T]) -> T:
    """On a thread that neither a cancellation nor the process's end waits for. It must not use the store."""
    outcome: Future[T] = Future()

    def perform() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=perform, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def shielded(work: Awaitable[T]) -> T:
    """Let `work` finish even if the caller is cancelled meanwhile, and honour the cancellation afterwards."""
    future = asyncio.ensure_future(work)
    cancelled = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    result = future.result()
    if cancelled:
        raise cancelled
    return result
