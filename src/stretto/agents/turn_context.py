"""What a turn has to hand, whether a CLI or a model takes it."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, cast

from stretto.agents.agent import Agent, Allowance
from stretto.agents.budget import admit
from stretto.agents.questions import Questions
from stretto.agents.runtimes import access_of
from stretto.core.journal import CallData, TurnData
from stretto.core.limits import BilledCaps
from stretto.models.providers import Endpoint
from stretto.runtime.run import Run
from stretto.runtime.semaphore import slot
from stretto.workspace.workdir import Workdir

if TYPE_CHECKING:
    from stretto.models.chat import Chat

JUDGES = ("reviewer", "examiner", "verifier")


class Chats:
    """The connections that the calls under one top run share."""

    def __init__(self) -> None:
        self._open: dict[Endpoint, Chat] = {}
        self._opening = asyncio.Lock()

    async def to(self, endpoint: Endpoint) -> "Chat":
        async with self._opening:
            if endpoint not in self._open:  # on a thread, so that the run can be steered meanwhile
                self._open[endpoint] = await asyncio.to_thread(
                    lambda: import_module("stretto.models.chat").Chat(endpoint)
                )
        return self._open[endpoint]

    async def close(self) -> None:
        for chat in self._open.values():
            await chat.close()


@dataclass(frozen=True)
class SharedTurnState:
    """What all the calls under one top run share."""

    daily: Allowance
    questions: Questions
    caps: BilledCaps
    chats: Chats = field(default_factory=Chats)

    def slot(self, run: Run, agent: Agent) -> AbstractAsyncContextManager[None]:
        return slot(run, f"agent {agent.lane}", agent.max_parallel) if agent.max_parallel else nullcontext()


@dataclass(frozen=True)
class TurnContext:
    """What is asked, of which role and where, and the budgets that admit each call."""

    workdir: Workdir
    role: str
    prompt: str
    writes: bool
    turn_state: SharedTurnState

    @property
    def steered(self) -> bool:
        """A judge is told of amendments, but only the one who does the work can be said to have received them."""
        return self.role not in JUDGES

    async def admit(self, agent: Agent, call: str, downgraded: bool) -> CallData:
        """Wait until the budgets have room for a call. Returns what its `usage` event must say of it."""
        record: CallData = {
            "call": call,
            "agent": agent.name,
            "key": agent.key,
            "role": self.role,
            "downgraded": downgraded,
            "label": str(agent),
            "model": agent.model,
            "metered": agent.hosted and access_of(agent).has_key,
        }
        run = self.workdir.run
        turn = cast(TurnData, {**record, "epoch": run.lease.epoch})
        await admit(run, agent, self.turn_state.daily, self.turn_state.caps, turn)
        return record
