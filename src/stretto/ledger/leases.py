"""A claim is a run whose lease belongs to an agent's id. It lasts while the agent is heard from.

No daemon watches the clock: every operation first ends the leases that are over, so none is ever seen past its time.
A command records only when its agent was heard from, however many leases that agent has. Each is moved on when it
comes due. A lease that a Stretto process keeps is always due, so that the process's death is noticed at once.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from stretto.core.caller import on_behalf_of
from stretto.core.errors import StateConflict
from stretto.core.outcomes import Status
from stretto.core.validation import Id, Shape
from stretto.ledger import overlaps
from stretto.ledger.ledger_store import Book, Entry
from stretto.ledger.objects import Task, stamp
from stretto.runtime.identity import living, me
from stretto.runtime.view import placed
from stretto.store.ledgers import Claim

SYSTEM = "system"


class Lease(Shape):
    """`expires_at` is null while a Stretto process keeps it. `run` is the run that does the work, if one does."""

    task_id: str
    agent_id: str
    epoch: int
    claimed_at: str
    expires_at: str | None
    run: str | None


@contextmanager
def writing(book: Book, agent_id: str | None = None) -> Iterator[None]:
    """One operation's transaction. If it succeeds, it renews the agent's leases."""
    while True:
        with book.store.transaction():
            if expire(book):
                continue  # committed, whatever becomes of the operation
            yield
            if agent_id:  # one that has never claimed has no such record
                book.store.records.update(book.scope, "heard", agent_id, {"at": book.now()})
            return


def expire(book: Book) -> list[Task]:
    """End the leases that are over."""
    if not due(book):
        return []
    with book.store.transaction():
        ended = []
        for claim in due(book):
            if (until := _until(book, claim)) > book.now():
                book.store.ledgers.update_claim(claim._replace(expires_at=until), book.now())
            else:
                ended.append(lapse(book, book.entry(claim.facts["task"]), claim))
        return ended


def lapse(book: Book, entry: Entry, claim: Claim) -> Task:
    task = entry.task
    if ttl := claim.facts["ttl"]:
        code, message = "TTL_EXPIRED", f"Nothing was heard from {claim.owner} for {ttl} s."
    else:
        code, message = "AGENT_OFFLINE", f"The process that worked on it for {claim.owner} has ended."
    release(book, entry, "interrupted")
    task.status, task.error_code = "failed", code
    with on_behalf_of(None):  # not of the client whose request happened to find it over
        book.audit(task, "fail_task", SYSTEM, message, to_status="failed")
    return book.save(entry, lapsed=task.retry_count < book.policy.max_retry_count)


def take(book: Book, entry: Entry, agent_id: str, work: str | None = None, **facts: object) -> None:
    """With `work`, the id of a run that this process drives, the lease lasts as long as the process does."""
    now, task, last = book.now(), entry.task, book.claim_on(entry)
    ttl, checkout = 0 if work else task.ttl_seconds, book.site.checkout and str(book.site.checkout)
    if last and last.owner == agent_id and last.facts["origin"]["base"]:
        origin = last.facts["origin"]  # or giving a task up and claiming it again would hide what was changed
    else:
        origin = {"base": book.site.head(), "at": time.time(), "position": book.store.tasks.last_position(book.scope)}
    facts |= {
        "task": task.task_id,
        "ttl": ttl,
        "origin": origin,
        "checkout": None if book.elsewhere or "stage" in facts else checkout,
    }
    facts |= {"work": work, "process": me(book.store)} if work else {}
    epoch = entry.row.attempts + 1
    claim = Claim(f"{book.scope}:{entry.row.position}.{epoch}", agent_id, epoch, "running", now, now, now + ttl, facts)
    book.store.ledgers.open_claim(book.scope, claim)
    book.store.records.put(book.scope, "heard", agent_id, {"at": now})
    entry.row = entry.row._replace(run_id=claim.id, attempts=epoch)
    entry.notes["holders"] = list(dict.fromkeys([*entry.notes.get("holders", ()), agent_id]))


def release(book: Book, entry: Entry, status: Status) -> None:
    """As `stopped`, it also stops the run that was doing the work."""
    if (claim := book.claim_on(entry)) and claim.expires_at is not None:
        book.store.ledgers.update_claim(claim._replace(status=status, expires_at=None), book.now())
        if status == "stopped" and claim.facts.get("work"):
            book.store.set_control(claim.facts["work"], "stop")
    if status != "done":  # else it is active for as long as it awaits review
        overlaps.forget(book, entry)


def require_holder(book: Book, entry: Entry, agent_id: str, epoch: int | None = None) -> Claim:
    """The latest claim must be this agent's. It may have ended, but not by lapsing."""
    claim, task = book.claim_on(entry), entry.task
    name = f"Task {task.task_id!r}"
    if not claim or task.status == "proposed":
        raise StateConflict(f"{name} is {task.status} and nobody holds it; claim or accept it first.")
    if claim.owner != agent_id:
        since = f"was reassigned from {agent_id!r} to" if agent_id in entry.notes["holders"] else "belongs to"
        raise StateConflict(f"{name} {since} {claim.owner!r} (epoch {claim.epoch}); {agent_id!r} should claim another.")
    if epoch not in (None, claim.epoch):
        raise StateConflict(f"{name} is held at epoch {claim.epoch}, not {epoch}; leave it to the later claim.")
    if claim.status == "interrupted":
        raise StateConflict(f"The lease of {agent_id!r} on task {task.task_id!r} has expired; claim it again.")
    return claim


