"""What Stretto looks at when an outside agent hands work in: its diff, and its checks."""

from dataclasses import dataclass

from stretto.core.errors import GateRefused
from stretto.core.text import listing
from stretto.ledger import boundaries, handoffs, leases, quality
from stretto.ledger.boundaries import Seen
from stretto.ledger.ledger_store import Checked, Entry, LedgerStore
from stretto.ledger.location import PROJECT_FILE
from stretto.store.ledgers import Claim


@dataclass
class Inspection:
    ledger_store: LedgerStore
    claim: Claim
    seen: Seen | None
    checked: Checked | None = None
    reference: str | None = None  # the commit whose tests the work was held to

    def record(self, entry: Entry, *, to_review: bool) -> GateRefused | None:
        """Within a transaction. Returns why the task may not go on."""
        ledger_store = self.ledger_store
        checked = self.checked
        if self.seen:
            boundaries.note(ledger_store, entry, self.claim.owner, self.seen)
        refusal = self._path_refusal(entry)
        if checked:
            quality.record_checks(ledger_store, entry.task, checked.run)
            if checked.needs_review:
                doubt = {"task": entry.task.task_id, "base": self.reference, "checkout": self.claim.facts["checkout"]}
                ledger_store.store.records.put(ledger_store.scope, "doubt", entry.task.task_id, doubt)
            elif not checked.passed:
                return GateRefused("checks_failed", checked.message)
        ran_nothing = checked.ran_nothing if checked else None
        doubt_of = ran_nothing or (checked and checked.needs_review) or self._changed_terms()
        if doubt_of != entry.notes.get("needs_review"):
            entry.notes["needs_review"] = doubt_of
            ledger_store.save(entry)
        if ran_nothing and not to_review:
            advice = "Have them run a test, or mark the task ready for review, so that someone else judges it."
            return GateRefused("ran_nothing", f"{ran_nothing} {advice}")
        if doubt_of and not to_review:
            advice = "Undo that, or mark the task ready for review, so that someone else judges it."
            return GateRefused("tests_changed", f"{doubt_of} {advice}")
        self._note_where(entry)
        return refusal

    def _changed_terms(self) -> str | None:
        diff = self.seen and self.seen.diff
        if diff and PROJECT_FILE in diff.files and (self.checked or diff.had_policy):
            return f"The work changed {PROJECT_FILE}, which sets how it is judged."
        return None

    def _path_refusal(self, entry: Entry) -> GateRefused | None:
        """What Stretto saw in a diff always stops a task. What an agent declares does so if the policy says so."""
        ledger_store = self.ledger_store
        agent_id = self.claim.owner
        name = f"Task {entry.task.task_id!r}"
        handoff = handoffs.current(ledger_store, entry)
        required = ledger_store.policy.require_path_check
        if required and not (self.seen or handoff):
            return GateRefused("no_path_check", f"{name} has to have its paths checked; hand it off first.")
        files = [*(handoff.changed_files if handoff and required else ()), *(self.seen.files if self.seen else ())]
        if violations := boundaries.judge(ledger_store, entry, agent_id, files):
            message = f"{name} goes outside the path limits of {agent_id!r} ({listing(violations)})"
            return GateRefused("path_violation", f"{message}; undo those changes, and hand it off again.")
        return None

    def _note_where(self, entry: Entry) -> None:
        """For whoever builds on the work."""
        ledger_store = self.ledger_store
        diff = self.seen and self.seen.diff
        handoff = handoffs.current(self.ledger_store, entry)
        made = (diff and diff.commit) or (None if ledger_store.elsewhere else ledger_store.site.head())
        entry.notes["commit"] = None if made == self.claim.facts["origin"]["base"] else made
        declared = set(handoff.changed_files if handoff else ())
        alone = self.checked and self.seen and not self.seen.shared
        if loose := [path for path in (diff.uncommitted if diff else ()) if alone or path in declared]:
            entry.notes["uncommitted"] = {
                "checkout": str(ledger_store.site.checkout),
                "files": loose[: handoffs.MAX_FILES],
            }


def inspect(ledger_store: LedgerStore, entry: Entry, claim: Claim, commit: str | None) -> Inspection:
    task = entry.task
    commands = quality.checks_of(ledger_store, entry.task)
    if not commit and ledger_store.elsewhere and (handoff := handoffs.current(ledger_store, entry)):
        commit = handoff.commit
    seen = boundaries.look(ledger_store, entry, claim, commit, anyway=bool(commands))
    if not commands:
        return Inspection(ledger_store, claim, seen)
    if not (seen and seen.diff and ledger_store.run_checks):
        message = f"Task {task.task_id!r} has checks, which need a commit in the git repository that it was claimed in"
        raise GateRefused("no_repository", f"{message}; complete it from there.")
    if ledger_store.elsewhere and not commit and not seen.diff.files:
        message = f"The server's checkout holds no work on task {task.task_id!r}, so its checks would say nothing of it"
        raise GateRefused("no_commit", f"{message}; push your work there, and name its `commit`.")
    # Tests that were found changed stay in doubt, or the next claim would take them as given.
    doubts = list(ledger_store.store.records.all(ledger_store.scope, "doubt"))
    ours = (
        each for each in doubts if task.task_id == each["task"] or claim.facts["checkout"] == (each["checkout"] or "")
    )
    reference = next((each["base"] for each in ours), seen.diff.base)
    with leases.kept(ledger_store, claim):
        return Inspection(
            ledger_store,
            claim,
            seen,
            ledger_store.run_checks(ledger_store, task, commands, reference, seen.commit),
            reference,
        )


def settle_doubts(ledger_store: LedgerStore, entry: Entry) -> None:
    """A task that is completed despite a doubt has had it judged, for every task that shared it."""
    records = ledger_store.store.records
    if own := records.get(ledger_store.scope, "doubt", entry.task.task_id):
        for each in list(records.all(ledger_store.scope, "doubt")):
            if each == own or (each["base"] == own["base"] and entry.notes.get("needs_review")):
                records.remove(ledger_store.scope, "doubt", each["task"])
