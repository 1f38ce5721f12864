"""What a holder leaves for others: checkpoints on the way, and a handoff at the end."""

from dataclasses import replace

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.validation import Count, Id, Text
from stretto.ledger import boundaries, leases, overlaps
from stretto.ledger.boundaries import PathLimits, Seen
from stretto.ledger.ledger_store import Entry, LedgerStore
from stretto.ledger.objects import Boundary, Handoff, Task, Verification, stamp
from stretto.ledger.transitions import OPEN, require_status

MAX_FILES = 5000  # that a handoff lists from a real diff; all of them are judged


def checkpoint(
    ledger_store: LedgerStore, task_id: Id, agent_id: Id, checkpoint: Json, epoch: Count | None = None
) -> Task:
    """Note how far a task has come, for whoever takes it up next."""
    claim = ledger_store.claim_on(entry := ledger_store.entry(task_id))
    holds = claim and claim.owner == agent_id and claim.expires_at is not None
    seen = boundaries.look(ledger_store, entry, claim, None) if claim and holds else None
    with leases.writing(ledger_store, agent_id):
        require_status(entry := ledger_store.entry(task_id), "given a checkpoint", *OPEN)
        leases.refuse_former_holder(ledger_store, entry, agent_id, epoch)
        if not isinstance(earlier := entry.task.metadata.get("checkpoints", []), list):
            raise Invalid(
                f"Task {task_id!r} has a `metadata.checkpoints` of its own that is no list, so it takes none."
            )
        note = {**checkpoint, "agent_id": agent_id, "created_at": checkpoint.get("created_at", stamp())}
        entry.task.metadata["checkpoints"] = [*earlier, note]
        if seen and entry.task.status in ("accepted", "running"):
            boundaries.note(ledger_store, entry, agent_id, seen)
        ledger_store.audit(entry.task, "checkpoint_task", agent_id)
        return ledger_store.save(entry, lapsed=entry.row.status == "lapsed")


def hand_off(ledger_store: LedgerStore, handoff: Handoff, epoch: Count | None = None) -> Handoff:
    """Save the handoff of a task that you hold, or held when it ended."""
    leases.expire(ledger_store)
    entry = ledger_store.entry(handoff.task_id)
    seen = boundaries.look(
        ledger_store, entry, leases.require_holder(ledger_store, entry, handoff.agent_id, epoch), handoff.commit
    )
    with leases.writing(ledger_store, handoff.agent_id):
        leases.require_holder(ledger_store, entry := ledger_store.entry(handoff.task_id), handoff.agent_id, epoch)
        return save(ledger_store, entry, replace(handoff, observed=[]), seen)


def save(ledger_store: LedgerStore, entry: Entry, handoff: Handoff, seen: Seen | None) -> Handoff:
    """Within a transaction. The files that were `seen` join those that the agent declares."""
    task = entry.task
    agent_id = handoff.agent_id
    declared = {overlaps.normal(ledger_store, path) for path in handoff.changed_files}
    undeclared = [path for path in seen.files if path not in declared] if seen else []
    violations = boundaries.judge(ledger_store, entry, agent_id, handoff.changed_files + undeclared)
    own = undeclared if seen and not seen.shared else []
    observed = bool(seen and seen.files and not seen.shared and declared <= set(seen.files))
    judged = ledger_store.policy.require_path_check or (observed and PathLimits.of(ledger_store, agent_id).any)
    passed: Boundary = "pass" if judged or handoff.boundary_review != "not_required" else "not_required"
    handoff = replace(
        handoff,
        plan_id=handoff.plan_id or task.plan_id,
        changed_files=handoff.changed_files + own[:MAX_FILES],
        boundary_review="block" if violations else passed,
        violated_guardrail=violations[:MAX_FILES],
        commit=seen and seen.commit,
        observed=["changed_files", *handoff.observed] if observed else handoff.observed,
    )
    if task.status in ("accepted", "running", "review_ready"):
        overlaps.touch(ledger_store, entry, agent_id, declared)
        boundaries.note(ledger_store, entry, agent_id, seen or Seen([]))
    ledger_store.store.records.put(ledger_store.scope, "handed_off", task.task_id, {"epoch": entry.row.attempts})
    ledger_store.audit(task, "save_handoff_result", agent_id)
    return ledger_store.put(task.task_id, handoff)


def save_handoff(
    ledger_store: LedgerStore,
    task_id: Id,
    agent_id: Id,
    changed_files: list[Text] | None = None,
    verification_passed: bool = True,
    boundary_review: Boundary = "not_required",
    risks: list[Text] | None = None,
    summary: Text = "",
) -> Handoff:
    """Leave a handoff on a task that you hold: what changed, and what the next agent should watch for."""
    return hand_off(
        ledger_store,
        Handoff(
            task_id=task_id,
            agent_id=agent_id,
            verification=[Verification(command="handoff", result="pass" if verification_passed else "fail")],
            changed_files=changed_files or [],
            boundary_review=boundary_review,
            risks=risks or [],
            summary=summary,
        ),
    )


def handoff(ledger_store: LedgerStore, task_id: Id) -> Handoff | None:
    """Show a task's latest handoff."""
    return ledger_store.get(Handoff, ledger_store.entry(task_id).task.task_id)


def current(ledger_store: LedgerStore, entry: Entry) -> Handoff | None:
    """The handoff that was made under the latest claim."""
    made = ledger_store.store.records.get(ledger_store.scope, "handed_off", entry.task.task_id)
    return ledger_store.get(Handoff, entry.task.task_id) if made and made["epoch"] == entry.row.attempts else None
