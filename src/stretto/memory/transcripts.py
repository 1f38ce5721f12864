"""Every message, in one order. Whoever follows it keeps a cursor, so nothing is lost and nothing is read twice."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from stretto.core.events import Json
from stretto.core.text import one_line
from stretto.memory import people, schedule
from stretto.memory.schema import Schema
from stretto.memory.tables import Tables
from stretto.runtime.steering import message

NAME = "transcripts"
OWN_CHANNEL = "chat"
URGENT = "urgent"  # a cursor at the last message that could not wait
# `news` is for the assistant to act on. A `note` is only for its record, and an `alert` only for the user.
Role = Literal["user", "assistant", "other", "news", "note", "alert"]
SPOKEN = ("user", "assistant", "other")
WAKING = ("user", "other", "news")
TRANSCRIPTS = Schema(
    NAME,
    NAME,
    {"at": "text", "role": "text", "channel": "text", "sender": "text", "text": "text", "attachments": "list"},
    "Every message. `role` is user, assistant, other (with its `sender`), or else news, note or alert, about actions.",
    searched=("sender", "text"),
    fixed=("at", "role", "channel", "sender", "attachments"),
)


def log(tables: Tables, role: Role, text: str, key: str = "", **more: object) -> Json | None:
    """None if an entry has had this `key`."""
    with tables.store.transaction():
        if key and tables.keyed(NAME, key):
            return None
        at = datetime.now().astimezone().isoformat(timespec="seconds")
        return tables.add(NAME, {"at": at, "role": role, "channel": OWN_CHANNEL, "text": text, **more}, key=key)


def receive(
    tables: Tables,
    text: str,
    attachments: Sequence[Json] = (),
    sender: str = "",
    channel: str = "",
    id: str = "",
    now: bool = False,
) -> Json | None:
    """Without a `sender`, it is the user's. None if it is blocked, or came before under the same `id`.

    With `now`, the user's cancels the turn that is under way, so that the next has it together with what went before.
    """
    text = tables.masker.text(text)
    text, channel = message(text, "message") if text.strip() or not attachments else "", one_line(channel, 40).lower()
    sender, channel = one_line(people.plain_address(sender), 200), channel or OWN_CHANNEL
    attached = [{name: each[name] for name in ("table", "id", "name")} for each in attachments]
    with tables.store.transaction():
        if sender and people.blocked(tables, channel, sender):
            return None
        more = {"channel": channel, "sender": sender or None, "attachments": attached}
        entry = log(tables, "other" if sender else "user", text, id and f"{channel} {sender} {id}", **more)
        if entry and sender:
            schedule.fire(tables, entry)
        elif entry and now:
            advance(tables, URGENT, cursor(tables, URGENT), entry["id"])
        return entry


def cursor(tables: Tables, reader: str) -> int:
    return int(tables.state(f"cursor {reader}")["last"])


def advance(tables: Tables, reader: str, old: int, new: int) -> bool:
    """Within the transaction that holds what was made of those entries. False if another process came first."""
    if moved := cursor(tables, reader) == old:
        tables.set_state(f"cursor {reader}", {"last": new})
    return moved
