"""Agents' cards, their heartbeats, and how well each has done with each capability."""

import json
import time
from typing import Literal

from stretto.core.errors import NotFound
from stretto.core.events import Json
from stretto.core.validation import Count, Id, Percent, Seconds, Shape, Text, Whole
from stretto.ledger.leases import writing
from stretto.ledger.ledger_store import LedgerStore, paged
from stretto.ledger.objects import AgentCard, fresh_id, stamp


class Score(Shape):
    agent_id: str
    capability: str
    total: int
    succeeded: int
    failed: int
    success_rate: float
    average_duration_seconds: float
    last_error_code: str | None


def register(ledger_store: LedgerStore, agent: AgentCard) -> AgentCard:
    """Add an agent's card, or replace it."""
    with writing(ledger_store, agent.agent_id):
        ledger_store.announce("agent", "agent_registered", agent_id=agent.agent_id)
        return ledger_store.put(agent.agent_id, agent)


def agent(ledger_store: LedgerStore, agent_id: Id) -> AgentCard:
    """Show an agent's card."""
    if card := ledger_store.get(AgentCard, agent_id):
        return card
    raise NotFound(f"No agent {agent_id!r} is registered here; `stretto ledger register` adds one.")


def heartbeat(ledger_store: LedgerStore, agent_id: Id, status: Text = "online", load: Percent | None = None) -> None:
    """Say that an agent is alive, which renews the leases on all of its tasks."""
    with writing(ledger_store, agent_id):
        if ledger_store.get(AgentCard, agent_id) or not ledger_store.store.records.get(
            ledger_store.scope, "heard", agent_id
        ):
            card = agent(ledger_store, agent_id)  # one that has claimed without a card needs none for this either
            card.status = status
            card.last_heartbeat = time.time()
            card.load = card.load if load is None else load
            ledger_store.put(agent_id, card)


def discover(
    ledger_store: LedgerStore,
    capability: Text | None = None,
    status: Text = "online",
    max_load: Whole | None = None,
    project_context: Text | None = None,
    limit: Count | None = None,
    offset: Whole = 0,
) -> list[AgentCard]:
    """List agents: by their success with a capability, and then by their load."""
    cards = [
        card
        for card in sorted(ledger_store.all(AgentCard), key=lambda card: (card.load, card.agent_id))
        if card.status == status and project_context in (None, card.project_context)
        if (max_load is None or card.load <= max_load) and (capability is None or card.can(capability))
    ]
    if capability is not None:
        scores = {card.agent_id: score(ledger_store, card.agent_id, capability) for card in cards}
        cards.sort(key=lambda card: (-scores[card.agent_id].success_rate, -scores[card.agent_id].total))
    for card in cards:
        seen = capability is not None and scores[card.agent_id]
        card.metadata |= {"observed_capability_score": vars(seen)} if seen else {}
        reason = "observed_capability_success_rate" if seen and seen.total else "capability_load_affinity"
        card.metadata.setdefault("selection_reason", reason)
    return paged(cards, limit, offset)


def observe(
    ledger_store: LedgerStore,
    agent_id: Id,
    capability: Id,
    task_type: Text,
    status: Literal["succeeded", "failed"],
    duration: Seconds,
    error_code: Text | None = None,
) -> None:
    """Record how an agent did on a task, for its score."""
    outcome = {"agent_id": agent_id, "capability": capability, "task_type": task_type, "status": status}
    with writing(ledger_store):
        tally(
            ledger_store,
            fresh_id(),
            outcome | {"duration_seconds": duration, "error_code": error_code, "created_at": stamp()},
        )


def tally(ledger_store: LedgerStore, id: str, outcome: Json) -> None:
    """A score is kept as running sums, so that a claim never reads the outcomes."""
    records = ledger_store.store.records
    key = json.dumps([outcome["agent_id"], outcome["capability"]])
    records.put(ledger_store.scope, "outcome", id, outcome := ledger_store.storable(outcome), key)
    sums = _sums(ledger_store, key)
    sums["total"] += 1
    sums["seconds"] += outcome["duration_seconds"]
    sums["error"] = outcome["error_code"] or sums["error"]
    for status in ("succeeded", "failed"):
        sums[status] += outcome["status"] == status
    records.put(ledger_store.scope, "score", key, sums)


def score(ledger_store: LedgerStore, agent_id: Id, capability: Text) -> Score:
    """Show an agent's record with a capability."""
    sums = _sums(ledger_store, json.dumps([agent_id, capability]))
    return Score(
        agent_id=agent_id,
        capability=capability,
        total=sums["total"],
        succeeded=sums["succeeded"],
        failed=sums["failed"],
        success_rate=share(sums["succeeded"], sums["total"]),
        average_duration_seconds=share(sums["seconds"], sums["total"]),
        last_error_code=sums["error"],
    )


def capabilities(ledger_store: LedgerStore) -> dict[str, list[str]]:
    """Which agents have each capability."""
    holders: dict[str, list[str]] = {}
    for card in sorted(ledger_store.all(AgentCard), key=lambda card: (card.load, card.agent_id)):
        for each in card.capabilities:
            holders.setdefault(each.name, []).append(card.agent_id)
    return holders


def share(part: float, whole: int) -> float:
    return round(part / whole, 4) if whole else 0.0


def _sums(ledger_store: LedgerStore, key: str) -> Json:
    nothing: Json = {"total": 0, "succeeded": 0, "failed": 0, "seconds": 0.0, "error": None}
    return ledger_store.store.records.get(ledger_store.scope, "score", key) or nothing
