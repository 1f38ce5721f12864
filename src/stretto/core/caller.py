"""Who asked for what is being done: the name of a client's token, or None for whoever runs this process."""

from contextvars import ContextVar
from typing import Literal

Role = Literal["read", "work", "admin"]
ROLES: tuple[Role, ...] = ("read", "work", "admin")  # each may do all that those before it may
CALLER: ContextVar[str | None] = ContextVar("caller", default=None)
