"""The entries of a run's journal."""

from typing import Any, NamedTuple

Json = dict[str, Any]


class Event(NamedTuple):
    """An entry of a journal, as users get it. `data` may hold `text`, a line for a person, and `facts`.

    Stretto's own code knows a run's events as `JournalEvent`, which declares each kind with its data.
    """

    seq: int
    at: float
    kind: str
    step: str | None
    data: Json
