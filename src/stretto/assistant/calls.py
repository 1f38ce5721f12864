"""A call is a run that the voice process drives. That process and the conversation speak through the transcript."""

from stretto.core.errors import StateConflict
from stretto.core.facts import Facts
from stretto.core.kinds import RunKind
from stretto.core.outcomes import LIVE
from stretto.memory import transcripts
from stretto.memory.tables import Tables
from stretto.runtime.steering import end_undriven, message
from stretto.runtime.view import status_of
from stretto.store.store import RunRow, Store

KIND: RunKind = "voice"
CHANNEL = "voice"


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
        if (row := store.latest(KIND)) and is_left_over(store):
            cause = row.facts.get("message") or "The voice process ended."
            facts: Facts = {"reason": row.facts.get("reason") or "crashed", "message": cause, "next_step": None}
            if end_undriven(store, row, "stopped", "Ended.", facts):
                transcripts.log(tables, "alert", f"The call is over, and all work goes on. {cause}")
