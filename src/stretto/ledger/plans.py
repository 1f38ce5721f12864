"""Plans: tasks grouped under one goal."""

from dataclasses import replace
from typing import Literal

from stretto.core.errors import Invalid, NotFound, StateConflict
from stretto.core.events import Json
from stretto.core.outcomes import LIVE
from stretto.core.validation import Count, Id, Text, Whole
from stretto.ledger.leases import SYSTEM, writing
from stretto.ledger.ledger_store import LedgerStore, paged
from stretto.ledger.objects import Plan, PlanStatus, fresh_id, stamp
from stretto.ledger.transitions import cancel
from stretto.store.tasks import Filter


def approval_of(plan_id: str) -> str:
    """What a drafted task depends on besides. No task can have such an id."""
    return f"\t{plan_id}"


def create(
    ledger_store: LedgerStore,
    goal: Text,
    plan_id: Id | None = None,
    created_by: Text = "",
    metadata: Json | None = None,
) -> Plan:
    """Create a plan, as a draft."""
    if not goal.strip():
        raise Invalid("The goal is empty; say what the plan is for.")
    with writing(ledger_store):
        return add(
            ledger_store, Plan(plan_id=plan_id or fresh_id(), goal=goal, created_by=created_by, metadata=metadata or {})
        )


def add(ledger_store: LedgerStore, plan: Plan) -> Plan:
    require_new(ledger_store, plan.plan_id)
    return save(ledger_store, plan, "plan_created")


def require_new(ledger_store: LedgerStore, plan_id: str) -> None:
    if ledger_store.get(Plan, plan_id):
        raise StateConflict(f"Plan {plan_id!r} already exists; choose another id.")


def bare(ledger_store: LedgerStore, plan_id: str) -> Plan:
    """Without the ids of its tasks, which may be many."""
    if found := ledger_store.get(Plan, plan_id):
        return found
    raise NotFound(f"There is no plan {plan_id[:200]!r} here; `stretto ledger plan create` makes one.")


def plan(ledger_store: LedgerStore, plan_id: Id) -> Plan:
    """Show a plan."""
    return _with_tasks(ledger_store, bare(ledger_store, plan_id))


def plans(
    ledger_store: LedgerStore, status: PlanStatus | None = None, limit: Count | None = None, offset: Whole = 0
) -> list[Plan]:
    """List the plans, oldest first."""
    chosen = [each for each in ledger_store.all(Plan) if status in (None, each.status)]
    return [_with_tasks(ledger_store, each) for each in paged(chosen, limit, offset)]


def activate(ledger_store: LedgerStore, plan_id: Id) -> Plan:
    """Make a draft active. This approves the tasks that a planner drafted."""
    with writing(ledger_store):
        if (found := bare(ledger_store, plan_id)).status != "draft":
            raise StateConflict(f"Plan {plan_id!r} is {found.status}, and only a draft can be activated.")
        ledger_store.store.tasks.unblock(ledger_store.scope, approval_of(plan_id))
        return save(ledger_store, replace(found, status="active"), "plan_activated")


def close(ledger_store: LedgerStore, plan_id: Id, status: Literal["completed", "cancelled"] = "completed") -> Plan:
    """Close a plan. Drafted tasks that were never approved are cancelled with it.

    Cancelling it also stops the run that works on it.
    """
    with writing(ledger_store):
        if (found := bare(ledger_store, plan_id)).status not in ("draft", "active"):
            raise StateConflict(f"Plan {plan_id!r} is already {found.status}, so there is nothing to close.")
        for entry in list(ledger_store.entries(Filter(["proposed"], plan=plan_id))) if found.awaits_approval else ():
            cancel(ledger_store, entry.task.task_id, SYSTEM, "Its plan was closed before it was approved.")
        if status == "cancelled" and (run := ledger_store.store.find(found.run or "")) and run.status in LIVE:
            ledger_store.store.set_control(run.id, "stop")
        return save(ledger_store, replace(found, status=status, closed_at=stamp()), "plan_closed")


def note_run(ledger_store: LedgerStore, plan_id: str, run_id: str) -> None:
    """To work on a plan is to activate it."""
    with writing(ledger_store):
        found = bare(ledger_store, plan_id)
        save(
            ledger_store,
            replace(found, run=run_id, status="active" if found.status == "draft" else found.status),
            "plan_worked",
        )


def save(ledger_store: LedgerStore, plan: Plan, action: str) -> Plan:
    ledger_store.announce("plan", action, plan_id=plan.plan_id, status=plan.status)
    return _with_tasks(ledger_store, ledger_store.put(plan.plan_id, replace(plan, task_ids=[])))


def _with_tasks(ledger_store: LedgerStore, plan: Plan) -> Plan:
    return replace(plan, task_ids=ledger_store.store.tasks.ids_in_plan(ledger_store.scope, plan.plan_id))
