"""The primitives that start a child actor, and the verbs of a handle on any child."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Final

from stretto.actor.children import Children
from stretto.actor.transcript import Transcript
from stretto.actor.typed import check_schema
from stretto.core.errors import StateConflict
from stretto.core.events import Json
from stretto.core.facts import Facts
from stretto.core.kinds import traits_of
from stretto.core.primitives import primitive
from stretto.core.text import fence
from stretto.runtime import steering, task_steering
from stretto.runtime.view import describe, open_questions

MAX_CONTEXT = 60_000
SHOWN: Final = (
    "id",
    "kind",
    "status",
    "reason",
    "message",
    "answer",
    "result",
    "progress",
    "questions",
    "usage",
    "sources",
)
SHOWN_OF_WORK: Final = (
    "branch",
    "commit",
    "verified",
    "proof",
    "rounds",
    "checks",
    "branches",
    "incomplete",
    "label",
    "shortfall",
)


class ChildToolset:
    def __init__(self, children: Children, transcript: Transcript) -> None:
        self._children = children
        self._run = children.run
        self._store = children.run.store
        self._transcript = transcript

    @primitive("actor.act", "idempotent")
    async def act(self, request: str, returns: Json | None = None, context: bool = False) -> Json:
        """Start a child actor in this folder, and return its handle at once. It knows only the `request`, and with
        `context` this conversation. `returns` is a type, a pydantic model or a JSON Schema for its result."""
        goal = steering.message(request, "request")
        if context:
            outer = fence(self._transcript.recent(MAX_CONTEXT))
            goal += f"\n\nFor context, the conversation that this comes from:\n{outer}"
        facts: Facts = {} if returns is None else {"returns": check_schema(returns)}
        return await self._children.start("act", self._children.alike("act", goal, facts))

    @primitive("actor.attach")
    async def attach(self, id: str, returns: Json | None = None) -> Json:
        """The handle of a child that you started earlier, as after the worker lost its variables."""
        return {"$handle": self._children.get(id).id}

    @primitive("handle.status")
    async def status(self, id: str) -> Json:
        run = describe(self._store, self._children.get(id).id)
        shown: Json = {name: run[name] for name in SHOWN if name in run}
        if not traits_of(run["kind"]).is_actors:
            shown |= {name: run[name] for name in SHOWN_OF_WORK if name in run}
        return shown

    @primitive("handle.result")
    async def result(self, id: str) -> Json:
        await self._run.async_store.until(lambda: self._children.ended(id))
        return await self.status(id)

    @primitive("handle.wait")
    async def wait(self, id: str) -> Json:
        await self._run.async_store.until(lambda: self._children.ended(id) or open_questions(self._store, id))
        return await self.status(id)

    @primitive("handle.interject", "effect")
    async def interject(self, id: str, text: str, now: bool = False) -> None:
        await self._steer(steering.interject, id, text, now)

    @primitive("handle.answer", "effect")
    async def answer(self, id: str, text: str) -> None:
        await self._steer(steering.answer_as_model, id, text)

    @primitive("handle.ask", "idempotent")
    async def ask(self, id: str, question: str) -> str:
        plan = self._children.alike(
            "ask", steering.message(question, "question"), {"subject": self._children.get(id).id}
        )
        if (asked := await self.result((await self._children.start("ask", plan))["$handle"]))["status"] != "done":
            raise StateConflict(f"The question went unanswered: {asked['message']}")
        return str(asked["answer"])

    @primitive("handle.pause")
    async def pause(self, id: str) -> None:
        await self._steer(steering.pause, id)

    @primitive("handle.resume")
    async def resume(self, id: str) -> None:
        await self._steer(steering.lift_pause, id)
        if (child := self._children.get(id)).status in ("halted", "failed"):
            await self._run.commit(partial(task_steering.reopen, self._store, child, {}))
            await self._children.recover()

    @primitive("handle.stop")
    async def stop(self, id: str) -> None:
        await self._children.stop(id)

    async def _steer(self, verb: Callable[..., Any], id: str, *arguments: object) -> None:
        await asyncio.to_thread(verb, self._store, self._children.get(id).id, *self._run.masker.value(arguments))
