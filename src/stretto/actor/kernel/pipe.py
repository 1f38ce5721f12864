"""The kernel's end of its pipes to the driver, which carry JSON Lines.

The driver sends `run`, `hold`, `go`, `stop` and `signal`, and a `reply` to each `call`. The kernel sends `ready`,
`call`, `cancel`, `settled` and `ended`. What a cell prints goes to standard error, with MARKER after it.
"""

import asyncio
import itertools
import json
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from stretto.actor.kernel import MARKER, MAX_MESSAGE

Json = dict[str, Any]


class PrimitiveError(Exception):
    """Stretto refused a call."""


class Pipe:
    def __init__(self, on_order: Callable[[Json], None]) -> None:
        """Takes the standard streams for itself, so that no cell can disturb them by reading or printing."""
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        self._output = os.dup(2)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._on_order = on_order
        self._pid = os.getpid()
        self._waiting: dict[int, Future[Any]] = {}
        self._ids = itertools.count()
        self._sending = threading.RLock()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def send(self, **message: object) -> None:
        if len(line := json.dumps(message, default=jsonable).encode() + b"\n") > MAX_MESSAGE:
            raise PrimitiveError(f"That is over {MAX_MESSAGE >> 20} MB; put it in a file, and pass the file's name.")
        with self._sending:
            self._outgoing.write(line)
            self._outgoing.flush()

    def call(self, name: str, /, *args: object, **kwargs: object) -> Any:
        return self._begin(name, args, kwargs)[1].result()

    async def awaited(self, name: str, /, *args: object, **kwargs: object) -> Any:
        id, future = self._begin(name, args, kwargs)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            self.send(cancel=id)
            raise

    def end_output(self) -> None:
        os.write(self._output, MARKER)

    def _begin(self, name: str, args: object, kwargs: object) -> tuple[int, "Future[Any]"]:
        if self.forked:
            raise PrimitiveError("Primitives and effects cannot be used from a forked process; use threads.")
        future = self._waiting[id := next(self._ids)] = Future()
        self.send(call=id, name=name, args=args, kwargs=kwargs)
        return id, future

    def _listen(self) -> None:
        for message in map(json.loads, self._incoming):
            if "reply" not in message:
                self._on_order(message)
                continue
            with suppress(InvalidStateError, KeyError):  # it was cancelled
                future = self._waiting.pop(message["reply"])
                if "error" in message:
                    future.set_exception(PrimitiveError(message["error"]))
                else:
                    future.set_result(message["value"])
        os._exit(0)


def jsonable(value: Any) -> object:
    """What stands in JSON for a value that has no form there."""
    for method in ("model_dump", "tolist", "to_dict", "isoformat", "__fspath__"):
        if not isinstance(value, type) and callable(convert := getattr(value, method, None)):
            return convert()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return vars(value) if hasattr(value, "__dataclass_fields__") and hasattr(value, "__dict__") else repr(value)
