"""The entries of a run's journal."""

from typing import Any, NamedTuple

Json = dict[str, Any]


class Event(NamedTuple):
    """`data` may hold `text`, a line for a person, and `facts`, which update the run object."""

    seq: int
    at: float
    kind: str
    step: str | None
    data: Json
