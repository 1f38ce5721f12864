"""Conflicts: what a person, or a coordinating agent, has to settle."""

from dataclasses import replace

from stretto.core.errors import NotFound, StateConflict
from stretto.core.validation import Count, Id, Text, Whole
from stretto.ledger.leases import writing
from stretto.ledger.ledger_store import LedgerStore, paged
from stretto.ledger.objects import Conflict, stamp


def record(ledger_store: LedgerStore, conflict: Conflict) -> Conflict:
    """Record a conflict."""
    with writing(ledger_store):
        if known := ledger_store.get(Conflict, conflict.conflict_id):
            if (known.source, known.description) != (conflict.source, ledger_store.masker.text(conflict.description)):
                raise StateConflict(f"Conflict {known.conflict_id!r} already exists; choose another id.")
            return known
        ledger_store.announce("conflict", "conflict_recorded", conflict_id=conflict.conflict_id)
        return ledger_store.put(conflict.conflict_id, conflict, conflict.task_id or "")


def resolve(ledger_store: LedgerStore, conflict_id: Id, resolution: Text) -> Conflict:
    """Say how a conflict was settled."""
    with writing(ledger_store):
        if not (conflict := ledger_store.get(Conflict, conflict_id)):
            raise NotFound(f"There is no conflict {conflict_id!r} here; `stretto ledger conflicts` lists them.")
        ledger_store.announce("conflict", "conflict_resolved", conflict_id=conflict_id)
        return ledger_store.put(
            conflict_id, replace(conflict, resolved=True, resolution=resolution, resolved_at=stamp())
        )


def conflicts(
    ledger_store: LedgerStore,
    plan_id: Text | None = None,
    resolved: bool | None = None,
    limit: Count | None = None,
    offset: Whole = 0,
) -> list[Conflict]:
    """List conflicts, with the one that changed last at the end."""
    chosen = [
        each
        for each in ledger_store.all(Conflict)
        if plan_id in (None, each.plan_id) and resolved in (None, each.resolved)
    ]
    return paged(sorted(chosen, key=lambda each: each.resolved_at or each.created_at), limit, offset)
