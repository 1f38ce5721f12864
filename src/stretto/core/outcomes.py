"""How runs end, what bounds them and what they cost."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from stretto.core.events import Json

Status = Literal["queued", "running", "paused", "waiting", "interrupted", "done", "halted", "stopped", "failed"]
Control = Literal["pause", "stop"]
CostBasis = Literal["billed", "notional", "unknown"]
Failure = Literal["login", "quota", "overload", "context", "session", "crash", "timeout", "empty", "risk"]

LIVE: tuple[Status, ...] = ("queued", "running", "paused", "waiting")


class Halt(Exception):
    """The work ends without being done: a code, a sentence, and what a person can do next."""

    def __init__(self, reason: str, message: str, next_step: str, *, approval: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.next_step = next_step
        self.approval = approval  # what `approve` would accept, if anything
        self.step: str | None = None  # set when resuming goes on past this halt


@dataclass(frozen=True)
class Limits:
    max_iterations: int = 5
    wall_clock: float = 4 * 3600
    turn_timeout: float = 600
    check_timeout: float = 1800
    budget_usd: float | None = None
    budget_tokens: int | None = None
    phase_rounds: dict[str, int] = field(default_factory=dict)  # for the phases that have a cap of their own


def raised(limits: Json, given: Json) -> Json:
    """A number of rounds that a person gives holds for every phase."""
    return limits | given | ({"phase_rounds": {}} if "max_iterations" in given else {})


@dataclass(frozen=True)
class Usage:
    """One call's spend. A notional cost is what the tokens would have cost without a subscription."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    cost_basis: CostBasis = "unknown"


UNKNOWN_USAGE = vars(Usage())


def total_usage(calls: Iterable[Json]) -> Json:
    """One call of unknown cost makes the total unknown; `known_cost_usd` is then its floor."""
    calls = list(calls)
    known = round(sum(call["cost_usd"] or 0.0 for call in calls), 6)
    bases = {call["cost_basis"] for call in calls} or {"billed"}
    basis = "unknown" if "unknown" in bases else "mixed" if len(bases) > 1 else bases.pop()
    return {
        "input_tokens": sum(call["input_tokens"] for call in calls),
        "output_tokens": sum(call["output_tokens"] for call in calls),
        "cost_usd": None if basis == "unknown" else known,
        "cost_basis": basis,
        "known_cost_usd": known,
        "calls": len(calls),
    }
