"""How a task comes to be completed: through the gate and its checks, or through a review."""

from typing import Literal

from stretto.core.errors import GateRefused, StateConflict
from stretto.core.events import Json
from stretto.core.shapes import Count, Id, Shape, Text
from stretto.core.text import listing
from stretto.ledger import boundaries, conflicts, handoffs, leases, overlaps, quality
from stretto.ledger.book import Book, Checked, Entry
from stretto.ledger.objects import AgentCard, Conflict, Handoff, Task
from stretto.ledger.site import PROJECT_FILE
from stretto.ledger.transitions import require_status
from stretto.store.ledgers import Claim

Goal = Literal["completed", "review_ready"]
ACTIONS: dict[Goal, str] = {"completed": "complete_task", "review_ready": "mark_review_ready"}


class Attempted(Shape):
    optional = ("message",)

    status: Literal["completed", "running"]
    task_id: str
    reason: str | None = None
    message: str = ""


def complete(book: Book, task_id: Id, agent_id: Id, commit: Id | None = None, epoch: Count | None = None) -> Task:
    """Complete a task that you hold, if the gate allows it.

    Its checks are run first: on the commit that is named, or else on the checkout as it stands.
    """
    entry, claim = _held(book, task_id, agent_id, epoch, "completed")
    if book.policy.require_review:
        raise GateRefused(
            "review_required", f"Task {task_id!r} needs a review by another agent; mark it ready for one."
        )
    _require_evidence(book, entry)
    return _hand_in(book, entry, claim, commit, "completed")


def report_and_complete(book: Book, task_id: Id, agent_id: Id, result: Json, commit: Id | None = None) -> Attempted:
    """Report a result, with `command`, `status` (passed or failed) and `evidence`, and complete the task if it may be.

    If the reply says running, its reason tells what is lacking. Stretto runs the task's own checks itself.
    """
    with leases.writing(book, agent_id):
        _held(book, task_id, agent_id, None, "completed")
        quality.report(book, task_id, result)
    try:
        if quality.status_of(result) != "passed":
            raise GateRefused("result_failed", "The result is on record; mend the work, and report one that passed.")
        complete(book, task_id, agent_id, commit)
    except GateRefused as refusal:
        return Attempted(status="running", task_id=task_id, reason=refusal.reason, message=str(refusal))
    return Attempted(status="completed", task_id=task_id)


def mark_review_ready(
    book: Book, task_id: Id, agent_id: Id, commit: Id | None = None, epoch: Count | None = None
) -> Task:
    """Hand a task that you hold to a reviewer. Its checks are run first."""
    return hand_to_reviewer(book, task_id, agent_id, commit, epoch)


def hand_to_reviewer(
    book: Book, task_id: str, agent_id: str, commit: str | None, epoch: int | None, *, hand_off: bool = False
) -> Task:
    """With `hand_off`, a task that has no handoff gets a bare one."""
    entry, claim = _held(book, task_id, agent_id, epoch, "marked ready")
    if not (book.policy.require_review or entry.notes.get("needs_review")):
        raise StateConflict(f"The policy asks for no review of task {task_id!r}; complete it instead.")
    if book.policy.require_observed and not quality.checks_of(book, entry.task):
        _require_evidence(book, entry)
    return _hand_in(book, entry, claim, commit, "review_ready", hand_off)


def accept_review(book: Book, task_id: Id, reviewer_id: Id) -> Task:
    """Accept another agent's work, which completes the task."""
    with leases.writing(book, reviewer_id):
        entry = _under_review(book, task_id, reviewer_id, "accepted")
        claim = book.claim_on(entry)
        if claim and claim.owner.strip().casefold() == reviewer_id.strip().casefold():
            raise StateConflict(f"Task {task_id!r} is the work of {claim.owner!r}; another agent has to accept it.")
        return arrive(book, entry, "completed", reviewer_id, "accept_review")


def reject_review(book: Book, task_id: Id, reviewer_id: Id, reason: Text = "") -> Task:
    """Reject work that awaits review. The reason is filed as a blocking conflict."""
    with leases.writing(book, reviewer_id):
        entry = _under_review(book, task_id, reviewer_id, "rejected")
        conflict = Conflict(
            plan_id=entry.task.plan_id,
            task_id=task_id,
            source="reject_review",
            severity="blocking",
            description=reason or f"{reviewer_id} rejected task {task_id}, and gave no reason.",
            involved_agents=[reviewer_id],
        )
        conflicts.record(book, conflict)
        overlaps.forget(book, entry)
        return book.move(entry, "rejected", "reject_review", reviewer_id, reason)


def may_review(book: Book, reviewer_id: str) -> bool:
    needed = book.policy.reviewer_capability
    return not needed or bool((card := book.get(AgentCard, reviewer_id)) and card.can(needed))


