"""The scheduler: it works off a run's tasks, each in an attached child run, as their dependencies allow.

All that it knows is in the store, so after a crash it takes up what was running, and any process can add, cancel
or reopen a task meanwhile.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Protocol

from stretto.core.errors import LeaseLost, explain
from stretto.core.kinds import RunKind
from stretto.core.outcomes import Approval, Halt, Reason
from stretto.core.text import listing, numbered, one_line, sentence
from stretto.runtime import driver, remote_runs
from stretto.runtime.concurrency import shielded
from stretto.runtime.run import Attempt, Run
from stretto.runtime.task_steering import withdraw
from stretto.store.store import Lease, NewRun, RunRow
from stretto.store.tasks import NewTask, Task, TaskStatus

ENDED = ("done", "halted", "stopped", "failed")


@dataclass(frozen=True)
class TaskFailure:
    """Why not every task was completed."""

    reason: Reason
    message: str
    next_step: str
    approval: Approval | None = None
    child: str | None = None  # the run that these come from

    @property
    def halt(self) -> Halt:
        return Halt(self.reason, self.message, self.next_step, approval=self.approval, child=self.child)


class TaskSource(Protocol):
    """Where a scheduler gets tasks that are not its run's own.

    Others may take them too, so it takes each only when it has room for it.
    """

    def next(self) -> NewTask | None:
        """Only reads."""

    def begin(self, task: Task, run_id: str) -> None:
        """Each time that the task's child is taken up. It may withdraw the task."""

    def settle(self, task: Task, child: RunRow) -> None:
        """When the child is no longer driven, perhaps more than once."""


