"""A call is a run that the voice process drives. That process and the conversation speak through the transcript."""

import os
import time

from stretto.core.errors import StateConflict
from stretto.core.outcomes import LIVE
from stretto.memory import transcripts
from stretto.memory.tables import Tables
from stretto.runtime.identity import alive, identify
from stretto.runtime.steering import message
from stretto.runtime.view import status_of
from stretto.store.store import Entry, RunRow, Store

KIND = CHANNEL = "voice"


def live(store: Store) -> RunRow | None:
    """There is one at a time."""
    return row if (row := store.latest(KIND)) and status_of(store, row) in LIVE else None


def guide(tables: Tables, role: transcripts.Role, text: str, seen: int) -> None:
    """Have words spoken, or the fast brain told something. `seen` is the last entry that they take into account."""
    if not (call := live(tables.store)):
        raise StateConflict("No call is going on.")
    transcripts.log(tables, role, message(text, "text"), channel=CHANNEL, thread={"call": call.id, "seen": seen})


def is_left_over(store: Store) -> bool:
    return bool((row := store.latest(KIND)) and status_of(store, row) not in (*LIVE, "done", "stopped"))


def wind_up(tables: Tables) -> None:
    """A call cannot be resumed, so one that was cut short is ended for good."""
    store = tables.store
    with store.transaction():
        row = store.latest(KIND)
        if row and is_left_over(store) and (lease := store.claim(row.id, identify(os.getpid()) or "", alive)):
            cause = row.facts.get("message") or "The voice process ended."
            facts = {"reason": row.facts.get("reason") or "crashed", "message": cause, "next_step": None}
            ended = Entry(time.time(), "ended", None, {"status": "stopped", "text": "Ended.", "facts": facts})
            store.append(lease, [ended], row.elapsed)
            store.set_status(lease, "stopped")
            store.release(lease)
            transcripts.log(tables, "alert", f"The call is over, and all work goes on. {cause}")
