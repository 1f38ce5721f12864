"""What a holder leaves for others: checkpoints on the way, and a handoff at the end."""

from dataclasses import replace

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.validation import Count, Id, Text
from stretto.ledger import boundaries, leases, overlaps
from stretto.ledger.boundaries import PathLimits, Seen
from stretto.ledger.ledger_store import Book, Entry
from stretto.ledger.objects import Boundary, Handoff, Task, Verification, stamp
from stretto.ledger.transitions import OPEN, require_status

MAX_FILES = 5000  # that a handoff lists from a real diff; all of them are judged


def checkpoint(book: Book, task_id: Id, agent_id: Id, checkpoint: Json, epoch: Count | None = None) -> Task:
    """Note how far a task has come, for whoever takes it up next."""
    claim = book.claim_on(entry := book.entry(task_id))
    holds = claim and claim.owner == agent_id and claim.expires_at is not None
    seen = boundaries.look(book, entry, claim, None) if claim and holds else None
    with leases.writing(book, agent_id):
        require_status(entry := book.entry(task_id), "given a checkpoint", *OPEN)
        leases.refuse_former_holder(book, entry, agent_id, epoch)
        if not isinstance(earlier := entry.task.metadata.get("checkpoints", []), list):
            raise Invalid(
                f"Task {task_id!r} has a `metadata.checkpoints` of its own that is no list, so it takes none."
            )
        note = {**checkpoint, "agent_id": agent_id, "created_at": checkpoint.get("created_at", stamp())}
        entry.task.metadata["checkpoints"] = [*earlier, note]
        if seen and entry.task.status in ("accepted", "running"):
            boundaries.note(book, entry, agent_id, seen)
        book.audit(entry.task, "checkpoint_task", agent_id)
        return book.save(entry, lapsed=entry.row.status == "lapsed")


def hand_off(book: Book, handoff: Handoff, epoch: Count | None = None) -> Handoff:
    """Save the handoff of a task that you hold, or held when it ended."""
    leases.expire(book)
    entry = book.entry(handoff.task_id)
    seen = boundaries.look(book, entry, leases.require_holder(book, entry, handoff.agent_id, epoch), handoff.commit)
    with leases.writing(book, handoff.agent_id):
        leases.require_holder(book, entry := book.entry(handoff.task_id), handoff.agent_id, epoch)
        return save(book, entry, replace(handoff, observed=[]), seen)


def save(book: Book, entry: Entry, handoff: Handoff, seen: Seen | None) -> Handoff:
    """Within a transaction. The files that were `seen` join those that the agent declares."""
    task, agent_id = entry.task, handoff.agent_id
    declared = {overlaps.normal(book, path) for path in handoff.changed_files}
    undeclared = [path for path in seen.files if path not in declared] if seen else []
    violations = boundaries.judge(book, entry, agent_id, handoff.changed_files + undeclared)
    own = undeclared if seen and not seen.shared else []
    observed = bool(seen and seen.files and not seen.shared and declared <= set(seen.files))
    judged = book.policy.require_path_check or (observed and PathLimits.of(book, agent_id).any)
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
        overlaps.touch(book, entry, agent_id, declared)
        boundaries.note(book, entry, agent_id, seen or Seen([]))
    book.store.records.put(book.scope, "handed_off", task.task_id, {"epoch": entry.row.attempts})
    book.audit(task, "save_handoff_result", agent_id)
    return book.put(task.task_id, handoff)


def save_handoff(
    book: Book,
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
        book,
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


def handoff(book: Book, task_id: Id) -> Handoff | None:
    """Show a task's latest handoff."""
    return book.get(Handoff, book.entry(task_id).task.task_id)


def current(book: Book, entry: Entry) -> Handoff | None:
    """The handoff that was made under the latest claim."""
    made = book.store.records.get(book.scope, "handed_off", entry.task.task_id)
    return book.get(Handoff, entry.task.task_id) if made and made["epoch"] == entry.row.attempts else None
