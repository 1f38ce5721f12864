"""Admitting a call only while every budget over it has room. The journal's turns are the record of spend."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from stretto.agents.agent import Agent, Allowance
from stretto.core.events import Json
from stretto.core.outcomes import Halt
from stretto.core.text import dollars, duration
from stretto.runtime.identity import living
from stretto.runtime.run import Run
from stretto.store.store import Store
from stretto.store.tallies import EVERYTHING


class OverBudget(Halt):
    pass


@dataclass(frozen=True)
class _Limit:
    whose: str
    unit: str
    amount: float
    advice: str
    scope: str
    agent: str | None = None  # whose calls alone count
    since: float = 0

    def tally(self, store: Store, downgraded: bool) -> tuple[float, float]:
        """What is spent, and what calls under way have reserved: as much as their agent's dearest call so far.

        That is also the charge for a call that never reported. An agent's first call reserves all that is left.
        """
        settled = [
            each
            for each in store.tallies.settled(self.scope, self.unit, self.since)
            if self.agent in (None, each.agent)
        ]
        dearest = {each.key: each.dearest for each in sorted(settled, key=lambda each: each.dearest)}
        spent = sum(each.total + each.unknown * dearest[each.key] for each in settled if each.downgraded == downgraded)
        reserved = 0.0
        for call in store.tallies.open(self.scope, self.since):
            if self.agent in (None, call.agent) and call.downgraded == downgraded:
                if living(store, call.owner):
                    reserved += dearest.get(call.key, self.amount)
                else:
                    spent += dearest.get(call.key, 0.0)
        return round(spent, 9), reserved

    def show(self, amount: float) -> str:
        return {"usd": dollars(amount), "tokens": f"{amount:,.0f} tokens", "seconds": duration(amount)}[self.unit]


async def admit(run: Run, agent: Agent, daily: Allowance, turn: Json) -> None:
    """Journal `turn` once there is room, which reserves it. Downgraded calls have each limit over again."""

    def try_to_reserve() -> bool:
        for limit in _limits(run, agent, daily):
            spent, reserved = limit.tally(run.store, turn["downgraded"])
            if spent >= limit.amount:
                message = f"{limit.whose} has used {limit.show(spent)} of its {limit.show(limit.amount)}"
                raise OverBudget(
                    "budget", f"{message}{' again, after downgrading' * turn['downgraded']}.", limit.advice
                )
            if spent + reserved >= limit.amount:
                return False
        return True

    step = run.current_step

    def reserve() -> bool:
        if room := try_to_reserve():
            run.append("turn", step, turn)
        return room

    if not any(_limits(run, agent, daily)):
        run.emit("turn", **turn)
        return
    with run.clock.held():
        while not await run.commit(reserve):
            await run.link.until(try_to_reserve, also_every=1.0)


def _limits(run: Run, agent: Agent, daily: Allowance) -> Iterator[_Limit]:
    line = run.store.limits_above(run.id)
    for id, limits in line.items():
        for unit, flag in (("usd", "--budget-usd X"), ("tokens", "--budget-tokens N")):
            if amount := limits.get(f"budget_{unit}"):
                yield _Limit(f"Run {id}", unit, amount, f"Raise it with `stretto resume {id} {flag}`.", id)
    top = list(line)[-1]
    advice = f"it in the configuration, then `stretto resume {top}`."
    for unit, amount in vars(agent.budget).items():
        if amount:
            yield _Limit(f"Agent {agent.name}", unit, amount, f"Raise {advice}", top, agent.name)
    for unit, amount in vars(daily).items():
        if amount:
            midnight = time.mktime((*time.localtime()[:3], 0, 0, 0, 0, 0, -1))
            yield _Limit(
                "Today's work", unit, amount, f"Wait for tomorrow, or raise {advice}", EVERYTHING, since=midnight
            )
