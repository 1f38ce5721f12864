"""Leaving a run to a worker, following it there, and calling it back. The run's lease still decides who drives it."""

import os
from contextlib import nullcontext

from stretto.core.outcomes import LIVE
from stretto.runtime.async_store import AsyncStore
from stretto.runtime.clock import Clock
from stretto.runtime.handle import LIVENESS_SECONDS
from stretto.runtime.run import Run
from stretto.runtime.steering import STOPPED, end_undriven
from stretto.runtime.view import driven, placed, status_of
from stretto.store.placements import TICKET
from stretto.store.store import Store


def new_ticket() -> str:
    return TICKET + os.urandom(16).hex()


def offer(store: Store, run_id: str) -> None:
    """Within a transaction. A run that has a ticket keeps it, since a worker may be driving it."""
    if not placed(store.get(run_id)):
        store.placements.offer(run_id, new_ticket())


async def recall(async_store: AsyncStore, *run_ids: str) -> None:
    """Returns once the workers have ended the agents of these runs and saved their work. They stay resumable."""
    store = async_store.store

    @store.transaction()
    def withdraw() -> None:
        for id in run_ids:
            store.placements.recall(id)

    @store.transaction()
    def end_the_waiting() -> None:
        for row in (row for id in run_ids for row in store.unended_beneath(id, "queued")):
            if store.control(row.id) == "stop":
                stop_if_undriven(store, row.id)
            elif not placed(row):
                end_undriven(store, row, "interrupted", "Interrupted.", {})

    await async_store.write(withdraw)
    for id in run_ids:
        while busy := [row.id for row in store.unended_beneath(id) if driven(store, row)]:
            await async_store.until(lambda busy=busy: not driven(store, store.get(busy[0])), LIVENESS_SECONDS)  # type: ignore[misc]
    await async_store.write(end_the_waiting)


def stop_if_undriven(store: Store, run_id: str) -> None:
    """All its work is on the remote already, so there is nothing to wind up."""
    with store.transaction():
        row = store.get(run_id)
        if row.status not in ("done", "stopped") and end_undriven(store, row, "stopped", "Stopped.", STOPPED):
            store.inbox.refuse(run_id)


async def follow(run: Run, child_id: str, relayed: dict[str, int]) -> None:
    """Until a placed child has ended: its lines go into `run`'s journal, and `run`'s clock follows its own.

    `relayed` says how far each child's journal has been read.
    """
    store = run.store
    clock = Clock()

    def state() -> tuple[int, str, bool, bool]:
        row = store.get(child_id)
        reopened = row.status == "queued" and not placed(row)  # before its halt was seen here
        return store.last_seq(child_id), status_of(store, row), store.control(child_id) == "stop", reopened

    with run.clock.following(clock):
        while True:
            _, status, stopping, reopened = seen = state()
            for event in store.events(child_id, after=relayed.get(child_id, 0)):
                relayed[child_id] = event.seq
                run.relay(child_id, event.kind, event.data, event.seq)
            if status not in LIVE or reopened:
                return
            if stopping and status == "queued":
                await run.async_store.write(lambda: stop_if_undriven(store, child_id))
                continue
            with nullcontext() if status == "running" else clock.held():
                await run.async_store.until(lambda seen=seen: state() != seen, 4 * LIVENESS_SECONDS)  # type: ignore[misc]
