"""A seat's turns on a real store, with each agent's process replaced by a list of replies."""

import asyncio
import time
import uuid
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

from stretto.agents.agent import Agent, Allowance, Outcome
from stretto.agents.fallback import FallbackTurn
from stretto.agents.turn import Turn
from stretto.agents.turn_context import SharedTurnState
from stretto.core.limits import BilledCaps, Usage
from stretto.runtime import driver
from stretto.runtime.async_store import AsyncStore
from stretto.runtime.view import describe
from stretto.store.redaction import Masker
from stretto.store.store import NewRun

ANSWER = Outcome("Done.")
USAGE = Usage(90, 10, 0.4, "billed")  # of every call, which also takes a second


def agent(name, **fields):
    return Agent(name, "custom", name, **fields)


def failure(kind, retry_at=None):
    return Outcome(failure=kind, detail=f"it reported {kind}", retry_at=retry_at)


@dataclass
class Script:
    """Each agent's replies, by its name. After those it answers."""

    replies: dict[str, list[Outcome]] = field(default_factory=dict)
    calls: list[SimpleNamespace] = field(default_factory=list)

    @property
    def callees(self):
        return [call.agent for call in self.calls]

    def reply(self, agent, endpoint):
        self.calls.append(SimpleNamespace(agent=agent.name, endpoint=endpoint, at=time.time()))
        waiting = self.replies.get(agent.name)
        return replace(waiting.pop(0) if waiting else ANSWER, agent=agent.name)


@dataclass(frozen=True)
class ScriptedTurn(Turn):
    script: Script = field(default_factory=Script)

    async def call(self, agent, session, endpoint, downgraded):
        record = await self.admit(agent, uuid.uuid4().hex, downgraded)
        self.workdir.run.emit("usage", **record, **vars(USAGE), seconds=1)
        return self.script.reply(agent, endpoint)


def take_turns(store, seat, script, *, turns=1, limits=None, daily=None, while_waiting=None):
    """In a new run. Returns the run object, with the `outcomes` of the turns that were taken.

    `while_waiting` is given the run object whenever the run waits for an agent, and has to move the clock.
    """
    run_id = uuid.uuid4().hex
    outcomes = []
    shared = SharedTurnState(daily or Allowance(), None, BilledCaps())

    async def flow(run):
        turn = ScriptedTurn(SimpleNamespace(run=run), "developer", "A prompt", True, shared, script=script)
        for _ in range(turns):
            outcomes.append(await run.step("turn", Outcome, FallbackTurn(turn, seat).take))

    async def main():
        async with asyncio.timeout(30), AsyncStore.open(store) as async_store:
            lease = driver.create(store, NewRun(run_id, "loop", "A goal", {}, limits or {}, {}))
            driving = asyncio.create_task(driver.drive(async_store, lease, Masker(), flow))
            while not driving.done():
                await asyncio.wait([driving], timeout=0.02)
                if (run := describe(store, run_id))["status"] == "waiting":
                    while_waiting(run)
                    await async_store.write(lambda: None)  # which wakes whatever waits
            await driving

    asyncio.run(main())
    return describe(store, run_id) | {"outcomes": outcomes}
