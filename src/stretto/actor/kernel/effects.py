"""`@effect`: a function whose calls are journaled, and answered from the journal when a program runs again."""

import asyncio
import copy
import functools
import hashlib
import inspect
import io
import json
import pickle
import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from stretto.actor.kernel.faults import if_possible
from stretto.actor.kernel.hazards import Hazards, surroundings
from stretto.actor.kernel.pipe import Json, Pipe, jsonable
from stretto.actor.kernel.probes import Gate, in_effect

MAX_RESULT = 1_000_000  # characters of JSON that are journaled
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 20_000  # the driver cuts it shorter, once it has masked it


class EffectFailed(Exception):
    """Raised in place of repeating an effect.

    It failed when it was called before, or its outcome is unknown, and it was not called again.
    """


class Effects:
    """Numbers the calls of `@effect` functions, and has the driver journal each."""

    def __init__(self, pipe: Pipe, gate: Gate, hazards: Hazards) -> None:
        self._pipe = pipe
        self._gate = gate
        self._hazards = hazards
        self.in_flight: set[asyncio.Task[Any]] = set()
        self._kept: dict[str, object] = {}  # results and errors as they were, which JSON may not do justice to
        self._request = 0
        self._cell = ""
        self._found: dict[Callable[..., Any], Json] = {}  # each one's surroundings, at its first call in this cell

    def begin(self, request: int, cell: str) -> None:
        self._kept = self._kept if request == self._request else {}
        self._request = request
        self._cell = cell
        self._found = {}

    def changed(self) -> list[str]:
        """The variables that effects may have changed, as they would not when recalled."""
        pairs = ((was, surroundings(function)) for function, was in self._found.items())
        return list({name: None for was, now in pairs for name in now if was.get(name) != now[name]})

    def decorate(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The result's `again` makes a call even though an earlier cell has made the same."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("A generator cannot be an effect; make an effect of what it does for each item.")
        wrapper = self._wrap(function, again=False)
        vars(wrapper)["again"] = self._wrap(function, again=True)
        return wrapper

    def _wrap(self, function: Callable[..., Any], again: bool) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: object, **kwargs: object) -> object:
            if in_effect.get():
                return function(*args, **kwargs)
            intent = functools.partial(self._intent, function, args, kwargs, again)
            if "go" not in (grant := self._pipe.call("effect", *(stated := intent()))):
                return self._recalled(grant)
            with self._recording(grant["key"], lambda: intent()[0] != stated[0]) as result:
                result.append(function(*args, **kwargs))
            return result[0]

        async def perform(args: tuple[object, ...], kwargs: Json) -> object:
            intent = functools.partial(self._intent, function, args, kwargs, again)
            if "go" not in (grant := await self._pipe.awaited("effect", *(stated := intent()))):
                return self._recalled(grant)
            with self._recording(grant["key"], lambda: intent()[0] != stated[0]) as result:
                result.append(await function(*args, **kwargs))
            return result[0]

        @functools.wraps(function)
        async def awaited(*args: object, **kwargs: object) -> object:
            if in_effect.get():
                return await function(*args, **kwargs)
            self.in_flight.add(task := asyncio.ensure_future(perform(args, kwargs)))
            task.add_done_callback(self._landed)
            return await asyncio.shield(task)

        return awaited if inspect.iscoroutinefunction(function) else call

    def _landed(self, task: "asyncio.Task[Any]") -> None:
        self.in_flight.discard(task)
        if not task.cancelled():
            task.exception()  # it is on record, even if its caller has gone

    def _intent(
        self, function: Callable[..., Any], args: tuple[object, ...], kwargs: Json, again: bool
    ) -> tuple[str, list[str], bool]:
        """A call is known by its function's name and the whole of its arguments, however they were passed."""
        if function not in self._found:
            self._found[function] = surroundings(function)
        name = getattr(function, "__name__", "effect")
        arguments = {"args": args, **kwargs}
        with suppress(ValueError):  # some built-in functions have no signature
            (bound := inspect.signature(function).bind(*args, **kwargs)).apply_defaults()
            arguments = bound.arguments
        digest = hashlib.sha256(
            repr((name, self._cell if again else "", [_canonical(each) for each in arguments.values()])).encode(
                errors="replace"
            )
        )
        shown = [*map(_BRIEF.repr, args), *(f"{key}={_BRIEF.repr(value)}" for key, value in kwargs.items())]
        return digest.hexdigest()[:32], [name, *shown], self._hazards.varied

    @contextmanager
    def _recording(self, key: str, altered: Callable[[], bool]) -> Iterator[list[object]]:
        result: list[object] = []
        token = in_effect.set(True)
        try:
            yield result
        except Exception as error:
            self._kept[key] = error
            self._pipe.send(settled=key, error=f"{type(error).__name__}: {error}"[:2000])
            raise
        else:
            value = None
            with if_possible("recording an effect's result"):
                value = json.loads(text) if len(text := json.dumps(result[0], default=jsonable)) < MAX_RESULT else None
            self._pipe.send(settled=key, value=value)
            # A copy, so that what the program does to it does not show in a replay
            with if_possible("copying an effect's result"):
                self._kept[key] = [copy.deepcopy(result[0])]
        finally:
            in_effect.reset(token)
            if altered():
                self._pipe.call("altered")

    def _recalled(self, grant: Json) -> object:
        if grant.get("stop"):
            self._gate.stop()
            self._gate.probe()
        if isinstance(kept := self._kept.get(grant["key"]), Exception):
            raise kept
        if grant["error"]:
            raise EffectFailed(grant["error"])
        return copy.deepcopy(kept[0]) if isinstance(kept, list) else grant["value"]


def _canonical(value: Any, depth: int = 0) -> object:
    """Equal for equal values, with no address in it. Something like a connection counts by its type alone."""
    if isinstance(value, str | bytes | int | float | None):
        return value
    if depth < 30:
        if isinstance(value, list | tuple):
            return [_canonical(each, depth + 1) for each in value]
        if isinstance(value, dict | set | frozenset):
            members = value.items() if isinstance(value, dict) else value
            return "unordered", sorted(repr(_canonical(each, depth + 1)) for each in members)
    name = getattr(value, "__qualname__", type(value).__qualname__)
    with if_possible("comparing an effect's arguments"):
        pickler = pickle.Pickler(buffer := io.BytesIO(), 5)
        pickler.fast = True  # or it would matter which equal parts are one object
        pickler.dump(value)
        return name, hashlib.sha256(buffer.getvalue()).hexdigest()
    state = getattr(value, "__dict__", {}) if depth < 3 and not hasattr(value, "close") else {}
    return name, _canonical(dict(state), depth + 1)
