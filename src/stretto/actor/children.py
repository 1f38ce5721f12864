"""The runs that a conversation's code starts. They are driven in its process, and steered like any other run."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from stretto.actor.messages import Messages
from stretto.actor.primitives import primitive
from stretto.actor.settings import CELLS
from stretto.actor.transcript import Transcript
from stretto.actor.typed import check_schema
from stretto.core.errors import Invalid, NotFound, StateConflict
from stretto.core.events import Json
from stretto.core.outcomes import LIVE
from stretto.core.text import fence
from stretto.runtime import driver, steering, task_steering
from stretto.runtime.run import Run
from stretto.runtime.tasks import uninterrupted
from stretto.runtime.view import describe, open_questions
from stretto.store.redaction import Masker
from stretto.store.store import NewRun, RunRow

MAX_AT_ONCE = 32
MAX_CONTEXT = 60_000
SHOWN = ("id", "kind", "status", "reason", "message", "answer", "result", "progress", "questions", "usage")
SHOWN_OF_WORK = ("branch", "commit", "verified", "rounds", "checks", "branches")
FlowOf = Callable[[RunRow], tuple[driver.Flow, Masker]]


class Children:
    def __init__(
        self, run: Run, scope: str, flow_of: FlowOf, messages: Messages, transcript: Transcript, max_depth: int
    ) -> None:
        self._run, self._store, self._scope, self._flow_of = run, run.store, scope, flow_of
        self._messages, self._transcript, self._max_depth = messages, transcript, max_depth
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._naming = asyncio.Lock()
        self._watch: asyncio.Task[None] | None = None

    async def recover(self) -> None:
        """Drive those that were under way when this run's last driver ended, and those that a person has resumed."""
        for child in self._own():
            if child.status in (*LIVE, "interrupted"):
                self._drive(child.id)
            self._watch = self._watch or asyncio.create_task(self._keep_recovering())

    async def close(self, for_good: bool) -> None:
        """Stop them, or only interrupt them if the conversation will go on another time."""
        if self._watch:
            self._watch.cancel()
        for child in self._own() if for_good else ():
            if child.status in (*LIVE, "interrupted"):
                await self._run.link.write(partial(self._store.set_control, child.id, "stop"))
                self._drive(child.id)
        for task in () if for_good else self._tasks.values():
            task.cancel()
        if self._tasks:
            await uninterrupted(asyncio.wait(self._tasks.values()))

    async def start(self, kind: str, plan: Callable[[str], Awaitable[NewRun]]) -> Json:
        """Within an effect's step, which starts one child however often it runs. `plan` is given its id."""
        run, step = self._run, self._run.current_step
        depth = self._store.get(run.id).facts.get("depth", 0) + 1
        if depth > self._max_depth and kind != "ask":
            raise StateConflict(f"Runs may nest {self._max_depth} deep (`actor.max_depth`); do this part yourself.")
        async with self._naming:
            children = self._store.children(run.id)
            if not (id := next((each.id for each in children if each.facts.get("started_by") == step), None)):
                if sum(not task.done() for task in self._tasks.values()) >= MAX_AT_ONCE:
                    raise StateConflict(f"{MAX_AT_ONCE} children are at work already; wait for one first.")
                new = await plan(id := f"{run.id}.{kind}-{1 + sum(each.kind == kind for each in children)}")
                facts = new.facts | {"started_by": step, "depth": depth, "heard": sorted(self._messages.heard)}
                new = new._replace(id=id, parent_id=run.id, facts=facts)
                if not await run.commit(partial(self._store.create, new), sync=False):
                    raise StateConflict(f"The id {id} is taken by another run.")
        await self.recover()
        return {"$handle": id}

    @primitive("actor.act", "idempotent")
    async def act(self, request: str, returns: Json | None = None, context: bool = False) -> Json:
        """Start a child actor in this folder, and return its handle at once. It knows only the `request`, and with
        `context` this conversation. `returns` is a type, a pydantic model or a JSON Schema for its result."""
        goal = steering.message(request, "request")
        if context:
            outer = fence(self._transcript.recent(MAX_CONTEXT))
            goal += f"\n\nFor context, the conversation that this comes from:\n{outer}"
        facts = {} if returns is None else {"returns": check_schema(returns)}
        return await self.start("act", partial(self._like_this, "act", goal, facts))

    @primitive("actor.attach")
    async def attach(self, id: str, returns: Json | None = None) -> Json:
        """The handle of a child that you started earlier, as after the worker lost its variables."""
        return {"$handle": self._child(id).id}

    @primitive("handle.status")
    async def status(self, id: str) -> Json:
        run = describe(self._store, self._child(id).id)
        return {name: run[name] for name in (*SHOWN, *SHOWN_OF_WORK * (run["kind"] != "act")) if name in run}

    @primitive("handle.result")
    async def result(self, id: str) -> Json:
        await self._run.link.until(lambda: self._ended(id))
        return await self.status(id)

    @primitive("handle.wait")
    async def wait(self, id: str) -> Json:
        await self._run.link.until(lambda: self._ended(id) or open_questions(self._store, id))
        return await self.status(id)

    @primitive("handle.interject", "effect")
    async def interject(self, id: str, text: str, now: bool = False) -> None:
        await self._steer(steering.interject, id, text, now)

    @primitive("handle.answer", "effect")
    async def answer(self, id: str, text: str) -> None:
        await self._steer(steering.answer, id, text)

    @primitive("handle.ask", "idempotent")
    async def ask(self, id: str, question: str) -> str:
        plan = partial(self._like_this, "ask", steering.message(question, "question"), {"subject": self._child(id).id})
        if (asked := await self.result((await self.start("ask", plan))["$handle"]))["status"] != "done":
            raise StateConflict(f"The question went unanswered: {asked['message']}")
        return str(asked["answer"])

    @primitive("handle.pause")
    async def pause(self, id: str) -> None:
        await self._steer(steering.pause, id)

    @primitive("handle.resume")
    async def resume(self, id: str) -> None:
        await self._steer(steering.lift_pause, id)
        if (child := self._child(id)).status in ("halted", "failed"):
            await self._run.commit(partial(task_steering.reopen, self._store, child, {}))
            await self.recover()

    @primitive("handle.stop")
    async def stop(self, id: str) -> None:
        if self._child(id).status not in ("done", "stopped"):
            await self._run.link.write(partial(self._store.set_control, id, "stop"))
            self._drive(id)
            await asyncio.wait([self._tasks[id]])

    async def _like_this(self, kind: str, goal: str, facts: Json, id: str) -> NewRun:
        """A run whose work follows from this one's spec. Budgets are inherited, so it has none of its own."""
        run = self._run
        cells = run.limits.max_iterations if self._store.get(run.id).kind == "act" else CELLS
        limits = asdict(run.limits) | {"max_iterations": cells, "budget_usd": None, "budget_tokens": None}
        return NewRun(id, kind, run.masker.text(goal), {}, limits, facts)

    def _own(self) -> list[RunRow]:
        children = self._store.children(self._run.id)
        return [child for child in children if child.facts.get("started_by", "").startswith(f"{self._scope}/")]

    def _child(self, id: str) -> RunRow:
        child = self._store.find(id)
        if not (child and child.parent_id == self._run.id and "started_by" in child.facts):
            raise NotFound(f"{id[:100]!r} is not a child of this run.")
        return child

    def _ended(self, id: str) -> bool:
        if (task := self._tasks.get(id)) and task.done() and not task.cancelled() and (error := task.exception()):
            raise Invalid(f"Run {id} could not be driven: {error}")
        return self._child(id).status not in (*LIVE, "interrupted")

    async def _steer(self, verb: Callable[..., Any], id: str, *arguments: object) -> None:
        await asyncio.to_thread(verb, self._store, self._child(id).id, *arguments)

    def _drive(self, id: str) -> None:
        async def drive() -> None:
            run = self._run
            try:
                flow, masker = self._flow_of(self._store.get(id))
                if lease := await run.link.write(partial(driver.begin, self._store, id)):
                    await driver.drive(run.link, lease, masker, flow, run)
            except Exception:
                if self._store.get(id).status != "failed":  # else it is on record, for whoever holds its handle
                    raise

        if id not in self._tasks or self._tasks[id].done():
            self._tasks[id] = asyncio.create_task(drive(), context=contextvars.Context())

    async def _keep_recovering(self) -> None:
        while True:
            await self._run.link.polled()
            await asyncio.sleep(0.1)
            for child in self._own():
                if child.status == "queued":
                    self._drive(child.id)
