"""The ledger at a glance."""

from stretto.core.validation import Count, Shape, Text
from stretto.ledger import conflicts, leases, plans
from stretto.ledger.leases import Lease
from stretto.ledger.ledger_store import Entry, LedgerStore
from stretto.ledger.objects import Conflict, Plan
from stretto.store.tasks import MET, Filter, Task

COLUMNS = {
    "review_ready": "review",
    "running": "in progress",
    "accepted": "in progress",
    "failed": "failed",
    "rejected": "failed",
    "lapsed": "ready",
    "proposed": "ready",
    "blocked": "blocked",
    "completed": "completed",
    "waived": "cancelled",
    "superseded": "cancelled",
}
ENDED = ("completed", "cancelled")


class Card(Shape):
    task_id: str
    summary: str
    status: str
    capability: str
    priority: int
    agent_id: str | None
    error_code: str | None
    depends_on: list[str]
    waits_for: list[str]
    awaits_approval: bool
    checks: list[str]
    lease: Lease | None


class Column(Shape):
    name: str
    total: int
    cards: list[Card]


class Board(Shape):
    project: str
    plans: list[Plan]
    columns: list[Column]
    conflicts: list[Conflict]


def board(ledger_store: LedgerStore, plan_id: Text | None = None, limit: Count = 15) -> Board:
    """Show the tasks by where they stand, with who holds each and what it waits for.

    Each column has its oldest tasks, or its latest if they have ended.
    """
    leases.expire(ledger_store)
    shown = (
        [plans.bare(ledger_store, plan_id)]
        if plan_id
        else [each for each in ledger_store.all(Plan) if not each.closed_at]
    )
    rows: dict[str, list[Task]] = {name: [] for name in COLUMNS.values()}
    totals = dict.fromkeys(rows, 0)
    for row in ledger_store.store.tasks.where(ledger_store.scope, Filter(plan=plan_id)):
        name = COLUMNS["blocked" if row.status == "proposed" and row.blockers else row.status]
        totals[name] += 1
        rows[name].append(row)
        if len(rows[name]) > limit:
            del rows[name][0 if name in ENDED else -1]
    return Board(
        project=str(ledger_store.site.project),
        plans=shown,
        columns=[
            Column(name=name, total=totals[name], cards=[_card(ledger_store, Entry.of(row)) for row in chosen])
            for name, chosen in rows.items()
        ],
        conflicts=conflicts.conflicts(ledger_store, plan_id, resolved=False),
    )


def _card(ledger_store: LedgerStore, entry: Entry) -> Card:
    task = entry.task
    claim = ledger_store.claim_on(entry)
    waits_for = [
        id
        for id in dict.fromkeys(task.depends_on)
        if ledger_store.store.tasks.status(ledger_store.scope, id) not in MET
    ]
    return Card(
        task_id=task.task_id,
        summary=task.summary,
        status=task.status,
        capability=task.capability,
        priority=task.priority,
        agent_id=claim.owner if claim and task.status != "proposed" else task.target_agent_id,
        error_code=task.error_code,
        depends_on=task.depends_on,
        waits_for=waits_for,
        awaits_approval=task.status == "proposed" and entry.row.blockers > len(waits_for),
        checks=task.checks,
        lease=leases.lease_on(ledger_store, entry),
    )
