"""Who asked for what is being done: the name of a client's token, or None for whoever runs this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Role = Literal["read", "work", "admin"]
ROLES: tuple[Role, ...] = ("read", "work", "admin")  # each may do all that those before it may
CALLER: ContextVar[str | None] = ContextVar("caller", default=None)


@contextmanager
def on_behalf_of(caller: str | None) -> Iterator[None]:
    earlier = CALLER.set(caller)
    try:
        yield
    finally:
        CALLER.reset(earlier)
