"""The budgets of a run, of an agent and of a day. Every call costs $0.40 and 100 tokens, and takes a second."""

import pytest
from support.planning import plan
from support.rig import FIX, PASS
from support.turns import Script, agent, take_turns

from stretto.agents.agent import Allowance
from stretto.agents.fallback import Seat

ALONE = Seat((agent("main"),))


@pytest.mark.parametrize("limits", [{"budget_usd": 0.7}, {"budget_tokens": 150}], ids=str)
def test_a_run_halts_at_the_first_call_after_its_budget_is_spent(store, limits):
    run = take_turns(store, ALONE, Script(), turns=3, limits=limits)
    assert (run["reason"], len(run["outcomes"]), run["usage"]["cost_usd"]) == ("budget", 2, 0.8)


@pytest.mark.parametrize("budget", [{"usd": 0.3}, {"tokens": 50}, {"time": 0.5}], ids=str)
def test_an_agents_own_budget_passes_the_work_to_its_fallback(project, store, budget):
    project.agent("spare", FIX)
    project.agent("developer", FIX, budget=budget, fallback=["spare"])
    project.configure(reviewer=PASS)
    script = Script()
    run = take_turns(store, plan(project).spec.seats["developer"], script, turns=2)
    assert (run["status"], script.callees) == ("done", ["developer", "spare"])


def test_a_days_budget_holds_across_runs_until_the_next_day(store, clock):
    def turns_taken():
        return len(take_turns(store, ALONE, Script(), turns=2, daily=Allowance(usd=1))["outcomes"])

    assert [turns_taken(), turns_taken(), turns_taken()] == [2, 1, 0]
    clock.advance(25 * 3600)
    assert turns_taken() == 2
