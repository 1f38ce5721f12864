"""The run object, as Python's callers get it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stretto.core.outcomes import Status


@dataclass(frozen=True)
class RunState:
    """A run at one moment. `data` is the whole run object, as `--json` prints it."""

    id: str
    kind: str
    goal: str
    status: Status
    reason: str | None
    message: str | None
    branch: str | None
    commit: str | None
    rounds: int
    verified: bool
    answer: str | None
    amendments: list[dict[str, Any]]
    questions: list[dict[str, Any]]
    usage: dict[str, Any]
    children: list[dict[str, Any]]
    data: dict[str, Any] = field(repr=False)
    incomplete: bool = False  # whether stages or branches were left out
    shortfall: str | None = None  # what the result lacks, as a sentence
    proof: dict[str, Any] = field(default_factory=dict)  # what the checks show about the goal


def state_of(run: Mapping[str, Any]) -> RunState:
    return RunState(**{name: run[name] for name in RunState.__annotations__ if name != "data"}, data=dict(run))
