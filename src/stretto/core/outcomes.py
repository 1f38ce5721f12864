"""How runs end, and what they have cost."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from stretto.core.events import Json

if TYPE_CHECKING:
    from stretto.core.run_object import TotalUsage

Status = Literal["queued", "running", "paused", "waiting", "interrupted", "done", "halted", "stopped", "failed"]
Control = Literal["pause", "stop"]
CostBasis = Literal["billed", "notional", "unknown"]
Failure = Literal["login", "quota", "overload", "context", "session", "crash", "timeout", "empty", "risk"]
# Why a run ended without being done. These are stored, and users' scripts test them, so none is ever renamed.
Reason = Literal[
    # A limit was reached
    "max_iterations",
    "budget",
    "wall_clock",
    # The work is getting nowhere
    "plateau",
    "oscillation",
    "stalemate",
    "no_change",
    # A person has to decide
    "approval_pending",
    "tests_changed",
    "risk",
    "blocked",
    # The work was not shown to be good
    "checks_failed",
    "ran_nothing",
    "unverified",
    "refuted",
    "no_verdict",
    "spec_gate",
    "missing_output",
    # The work could not be merged or published
    "conflict",
    "deferred",
    "pull_request",
    # Something failed, or a person stopped it
    "agent_failed",
    "setup_failed",
    "error",
    "crashed",
    "stopped",
]

LIVE: tuple[Status, ...] = ("queued", "running", "paused", "waiting")


class Halt(Exception):
    """The work ends without being done: a code, a sentence, and what a person can do next."""

    def __init__(self, reason: Reason, message: str, next_step: str, *, approval: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.next_step = next_step
        self.approval = approval  # what `approve` would accept, if anything
        self.step: str | None = None  # set when resuming goes on past this halt


UNKNOWN_USAGE: Json = {"input_tokens": 0, "output_tokens": 0, "cost_usd": None, "cost_basis": "unknown"}


def total_usage(calls: Iterable[Mapping[str, Any]]) -> "TotalUsage":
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