@dataclass
class TaskScheduler:
    """A task's data gives its child's `goal`, and may give its `kind`, `facts` and `limits`, and `may_fail`."""

    run: Run
    kind: RunKind  # of the tasks' runs, and the word for a task in messages
    flow: Callable[[Task, Run], Awaitable[None]]
    width: int = 4
    widths: Mapping[str, int] = field(default_factory=dict)  # for the tasks that are meant for one agent
    keep_going: bool = True  # whether new tasks start after one has failed
    first_wins: bool = False
    source: TaskSource | None = None
    together: bool = False  # whether the children stay with this run, even on a cluster

    def __post_init__(self) -> None:
        self._store = self.run.store
        self._tasks = self.run.store.tasks
        self._held: dict[str, tuple[Task, Lease | None]] = {}  # by the child's id. A placed one has no lease here
        self._place = None if self.together else self.run.place
        self._relayed: dict[str, int] = {}
        self._closed = False

    async def work(self, new: Sequence[NewTask] = ()) -> TaskFailure | None:
        """A step: add the tasks that are not there yet, and go on until no more can be done."""

        async def drain(_: Attempt) -> TaskFailure | None:
            await self._drain(new)
            return self._trouble()

        trouble: TaskFailure | None = await self.run.step("tasks", TaskFailure | None, drain)  # type: ignore[arg-type]
        if self.run.past:
            self._forget_what_is_outdated()
        return trouble

    def _forget_what_is_outdated(self) -> None:
        """What an earlier version made of the tasks holds only if no child, and no person, has changed them since."""
        past = self.run.past
        changed = max((child.updated_at for child in self._store.children(self.run.id)), default=0)
        halted = past.halts[-1].event.at if past.halts else 0
        past.forget_halts(lambda halt: halt.event.at < changed)
        past.forget_turns(lambda turn: turn.began.at < max(changed, halted))

    async def _drain(self, new: Sequence[NewTask]) -> None:
        run = self.run
        driving: dict[asyncio.Task[None], str] = {}
        try:
            await self._commit(partial(self._take_up, new))
            for event in self._store.events(run.id) if self._place else ():
                self._relayed |= event.data.get("relayed", {})
            while self._held:
                for id in [id for id in self._held if id not in driving.values()]:
                    driving[asyncio.create_task(self._drive(id, *self._held[id]))] = id
                poll = asyncio.create_task(run.async_store.polled())
                try:
                    await asyncio.wait([*driving, poll], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    poll.cancel()
                ended = [child.result() or driving.pop(child) for child in list(driving) if child.done()]
                if self._store.control(run.id) == "stop":  # the children may have noticed before this run has
                    await run.unpaused()
                if ended or self._next() or self._offered():
                    await self._commit(partial(self._advance, ended), sync=False)
        finally:
            for child in driving:
                child.cancel()
            await shielded(self._see_out(driving, sys.exception()))
            if self._held and not (self._place and run.leaving):  # else they go on, for its next driver to follow
                await shielded(self._give_up())

    async def _see_out(self, driving: Mapping[asyncio.Task[None], str], cause: BaseException | None) -> None:
        """Wait for cancelled children. `cause` is already being raised, so any other error goes into the journal."""
        endings = await asyncio.gather(*driving, return_exceptions=True)
        for id, error in zip(driving.values(), endings, strict=True):
            if isinstance(error, Exception) and error is not cause:
                text = self.run.masker.text(f"Run {id} did not end cleanly. {explain(error)}")
                self.run.journal("note", None, {"text": text})

    async def _give_up(self) -> None:
        if self._place:
            await self.run.flush()  # a driver that has lost its lease recalls nothing
            await remote_runs.recall(self.run.async_store, *self._held)
        await self._commit(self._let_go)

    async def _commit(self, change: Callable[[], None], sync: bool = True) -> None:
        """A transaction is run again if the connection was lost."""
        held = dict(self._held)
        closed = self._closed

        def afresh() -> None:
            self._held = dict(held)
            self._closed = closed
            change()

        await self.run.commit(afresh, sync=sync)

    async def _drive(self, id: str, task: Task, lease: Lease | None) -> None:
        if not lease:
            assert self._place
            await self._place(id)
            return await remote_runs.follow(self.run, id, self._relayed)
        try:
            await driver.drive(self.run.async_store, lease, self.run.masker, partial(self.flow, task), self.run)
        except Exception:
            if self._store.get(lease.run_id).status != "failed":  # else it is on record, and costs no other task
                raise

    # The rest runs within transactions, apart from `_next`, `_offered` and `_trouble`, which only read.

    def _take_up(self, new: Sequence[NewTask]) -> None:
        for fresh in new:
            self._tasks.add(self.run.id, fresh)
        ended = []
        self._closed = False
        for task in self._tasks.all(self.run.id):
            self._closed |= task.status == "failed" and not self.keep_going
            if task.run_id and task.status in ("running", "cancelled"):
                if self._store.get(task.run_id).status not in ENDED:
                    self._begin(task, task.run_id)
                elif task.status == "running" and self._place:  # its last lines have yet to be relayed
                    self._held[task.run_id] = task, None
                elif task.status == "running":
                    ended.append(task.run_id)
        self._advance(ended)

    def _advance(self, ended: list[str]) -> None:
        for id in ended:
            self._held.pop(id, None)
            if task := self._tasks.attempted_by(id):
                self._settle(task, self._store.get(id))
        while task := self._next() or self._take_offer():
            last = self._store.get(task.run_id) if task.run_id else None
            id = last.id if last and last.status not in ("done", "stopped") else self._create(task)
            self._begin(self._tasks.start(task, id), id)

    def _next(self) -> Task | None:
        if len(self._held) >= self.width:
            return None
        busy = Counter(task.target for task, _ in self._held.values())
        full = [target for target, width in self.widths.items() if busy[target] >= width]
        task = self._tasks.next_ready(self.run.id, full, begun_only=self._closed)
        return None if task and task.run_id in self._held else task  # its last attempt is still being stopped

    def _offered(self) -> NewTask | None:
        return self.source.next() if self.source and len(self._held) < self.width and not self._closed else None

    def _take_offer(self) -> Task | None:
        return self._next() if (new := self._offered()) and self._tasks.add(self.run.id, new) else None

    def _create(self, task: Task) -> str:
        run = self.run
        data = task.data
        limits = asdict(replace(run.limits, budget_usd=None, budget_tokens=None, daily_usd=None)) | data.get(
            "limits", {}
        )
        child = NewRun("", data.get("kind", self.kind), data["goal"], {}, limits, data.get("facts", {}), run.id)
        number = task.attempts + 1
        while not self._store.create(child := child._replace(id=numbered(f"{run.id}.{task.id}", number, "-"))):
            number += 1
        return child.id

    def _begin(self, task: Task, id: str) -> None:
        lease = None
        if self._place:
            remote_runs.offer(self._store, id)
        elif not (lease := driver.begin(self._store, id)):
            raise LeaseLost(f"Another process is at work on run {id}; try again when it has ended.")
        self._held[id] = task, lease
        if self.source and task.status == "running":
            self.source.begin(task, id)

    def _settle(self, task: Task, child: RunRow) -> None:
        if self.source:
            self.source.settle(task, child)
        status: TaskStatus = "failed"
        if child.facts.get("merged") and child.status == "stopped":  # too late: its work is in
            status = "completed"
        elif task.status != "running":  # a person has had their say meanwhile
            return
        elif child.status in ("done", "stopped"):
            status = "completed" if child.status == "done" else "cancelled"
        elif child.status not in ENDED:
            status = "proposed"
        elif task.data.get("may_fail") and child.facts.get("reason") != "budget":
            status = "waived"
        self._tasks.set_status(task, status)
        if status == "failed":
            self._closed |= not self.keep_going or child.facts.get("reason") == "budget"
        if status in ("failed", "waived", "cancelled"):
            text = f"[{task.id}] {child.status.capitalize()}: {sentence(child.facts['message'] or '')}"
            if status == "waived":
                text += " The run goes on without it."
            self.run.append("note", None, {"text": text, "child": child.id})
        for other in self._tasks.all(task.scope) if self.first_wins and status == "completed" else ():
            if other.status != "completed":
                withdraw(self._store, other)

    def _let_go(self) -> None:
        """Of children that were claimed, but cancelled before they could begin."""
        for id, (task, lease) in self._held.items():
            if lease:
                with suppress(LeaseLost):
                    self._store.release(lease)
            if self.source:
                self.source.settle(task, self._store.get(id))
        self._held.clear()

    def _trouble(self) -> TaskFailure | None:
        tasks = self._tasks.all(self.run.id)
        failed = [(task.id, self._store.get(task.run_id or "")) for task in tasks if task.status == "failed"]
        waiting = [task.id for task in tasks if task.status == "proposed"]
        if not failed:
            return None
        failed.sort(key=lambda entry: entry[1].facts["reason"] not in ("budget", "refuted"))
        name, child = failed[0]
        others = [f"{id} ({row.facts['reason']})" for id, row in failed[1:]]
        cause = sentence(one_line(child.facts["message"] or "", 1000))
        message = f"{self.kind.capitalize()} {name} {child.status}: {cause}"
        message += f" So did {listing(others)}." if others else ""
        message += f" Not started: {listing(waiting)}." if waiting else ""
        return TaskFailure(
            child.facts["reason"] or "error",
            message,
            child.facts["next_step"] or "",
            child.facts.get("awaiting_approval"),
            child.id,
        )