def arrive(book: Book, entry: Entry, goal: Goal, agent_id: str, action: str = "", message: str = "") -> Task:
    leases.release(book, entry, "done")
    if goal == "completed":
        overlaps.forget(book, entry)
    return book.move(entry, goal, action or ACTIONS[goal], agent_id, message)


def _held(book: Book, task_id: str, agent_id: str, epoch: int | None, verb: str) -> tuple[Entry, Claim]:
    leases.expire(book)
    claim = leases.require_holder(book, entry := book.entry(task_id), agent_id, epoch)
    require_status(entry, verb, "running")
    return entry, claim


def _under_review(book: Book, task_id: str, reviewer_id: str, verb: str) -> Entry:
    require_status(entry := book.entry(task_id), f"{verb} in review", "review_ready")
    if not may_review(book, reviewer_id):
        needed = book.policy.reviewer_capability
        raise StateConflict(
            f"Reviews need the capability {needed!r}, which {reviewer_id!r} lacks; ask an agent with it."
        )
    return entry


def _require_evidence(book: Book, entry: Entry) -> None:
    if reason := quality.weigh(book, entry, quality.checks_of(book, entry.task)).reason:
        advice = "`quality-preview` shows what is lacking, and `quality` records it"
        if reason == "no_observed_evidence":
            advice = (
                "the policy wants checks that Stretto runs, so set `project.test_command` or submit it with --check"
            )
        raise GateRefused(reason, f"The quality gate refuses task {entry.task.task_id!r} ({reason}); {advice}.")


def _hand_in(book: Book, entry: Entry, claim: Claim, commit: str | None, goal: Goal, hand_off: bool = False) -> Task:
    """Git and the checks are slow, so they run outside the transaction, and the lease is looked at again after them."""
    task_id, agent_id, commands = entry.task.task_id, claim.owner, quality.checks_of(book, entry.task)
    limited = book.policy.require_path_check or boundaries.Limits.of(book, agent_id).any
    handoff = handoffs.current(book, entry)
    commit = commit or (handoff.commit if handoff else None)
    seen = boundaries.look(book, entry, claim, commit, anyway=bool(commands)) if commit or commands or limited else None
    checked, base = None, claim.facts["origin"]["base"]
    if commands:
        if not seen:
            message = f"Task {task_id!r} has checks, which need the git repository that it was claimed in; work there."
            raise GateRefused("no_repository", message)
        assert book.run_checks
        with leases.kept(book, claim):
            checked = book.run_checks(book, entry.task, commands, base, seen.commit)
        if checked.passed and PROJECT_FILE in seen.files:
            checked = checked._replace(needs_review=f"The work changed {PROJECT_FILE}, which sets how it is checked.")
    with leases.writing(book, agent_id):
        entry, _ = _held(book, task_id, agent_id, claim.epoch, "handed in")
        # What was seen stays on record, also when it is the reason for a refusal.
        refusal = _path_refusal(book, entry, agent_id, seen) if limited else None
        refusal = (checked and _check_refusal(book, entry, checked, goal)) or refusal
        if not refusal:
            if hand_off and not handoff:
                handoffs.save(book, entry, Handoff(task_id=task_id, agent_id=agent_id), seen)
            made = (seen and seen.commit) or (None if book.elsewhere else book.site.head())
            entry.notes["commit"] = None if made == base else made
            return arrive(book, entry, goal, agent_id)
    raise refusal


def _path_refusal(book: Book, entry: Entry, agent_id: str, seen: boundaries.Seen | None) -> GateRefused | None:
    """What Stretto saw in a diff always stops a task. What an agent declares does so if the policy says so."""
    handoff, task_id = handoffs.current(book, entry), entry.task.task_id
    if book.policy.require_path_check and not (seen or handoff):
        return GateRefused(
            "no_path_check", f"The policy wants the paths of task {task_id!r} checked; hand it off first."
        )
    declared = handoff.changed_files if handoff and book.policy.require_path_check else []
    if violations := boundaries.judge(book, entry, agent_id, [*declared, *(seen.files if seen else ())]):
        message = f"Task {task_id!r} goes outside the path limits of {agent_id!r} ({listing(violations)})"
        return GateRefused("path_violation", f"{message}; undo those changes, and hand it off again.")
    return None


def _check_refusal(book: Book, entry: Entry, checked: Checked, goal: Goal) -> GateRefused | None:
    quality.record_checks(book, entry.task, checked.run)
    if checked.needs_review != entry.notes.get("needs_review"):
        entry.notes["needs_review"] = checked.needs_review
        book.save(entry)
    if checked.needs_review and goal == "completed":
        advice = "Undo that, or mark the task ready for review, so that someone else judges it."
        return GateRefused("tests_changed", f"{checked.needs_review} {advice}")
    return None if checked.passed or checked.needs_review else GateRefused("checks_failed", checked.message)