def refuse_former_holder(book: Book, entry: Entry, agent_id: str, epoch: int | None = None) -> None:
    """For what anyone else may do, such as a coordinator."""
    held = entry.task.status in ("accepted", "running", "review_ready")
    former = agent_id in entry.notes.get("holders", ())
    if epoch is not None or (former and (held or entry.row.status == "lapsed")):
        require_holder(book, entry, agent_id, epoch)


def renew(book: Book, claim: Claim, **facts: object) -> None:
    """This lease alone."""
    if (claim := book.store.ledgers.claim(claim.id)).expires_at is not None:
        now = book.now()
        renewed = claim._replace(expires_at=now + claim.facts["ttl"], facts=claim.facts | facts)
        book.store.ledgers.update_claim(renewed, now)


@contextmanager
def kept(book: Book, claim: Claim) -> Iterator[None]:
    """While this process runs checks for the holder, which may take longer than the lease."""
    with writing(book):
        renew(book, claim, process=me(book.store))
    try:
        yield
    finally:
        with book.store.transaction():
            renew(book, claim, process=claim.facts.get("process") if claim.facts.get("work") else None)


def lease(book: Book, task_id: Id) -> Lease | None:
    """Show who holds a task, at which epoch and until when."""
    expire(book)
    return lease_on(book, book.entry(task_id))


def lease_on(book: Book, entry: Entry) -> Lease | None:
    if not (claim := book.claim_on(entry)) or claim.expires_at is None:
        return None
    return Lease(
        task_id=entry.task.task_id,
        agent_id=claim.owner,
        epoch=claim.epoch,
        claimed_at=stamp(claim.created_at),
        expires_at=None if _kept(book, claim) else stamp(_until(book, claim)),
        run=claim.facts.get("work"),
    )


def due(book: Book) -> list[Claim]:
    return [claim for claim in book.store.ledgers.due(book.scope, book.now()) if not _kept(book, claim)]


def _kept(book: Book, claim: Claim) -> bool:
    """Work on the cluster outlasts any one process."""
    work = book.store.find(claim.facts["work"]) if claim.facts.get("work") else None
    return living(book.store, claim.facts.get("process")) or bool(work and placed(work))


def _until(book: Book, claim: Claim) -> float:
    heard = book.store.records.get(book.scope, "heard", claim.owner) or {"at": 0}
    return max(claim.expires_at or 0, float(heard["at"] + claim.facts["ttl"]))
