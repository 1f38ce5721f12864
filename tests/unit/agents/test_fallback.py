"""Which agent takes a turn after a failure, and how long the run waits first."""

import pytest
from support.turns import Script, agent, failure, take_turns

from stretto.agents.fallback import Seat

HOUR = 3600
MAIN = agent("main")
WITH_A_SPARE = Seat((MAIN, agent("spare")))


@pytest.mark.parametrize("kind", ["crash", "login", "quota", "context"])
def test_a_fallback_takes_over_at_once_within_the_turn(store, clock, kind):
    began = clock.now
    retry_at = began + HOUR if kind == "quota" else None
    script = Script({"main": [failure(kind, retry_at)], "spare": [failure("crash")]})
    [outcome] = take_turns(store, Seat((MAIN, agent("spare"), agent("last"))), script)["outcomes"]
    assert script.callees == ["main", "spare", "last"]
    assert (outcome.agent, outcome.failure, clock.now) == ("last", None, began)


def test_an_overload_is_retried_on_other_endpoints_and_then_after_growing_pauses(store, clock):
    other = "http://127.0.0.1:1"
    began = clock.now
    script = Script({"main": [failure("overload")] * 3})
    [outcome] = take_turns(store, Seat((agent("main", endpoints=(other,)),)), script)["outcomes"]
    assert outcome.failure is None
    assert [call.endpoint for call in script.calls] == [None, other, None, other]
    assert script.calls[1].at == began
    first, second = clock.sleeps
    assert 1 <= first <= 1.25 and 3 <= second <= 3.75


def test_an_overload_that_lasts_goes_to_the_fallback(store, clock):
    script = Script({"main": [failure("overload")] * 9})
    take_turns(store, WITH_A_SPARE, script)
    assert script.callees == ["main", "main", "main", "spare"]


def test_a_limit_is_waited_out_until_its_stated_reset(store, clock):
    reset = clock.now + HOUR
    script = Script({"main": [failure("quota", reset)]})
    run = take_turns(store, Seat((MAIN,)), script, while_waiting=lambda run: clock.advance(HOUR / 3 + 1))
    assert [outcome.failure for outcome in run["outcomes"]] == [None]
    assert len(script.calls) == 2 and script.calls[1].at >= reset


def test_a_limit_that_outlasts_the_seats_patience_fails_the_turn(store, clock):
    script = Script({"main": [failure("quota", clock.now + 2 * HOUR)]})
    [outcome] = take_turns(store, Seat((MAIN,), patience=HOUR), script)["outcomes"]
    assert (outcome.failure, script.callees) == ("quota", ["main"])
    assert "will not be back within" in outcome.detail


def test_later_runs_pass_over_a_failing_agent_for_twice_as_long_each_time(store, clock):
    script = Script({"main": [failure("quota"), failure("quota")]})

    def callees_after(seconds):
        clock.advance(seconds)
        script.calls.clear()
        take_turns(store, WITH_A_SPARE, script)
        return script.callees

    assert callees_after(0) == ["main", "spare"]
    assert callees_after(29) == ["spare"]
    assert callees_after(2) == ["main", "spare"]
    assert callees_after(59) == ["spare"]
    assert callees_after(2) == ["main"]


def test_a_dead_login_is_never_waited_for_and_is_tried_again_by_the_next_run(store, clock):
    script = Script({"main": [failure("login")]})
    first, second = (take_turns(store, Seat((MAIN,)), script)["outcomes"][0] for _ in range(2))
    assert (first.failure, second.failure) == ("login", None)
