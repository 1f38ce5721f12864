"""The runs that a conversation starts. They are driven in its process, and steered like any other run."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import asdict
from functools import partial

from stretto.actor.settings import CELLS
from stretto.core.errors import Invalid, NotFound, StateConflict, StrettoError
from stretto.core.events import Json
from stretto.core.facts import Facts
from stretto.core.kinds import RunKind, traits_of
from stretto.core.limits import Limits
from stretto.core.outcomes import LIVE
from stretto.runtime import driver
from stretto.runtime.concurrency import shielded
from stretto.runtime.run import Run
from stretto.store.redaction import Masker
from stretto.store.store import NewRun, RunRow

MAX_AT_ONCE = 32
UNENDED = (*LIVE, "interrupted")
FlowOf = Callable[[RunRow], tuple[driver.Flow, Masker]]
Planning = Callable[[str], Awaitable[NewRun]]  # given the child's id


class Children:
    """Starts, finds and ends the runs beneath one conversation.

    `heard` are the messages that the parent has had, and so has already put into what it asks of a child.
    """

    def __init__(self, run: Run, scope: str, flow_of: FlowOf, max_depth: int, heard: Collection[int] = ()) -> None:
        self.run = run
        self._store = run.store
        self._scope = scope
        self._flow_of = flow_of
        self._max_depth = max_depth
        self._heard = heard
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._naming = asyncio.Lock()
        self._watch: asyncio.Task[None] | None = None

    def all(self) -> list[RunRow]:
        children = self._store.children(self.run.id)
        return [child for child in children if child.facts.get("started_by", "").startswith(f"{self._scope}/")]

    def get(self, id: str) -> RunRow:
        child = self._store.find(id)
        if not (child and child.parent_id == self.run.id and "started_by" in child.facts):
            raise NotFound(f"{id[:100]!r} is not a child of this run.")
        return child

    async def recover(self) -> None:
        """Drive those that are new, were under way when this run's last driver ended, or a person has resumed."""
        for child in self.all():
            if child.status in UNENDED:
                self._drive(child.id)
            self._watch = self._watch or asyncio.create_task(self._keep_recovering())

    async def close(self, for_good: bool) -> None:
        """Stop them, or only interrupt them if the conversation will go on another time."""
        if self._watch:
            self._watch.cancel()
        for child in self.all() if for_good else ():
            if child.status in UNENDED:
                await self.run.async_store.write(partial(self._store.set_control, child.id, "stop"))
                self._drive(child.id)
            elif child.status in ("halted", "failed") and not traits_of(child.kind).shares_spec:
                await self.run.async_store.write(partial(self._store.detach, child.id))  # for a person to take up
        for task in () if for_good else self._tasks.values():
            task.cancel()
        if self._tasks:
            await shielded(asyncio.wait(self._tasks.values()))

    async def start(self, kind: str, plan: Planning) -> Json:
        """Within an effect's step, which starts one child however often it runs."""
        step = self.run.current_step or ""
        async with self._naming:
            if not (id := next((each.id for each in self.all() if each.facts["started_by"] == step), None)):
                id = (new := await self.draft(kind, plan, step)).id
                await self.run.commit(partial(self.create, new), sync=False)
        await self.recover()
        return {"$handle": id}

    async def draft(self, kind: str, plan: Planning, started_by: str, drafted: Sequence[NewRun] = ()) -> NewRun:
        depth = self._store.get(self.run.id).facts.get("depth", 0) + 1
        if depth > self._max_depth and kind != "ask":
            raise StateConflict(f"Runs may nest {self._max_depth} deep (`actor.max_depth`); do this part yourself.")
        if sum(not task.done() for task in self._tasks.values()) + len(drafted) >= MAX_AT_ONCE:
            raise StateConflict(f"{MAX_AT_ONCE} children are at work already; wait for one first.")
        number = 1 + sum(each.kind == kind for each in self._store.children(self.run.id))
        while self._store.find(id := f"{self.run.id}.{kind}-{number}") or any(each.id == id for each in drafted):
            number += 1
        new = await plan(id)
        facts = new.facts | {"started_by": started_by, "depth": depth, "heard": sorted(self._heard)}
        return new._replace(id=id, parent_id=self.run.id, facts=facts)

    def create(self, new: NewRun) -> None:
        if not self._store.create(new):
            raise StateConflict(f"The id {new.id} is taken by another run.")

    def alike(self, kind: RunKind, goal: str, facts: Facts) -> Planning:
        """A run whose work follows from this one's spec. Budgets are inherited, so it has none of its own."""
        run = self.run
        own = Limits(CELLS, turn_timeout=run.limits.turn_timeout)
        if traits_of(self._store.get(run.id).kind).is_actors:
            own = run.limits

        async def plan(id: str) -> NewRun:
            limits = asdict(own) | {"budget_usd": None, "budget_tokens": None, "daily_usd": None}
            return NewRun(id, kind, run.masker.text(goal), {}, limits, facts)

        return plan

    async def stop(self, id: str) -> None:
        if self.get(id).status not in ("done", "stopped"):
            await self.run.async_store.write(partial(self._store.set_control, id, "stop"))
            self._drive(id)
            await asyncio.wait([self._tasks[id]])

    def ended(self, id: str) -> bool:
        if (task := self._tasks.get(id)) and task.done() and not task.cancelled() and (error := task.exception()):
            raise Invalid(f"Run {id} could not be driven: {error}")
        return self.get(id).status not in UNENDED

    def _drive(self, id: str) -> None:
        async def drive() -> None:
            run = self.run
            try:
                flow, masker = self._flow_of(self._store.get(id))
            except StrettoError as error:  # as when its configuration has gone
                flow = partial(_fail, error)
                masker = run.masker
            try:
                if lease := await run.async_store.write(partial(driver.begin, self._store, id)):
                    await driver.drive(run.async_store, lease, masker, flow, run)
            except Exception:
                if self._store.get(id).status != "failed":  # else it is on record, for whoever holds its handle
                    raise

        if id not in self._tasks or self._tasks[id].done():
            self._tasks[id] = asyncio.create_task(drive(), context=contextvars.Context())

    async def _keep_recovering(self) -> None:
        while True:
            await self.run.async_store.polled()
            await asyncio.sleep(0.2)
            for child in self.all():
                if child.status == "queued":
                    self._drive(child.id)


async def _fail(error: StrettoError, _: Run) -> None:
    raise error
