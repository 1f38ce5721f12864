"""The ledger's side of a run that works off a plan: what it takes, and what it writes back."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from stretto.core.facts import CheckFact, Facts
from stretto.core.ids import slug
from stretto.core.text import clip, listing
from stretto.ledger import agents, completion, handoffs, leases, overlaps, packets, quality, transitions
from stretto.ledger.boundaries import Seen
from stretto.ledger.ledger_store import Entry, LedgerStore
from stretto.ledger.objects import Handoff, Verification
from stretto.runtime.proof_summary import proof_sentence
from stretto.runtime.task_steering import withdraw
from stretto.store.database import Page
from stretto.store.store import RunRow
from stretto.store.tasks import MET, Filter, NewTask, Task

MAX_SUMMARY = 4000
DEAD = ("failed", "rejected", "superseded")


class Outlook(NamedTuple):
    state: Literal["ready", "waiting", "blocked", "review", "finished"]
    message: str = ""


@dataclass
class PlanSource:
    """Offers a board the plan's ready tasks. Each stage is one attempt, and holds the claim while it is driven."""

    ledger_store: LedgerStore
    run_id: str
    plan_id: str
    agent_id: str
    capability: str | None

    def next(self) -> NewTask | None:
        ledger_store = self.ledger_store
        ready = Filter((), True, self.capability, self.agent_id, plan=self.plan_id, urgent_first=True)
        for entry in list(ledger_store.entries(ready, Page(1))):
            task = entry.task
            name = slug(entry.task.task_id)
            number = 1
            while ledger_store.store.tasks.find(self.run_id, name):
                name = f"{slug(task.task_id)}_{(number := number + 1)}"
            dependencies = [each for each in map(ledger_store.find, task.depends_on) if each]
            data = {
                "goal": packets.goal_of(ledger_store, entry, self.agent_id),
                "facts": Facts(task=task.task_id),
                "task": task.task_id,
                "epoch": entry.row.attempts,
                "criteria": task.criteria,
                "checks": task.checks,
                "files": task.files,
                "handoffs": {each.task.task_id: self._account(each) for each in dependencies},
                "commits": {
                    each.task.task_id: each.notes["commit"] for each in dependencies if each.notes.get("commit")
                },
                "uncommitted": {
                    each.task.task_id: each.notes["uncommitted"] for each in dependencies if "uncommitted" in each.notes
                },
            }
            return NewTask(name, data)
        return None

    def begin(self, task: Task, run_id: str) -> None:
        with leases.writing(self.ledger_store):
            entry = self.ledger_store.entry(task.data["task"])
            if entry.row.attempts == task.data["epoch"] and entry.row.status in ("proposed", "lapsed"):
                self._retire_earlier(task)
                transitions.assign(self.ledger_store, entry, self.agent_id, run_id, stage=self._key(task))
                self.ledger_store.move(entry, "running", "start_task", self.agent_id)
            elif not self._hold(entry, task, run_id):
                withdraw(self.ledger_store.store, task)

    def settle(self, task: Task, child: RunRow) -> None:
        ledger_store = self.ledger_store
        facts = child.facts
        with leases.writing(ledger_store):
            entry = ledger_store.entry(task.data["task"])
            if facts.get("merged"):
                if self._hold(entry, task, child.id):
                    self._hand_in(entry, child)
            elif (claim := ledger_store.claim_on(entry)) and claim.expires_at is not None and self._ours(entry, task):
                if child.status in ("halted", "failed") or child.control == "stop":
                    message = f"{facts['message']} {facts.get('next_step') or ''}"
                    code = (facts["reason"] or "stopped").upper()
                    quality.record_checks(ledger_store, entry.task, {"id": child.id, **facts})
                    transitions.end_in_failure(ledger_store, entry, self.agent_id, code, message.strip())
                    self._score(entry, child, code)
                else:
                    leases.lapse(ledger_store, entry, claim)

    def outlook(self) -> Outlook:
        """For when the board has run dry."""
        leases.expire(self.ledger_store)
        if self.next():
            return Outlook("ready")
        unmet = {
            each.task.task_id: each
            for each in self.ledger_store.entries(Filter(plan=self.plan_id))
            if each.row.status not in MET
        }
        only = Filter(["proposed"], False, self.capability, self.agent_id, plan=self.plan_id)
        ours = [each.task.task_id for each in self.ledger_store.entries(only)]
        dead: dict[str, str] = {id: each.task.status for id, each in unmet.items() if each.row.status in DEAD}
        hopeless, awaited = self._upstream(ours, dead)
        if any(id not in hopeless for id in ours):
            return Outlook("waiting", f"Waiting for {listing(awaited)}.")
        if dead:
            stuck = f" Not started: {listing(ours)}." if ours else ""
            return Outlook(
                "blocked", f"The plan is held up by {listing([f'{id} ({why})' for id, why in dead.items()])}.{stuck}"
            )
        if unaccepted := [
            id for id, each in unmet.items() if each.task.status == "review_ready" and self._staged(each)
        ]:
            return Outlook("review", f"The work on {listing(unaccepted)} is merged, but nobody has accepted it yet.")
        left = [_standing(each) for each in unmet.values()]
        return Outlook("finished", f"Left to others: {listing(left)}." if left else "")

    def earlier(self) -> dict[str, tuple[str, list[str]]]:
        """The commit and the checks of each task that another run has done."""
        done = self.ledger_store.entries(Filter(["completed", "review_ready"], plan=self.plan_id))
        return {
            each.task.task_id: (each.notes["commit"], each.task.checks) for each in list(done) if self._staged(each)
        }

    def _staged(self, entry: Entry) -> bool:
        return bool((claim := self.ledger_store.claim_on(entry)) and claim.facts.get("stage"))

    def _upstream(self, ours: list[str], dead: dict[str, str]) -> tuple[set[str], list[str]]:
        """What can never start, and the tasks of others that the rest wait for. Adds to `dead`."""
        waiters: dict[str, list[str]] = {id: [] for id in ours}
        pending = list(ours)
        awaited = []
        own = set(ours)
        while pending:
            entry = self.ledger_store.find(id := pending.pop())
            if not entry or entry.row.status in DEAD:
                dead[id] = entry.task.status if entry else "never submitted"
            elif entry.row.status not in MET:
                if id not in own:
                    awaited.append(_standing(entry))
                for dependency in entry.task.depends_on if entry.row.status == "proposed" else ():
                    if dependency not in waiters:
                        pending.append(dependency)
                    waiters.setdefault(dependency, []).append(id)
        hopeless = set(dead)
        pending = list(dead)
        while pending:
            fresh = set(waiters.get(pending.pop(), ())) - hopeless
            hopeless |= fresh
            pending += fresh
        return hopeless, awaited

    def _key(self, task: Task) -> str:
        return f"{self.run_id} {task.id}"

    def _ours(self, entry: Entry, task: Task) -> bool:
        claim = self.ledger_store.claim_on(entry)
        return bool(claim and claim.facts.get("stage") == self._key(task) and claim.status != "stopped")

    def _hold(self, entry: Entry, task: Task, run_id: str) -> bool:
        """Take the claim back after a crash or a halt, unless the task has gone on without this stage."""
        if not self._ours(entry, task) or entry.task.status not in ("running", "failed"):
            return False
        if entry.task.status == "failed":
            leases.take(self.ledger_store, entry, self.agent_id, run_id, stage=self._key(task))
            overlaps.touch(self.ledger_store, entry, self.agent_id, entry.task.files)
            entry.task.error_code = None
            self.ledger_store.move(entry, "running", "resume_task", self.agent_id)
        return True

    def _retire_earlier(self, task: Task) -> None:
        """A stage that failed is no trouble once its task has been proposed again."""
        for other in self.ledger_store.store.tasks.all(self.run_id) if task.data["epoch"] else ():
            if other.data["task"] == task.data["task"] and other.status == "failed":
                withdraw(self.ledger_store.store, other)

    def _hand_in(self, entry: Entry, child: RunRow) -> None:
        ledger_store = self.ledger_store
        task = entry.task
        facts = child.facts
        reviewer = facts.get("reviewed_by") or ""
        quality.record_checks(ledger_store, task, {"id": child.id, **facts}, (*quality.OF_A_CHECK, "review_notes"))
        handoff = Handoff(
            task_id=task.task_id,
            agent_id=self.agent_id,
            verification=[_verification(check) for check in facts.get("checks", ()) if not check.get("ran_nothing")],
            docs_touched=[path for path in facts["changed"] if path.endswith((".md", ".rst"))][: handoffs.MAX_FILES],
            risks=[] if facts.get("verified") else ["No check verified it, so only a review speaks for the work."],
            summary=clip(f"{proof_sentence(facts)}\n{facts.get('answer') or ''}".strip(), MAX_SUMMARY),
            boundary_review="pass",  # or it would not have been merged
            observed=["verification"],
        )
        handoffs.save(ledger_store, entry, handoff, Seen(facts["changed"], commit=facts["merged"]))
        self._score(entry, child, None)
        entry.notes["commit"] = facts["merged"]
        unmet = quality.weigh(ledger_store, entry, facts["check_commands"] if facts.get("verified") else ()).reason
        entry.notes["needs_review"] = unmet and f"It is merged, but the quality gate refuses it ({unmet})."
        if not (unmet or ledger_store.policy.require_review):
            completion.arrive(ledger_store, entry, "completed", self.agent_id)
            return
        completion.arrive(ledger_store, entry, "review_ready", self.agent_id)
        own = ledger_store.store.get(self.run_id).facts.get("self_reviewed")
        if reviewer and not (unmet or own) and completion.may_review(ledger_store, reviewer):
            completion.arrive(ledger_store, entry, "completed", reviewer, "accept_review")

    def _score(self, entry: Entry, child: RunRow, code: str | None) -> None:
        task = entry.task
        status: Literal["succeeded", "failed"] = "failed" if code else "succeeded"
        agents.observe(
            self.ledger_store, self.agent_id, task.capability, task.parts[0].type, status, child.elapsed, code
        )

    def _account(self, dependency: Entry) -> str:
        if dependency.task.status == "cancelled":
            return "It was cancelled, so its work is not here."
        if not (handoff := self.ledger_store.get(Handoff, dependency.task.task_id)):
            return "It is done, and left no account."
        lists = {"Changed": handoff.changed_files, "Risks": handoff.risks}
        lines = [f"{name}: {listing(items, 40, '; ')}" for name, items in lists.items() if items]
        return "\n".join([*lines, handoff.summary]).strip() or "It is done."


def _standing(entry: Entry) -> str:
    task = entry.task
    holder = f", {task.target_agent_id}" if task.target_agent_id else ""
    return f"{task.task_id} ({task.status}{holder})"


def _verification(check: CheckFact) -> Verification:
    command = "a hidden check" if check["hidden"] else check["command"]
    description = "" if check["hidden"] else check["summary"]
    if check["with_base_tests"] and not check["hidden"]:
        description += ", with the base's tests"
    return Verification(command=command, result="pass" if check["passed"] else "fail", description=description)
