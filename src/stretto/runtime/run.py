"""A run as its flow sees it: durable steps over the journal.

A flow is replayed from its first line each time that it is driven. What the journal already holds is
returned without being done again, so a flow must take everything that can vary through this class.
"""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from stretto.core.errors import StrettoError
from stretto.core.events import Event, Json
from stretto.core.outcomes import Halt, Limits
from stretto.runtime.link import Link
from stretto.store.logs import Log
from stretto.store.redaction import Masker
from stretto.store.store import Lease

T = TypeVar("T")

codec: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_current_step: ContextVar[str | None] = ContextVar("step", default=None)


@dataclass(frozen=True)
class Attempt:
    """A step can run twice. `earlier` is what its unfinished attempts journaled, for its recovery rule."""

    earlier: list[Event]

    def count(self, kind: str) -> int:
        return sum(event.kind == kind for event in self.earlier)

    def last(self, kind: str) -> Json | None:
        return next((event.data for event in reversed(self.earlier) if event.kind == kind), None)


class Run:
    def __init__(self, link: Link, lease: Lease, masker: Masker) -> None:
        row = link.store.get(lease.run_id)
        self.link, self.store, self.lease, self.masker = link, link.store, lease, masker
        self.id, self.goal, self.limits = row.id, row.goal, Limits(**row.limits)
        self._origin = time.monotonic() - row.elapsed
        self._occurrences: Counter[str] = Counter()
        self._finished: dict[str, Json] = {}
        self.unfinished: dict[str, list[Event]] = {}
        for event in self.store.events(self.id):
            if event.step and "result" in event.data:
                self._finished[event.step] = event.data
                self.unfinished.pop(event.step, None)
            elif event.step:
                self.unfinished.setdefault(event.step, []).append(event)

    @property
    def elapsed(self) -> float:
        """Seconds spent driving this run, over all of its processes."""
        return time.monotonic() - self._origin

    async def step(self, name: str, returns: type[T], action: Callable[[Attempt], Awaitable[T]], *args: object) -> T:
        """Journal the intent, act, and journal the outcome. `args` say what the step is about."""
        key = self._next(name)
        digest = hashlib.sha256(json.dumps(args).encode()).hexdigest()[:16]
        if finished := self._finished.get(key):
            if finished["args"] != digest:
                raise StrettoError(
                    f"Run {self.id} cannot be resumed, because its step {key} no longer matches the journal; "
                    "resume it with the version of Stretto that began it, or start a new run from its branch."
                )
            return codec(returns).validate_python(finished["result"])  # type: ignore[no-any-return]
        await self.link.until(lambda: self.store.control(self.id) is None)
        await self._write("step_started", key, {"args": digest})
        token = _current_step.set(key)
        try:
            result = await action(Attempt(self.unfinished.get(key, [])))
        finally:
            _current_step.reset(token)
        await self._write("step_finished", key, {"args": digest, "result": codec(returns).dump_python(result)})
        return result

    async def read(self, name: str, source: Callable[[], T]) -> T:
        """Take a JSON value that can vary, such as a limit, in the same transaction that journals it."""
        key = self._next(name)
        if key in self._finished:
            return self._finished[key]["result"]  # type: ignore[no-any-return]

        def read() -> T:
            value = source()
            self.append("read", key, {"result": value})
            return value

        return await self.link.write(read)

    async def receive(self, kind: str) -> list[str]:
        """Take the inbox's queued messages of one kind."""
        return await self.read(f"inbox.{kind}", lambda: self.store.deliver(self.id, kind))

    async def say(self, kind: str, text: str, **facts: object) -> None:
        """Between steps: journal a line for a person and update the run object, once however often replayed."""
        key = self._next(f"say.{kind}")
        if key not in self._finished:
            await self._write(kind, key, {"text": text, "facts": facts, "result": None})

    async def emit(self, kind: str, **data: object) -> None:
        """Within a step: journal what is happening now."""
        await self.emit_all([(kind, data)])

    async def emit_all(self, events: list[tuple[str, Json]]) -> None:
        step = _current_step.get()

        def append() -> None:
            for kind, data in events:
                self.append(kind, step, data)

        await self.link.write(append)

    def halt(self, halt: Halt) -> None:
        """End the run here. When a person resumes it, this returns and the flow goes on."""
        halt.step = self._next("halt")
        if halt.step not in self._finished:
            raise halt

    def log(self, name: str) -> Log:
        """A new file among the run's logs, numbered so that they list in order."""
        folder = self.store.home.logs(self.id)
        folder.mkdir(parents=True, exist_ok=True)
        return Log(folder / f"{self.store.last_seq(self.id):05}-{name}", self.masker)

    def append(self, kind: str, step: str | None, data: Json) -> None:
        """Journal an event from within a transaction."""
        self.store.append(self.lease, kind, step, data, self.elapsed)

    async def _write(self, kind: str, step: str | None, data: Json) -> None:
        await self.link.write(lambda: self.append(kind, step, data))

    def _next(self, name: str) -> str:
        self._occurrences[name] += 1
        return f"{name}#{self._occurrences[name]}"
