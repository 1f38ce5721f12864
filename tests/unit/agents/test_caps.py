"""The caps on billed spend that hold where a person has set no dollar limit."""

import asyncio
import os

from stretto.agents.agent import Agent, Allowance
from stretto.agents.budget import OverBudget, admit
from stretto.core.limits import BilledCaps
from stretto.runtime import driver
from stretto.runtime.async_store import AsyncStore
from stretto.store.redaction import Masker
from stretto.store.store import NewRun

BILLED = Agent("billed", "custom", "agent")

SUBSCRIBED = Agent("subscribed", "custom", "agent", billing="subscription")

LOCAL = Agent("local", "ollama", "")


def admitted(store, run_id, calls, kind="loop", parent=None, **limits):
    """Make the calls, each an agent and its cost, in a new run. A cost of `...` leaves the call under way.

    Returns for each whether it was admitted, or else the message that refused it.
    """
    answers = []

    async def flow(run):
        for agent, cost in calls:
            turn = {"call": os.urandom(8).hex(), "agent": agent.name, "key": agent.name, "downgraded": False}
            try:
                await admit(run, agent, Allowance(), BilledCaps(), turn | {"epoch": run.lease.epoch})
            except OverBudget as halt:
                answers.append(f"{halt.message} {halt.next_step}")
                continue
            answers.append(True)
            if cost is not ...:
                basis = "notional" if agent is SUBSCRIBED else "billed"
                if cost is None:
                    basis = "unknown"
                run.emit("usage", **turn, input_tokens=1, output_tokens=1, cost_usd=cost, cost_basis=basis, seconds=1)

    async def main():
        async with asyncio.timeout(30), AsyncStore.open(store) as async_store:
            lease = driver.create(store, NewRun(run_id, kind, "A goal", {}, limits, {}, parent))
            await driver.drive(async_store, lease, Masker(), flow)

    asyncio.run(main())
    return answers


def test_a_subscription_neither_counts_against_the_caps_nor_is_held_by_them(store):
    calls = [(SUBSCRIBED, 500), (BILLED, 200), (BILLED, 1), (SUBSCRIBED, 1), (LOCAL, 0)]
    first, second, refused, *rest = admitted(store, "job", calls)
    assert [first, second, *rest] == [True] * 4
    assert "Run job has used $200.00 of its $25.00 cap on billed spend" in refused


def test_first_calls_run_side_by_side_under_the_caps(store):
    assert admitted(store, "job", [(BILLED, ...)] * 8) == [True] * 8


def test_a_call_of_unknown_cost_counts_as_its_agents_dearest(store):
    assert "$30.00" in admitted(store, "job", [(BILLED, 10), (BILLED, None), (BILLED, None), (BILLED, 1)])[-1]


def test_the_days_cap_holds_across_runs_until_it_is_raised_or_lifted(store):
    assert admitted(store, "dear", [(BILLED, 60), (BILLED, 60)], budget_usd="none") == [True, True]
    assert "`stretto resume next --daily-usd X`" in admitted(store, "next", [(BILLED, 1)])[0]
    assert admitted(store, "lifted", [(BILLED, 1)], daily_usd="none") == [True]
    raised, refused = admitted(store, "raised", [(BILLED, 10), (BILLED, 1)], daily_usd=130)
    assert raised is True
    assert "$131.00 of its $130.00" in refused


def test_a_conversation_has_the_run_cap_for_each_action_and_not_for_its_whole_life(store):
    assert admitted(store, "chat", [(BILLED, 30), (BILLED, 1)], kind="chat") == [True, True]
    first, second = admitted(store, "chat.act-1", [(BILLED, 26), (BILLED, 1)], kind="act", parent="chat")
    assert first is True
    assert "`stretto resume chat.act-1 --budget-usd X`" in second
    assert admitted(store, "chat.act-2", [(BILLED, 1)], kind="act", parent="chat") == [True]
