"""How runs end, and what they have cost."""

from collections.abc import Iterable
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


UNKNOWN_USAGE: Json = {"input_tokens": 0, "output_tokens": 0, "cost_usd": None, "cost_basis": "unknown"}


def total_usage(calls: Iterable[Json]) -> Json:
    """One call of unknown cost makes the total unknown; `known_cost_usd` is then its floor."""
    calls = list(calls)
    known = round(sum(call["cost_usd"] or 0.0 for call in calls), 6)
    bases = {call["cost_basis"] for call in calls} or {"billed"}
    if "unknown" in bases:
        basis = "unknown"
    elif len(bases) > 1:
        basis = "mixed"
    else:
        basis = bases.pop()
    return {
        "input_tokens": sum(call["input_tokens"] for call in calls),
        "output_tokens": sum(call["output_tokens"] for call in calls),
        "cost_usd": None if basis == "unknown" else known,
        "cost_basis": basis,
        "known_cost_usd": known,
        "calls": len(calls),
    }
