"""The messages that have yet to go, and the people who may be written to. Only the user can approve either."""

from stretto.core.errors import NotFound
from stretto.core.events import Json
from stretto.memory.schema import Schema
from stretto.memory.tables import Tables

NAME = "outbox"
UNDER_WAY = ("queued", "sending")
_COLUMNS: Json = {
    **dict.fromkeys(("status", "channel", "recipient", "subject", "text"), "text"),
    "attachments": "list",
    "why": "text",
    "thread": "object",
    "progress": "object",
}
OUTBOX = Schema(
    NAME,
    "messages",
    _COLUMNS,
    "Messages that are `held` for approval, `queued` or `sending`, have `failed`, or whose outcome is `unknown`.",
    searched=(),
    fixed=tuple(_COLUMNS),
)
RECIPIENTS = Schema(
    "recipients",
    "messages",
    {"channel": "text", "address": "text"},
    "Those whom the user has approved a message to, and who may be written to again.",
    searched=(),
    fixed=("channel", "address"),
)


def awaiting(tables: Tables) -> list[Json]:
    """Those that go only if the user says so."""
    return [row for row in tables.rows(NAME) if row["status"] not in UNDER_WAY]


def get_awaiting(tables: Tables, id: int) -> Json:
    if not (row := tables.row(NAME, id)) or row["status"] in UNDER_WAY:
        raise NotFound(f"No message {id} waits for approval; it may have been sent or dropped already.")
    return row
