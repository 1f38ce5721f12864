"""Admitting a call only while every budget over it has room. The journal's turns are the record of spend."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from stretto.agents.agent import Agent, Allowance
from stretto.core.events import Json
from stretto.core.outcomes import Halt
from stretto.core.text import dollars, duration
from stretto.runtime.run import Run
from stretto.runtime.view import in_flight
from stretto.store.spend import Call


class OverBudget(Halt):
    pass


@dataclass(frozen=True)
class _Limit:
    whose: str
    unit: str
    amount: float
    calls: list[Call]
    advice: str

    def measure(self, call: Call) -> float | None:
        if not call.usage:
            return None
        tokens = call.usage["input_tokens"] + call.usage["output_tokens"]
        return {"usd": call.usage["cost_usd"], "tokens": tokens, "seconds": call.usage["seconds"]}[self.unit]  # type: ignore[no-any-return]

    def tally(self, downgraded: bool) -> tuple[float, float]:
        """What is spent, and what calls under way have reserved: as much as their agent's dearest call so far.

        That is also the charge for a call that never reported. An agent's first call reserves all that is left.
        """
        dearest: dict[str, float] = {}
        for call in self.calls:
            if call.usage:
                dearest[call.turn["key"]] = max(dearest.get(call.turn["key"], 0.0), self.measure(call) or 0.0)
        spent = reserved = 0.0
        for call in self.calls:
            if call.turn["downgraded"] != downgraded:
                continue
            if in_flight(call):
                reserved += dearest.get(call.turn["key"], self.amount)
            else:
                spent += dearest.get(call.turn["key"], 0.0) if (used := self.measure(call)) is None else used
        return round(spent, 9), reserved

    def show(self, amount: float) -> str:
        return {"usd": dollars(amount), "tokens": f"{amount:,.0f} tokens", "seconds": duration(amount)}[self.unit]


async def admit(run: Run, agent: Agent, daily: Allowance, turn: Json) -> None:
    """Journal `turn` once there is room, which reserves it. Downgraded calls have each limit over again."""

    def try_to_reserve() -> bool:
        for limit in _limits(run, agent, daily):
            spent, reserved = limit.tally(turn["downgraded"])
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
    spend, line = run.store.spend, run.store.limits_above(run.id)
    top = list(line)[-1]
    for id, limits in line.items():
        for unit, flag in (("usd", "--budget-usd X"), ("tokens", "--budget-tokens N")):
            if amount := limits.get(f"budget_{unit}"):
                yield _Limit(
                    f"Run {id}", unit, amount, spend.beneath(id), f"Raise it with `stretto resume {id} {flag}`."
                )
    advice = f"Raise it in the configuration, then `stretto resume {top}`."
    for unit, amount in vars(agent.budget).items():
        if amount:
            calls = [call for call in spend.beneath(top) if call.turn["agent"] == agent.name]
            yield _Limit(f"Agent {agent.name}", unit, amount, calls, advice)
    for unit, amount in vars(daily).items():
        if amount:
            midnight = time.mktime((*time.localtime()[:3], 0, 0, 0, 0, 0, -1))
            yield _Limit(
                "Today's work",
                unit,
                amount,
                spend.since(midnight),
                f"Wait for tomorrow, or {advice[0].lower()}{advice[1:]}",
            )
