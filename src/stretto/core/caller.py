"""Who asked for what is being done: the name of a client's token, or None for whoever runs this process."""

from contextvars import ContextVar

CALLER: ContextVar[str | None] = ContextVar("caller", default=None)
