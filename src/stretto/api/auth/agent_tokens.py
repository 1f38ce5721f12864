"""An agent's token writes only to the ledger, only in that agent's name, and leaves other agents' tasks alone."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

from stretto.api.auth.tokens import Token
from stretto.app.operations import Operation
from stretto.core.errors import Forbidden
from stretto.core.events import Json
from stretto.core.text import one_line
from stretto.ledger import leases
from stretto.ledger.ledger_store import LedgerStore

# The operations that are open to it, and each place in their arguments that says who acts. No other is open.
ACTORS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("heartbeat", "claim", "observe", "accept", "reject", "start", "complete"), ("agent_id",)),
    **dict.fromkeys(("fail", "retry", "cancel", "mark_review_ready"), ("agent_id",)),
    **dict.fromkeys(("accept_review", "reject_review"), ("reviewer_id",)),
    "register": ("agent.agent_id",),
    "submit": ("task.source_agent_id",),
    "checkpoint": ("agent_id", "checkpoint.agent_id"),
    "report_quality": ("result.actor", "result.agent_id"),
    "hand_off": ("handoff.agent_id",),
    "create_plan": ("created_by",),
    "record_conflict": (),
}
# What the ledger lets anyone do to a task, for a coordinator's sake. It holds the rest to the task's holder itself.
COORDINATING = ("fail", "retry", "cancel", "checkpoint", "report_quality")


def as_agent(token: Token, operation: Operation[..., Any], arguments: Json) -> Operation[..., Any]:
    """The operation as this token may have it. `arguments` have passed its model, and gain the agent's id."""
    if operation.name not in ACTORS:
        raise _refusal(token, f"so this needs a token with the role {operation.role} that is no agent's")
    for place in ACTORS[operation.name]:
        outer, _, field = place.rpartition(".")
        holder = arguments[outer] if outer else arguments
        fields: Any = holder if isinstance(holder, dict) else vars(holder)
        if fields.get(field) not in (None, "", token.agent):
            raise _refusal(token, f"and `{field}` names {one_line(str(fields[field]), 100)!r}; correct it")
        if field != "actor":  # which only stands in for an `agent_id`
            fields[field] = token.agent
    if operation.name == "submit" and arguments["task"].status != "proposed":
        raise _refusal(token, "so the tasks that it submits start as proposed; leave out `status`")
    if operation.name in COORDINATING:
        (operation := copy(operation)).function = partial(_on_its_own, token, operation.function)
    return operation


def _on_its_own(token: Token, function: Callable[..., Any], ledger_store: LedgerStore, /, **arguments: Any) -> Any:
    """In one transaction, so that nobody claims the task in between."""
    with leases.writing(ledger_store):
        task = (entry := ledger_store.entry(arguments["task_id"])).task
        claim = None if task.status == "proposed" else ledger_store.claim_on(entry)
        theirs = [claim.owner] if claim else [task.source_agent_id, task.target_agent_id]
        if token.agent not in theirs:
            whose = f"belongs to {claim.owner!r}" if claim else "is neither from it nor meant for it"
            raise _refusal(token, f"and task {task.task_id!r} {whose}; keep to the tasks that it has claimed")
        return function(ledger_store, **arguments)


def _refusal(token: Token, cause: str) -> Forbidden:
    return Forbidden(f"The token {token.name!r} acts only as the agent {token.agent!r}, {cause}.")
