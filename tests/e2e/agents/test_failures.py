"""Agents that fail, and budgets."""

import json

import pytest
from support.fake_claude import fake_claude
from support.rig import DONE, FIX, HANG, HOLD, OBJECT_ONCE, PASS, TOUCH, kill, until


def report(**fields):
    return f"echo '{json.dumps(fields)}' > \"$STRETTO_USAGE\""


def fail(kind, **fields):
    return f"{report(failure=kind, **fields)}; exit 1"


COSTS = report(cost_usd=0.4, input_tokens=90, output_tokens=10)


def test_fallbacks_take_over_after_each_kind_of_failure_and_use_no_round(rig):
    rig.agent("developer", fail("quota", retry_after=3600), fallback=["second"])
    rig.agent("second", fail("login"), fallback=["third"])
    rig.agent("third", fail("context"), fallback=["fourth"])
    rig.agent("fourth", "exit 1", fallback=["last"])
    rig.agent("last", FIX)
    rig.configure(reviewer=PASS, rounds=1)
    assert rig.run().ending == DONE
    assert [rig.calls(name) for name in ("developer", "second", "third", "fourth", "last")] == [1] * 5
    assert [event["data"]["failure"] for event in rig.events("failure")] == ["quota", "login", "context", "crash"]


def test_an_overloaded_agent_is_told_its_other_endpoint_and_uses_no_round(rig):
    script = f'echo "at $STRETTO_ENDPOINT" >> "$NOTES/tried"; ((N == 1)) && {{ {fail("overload")}; }}; {FIX}'
    rig.agent("developer", script, endpoints=["http://127.0.0.1:1"])
    rig.configure(reviewer=PASS, rounds=1)
    assert rig.run().ending == DONE
    assert rig.noted("tried").split() == ["at", "at", "http://127.0.0.1:1"]


def test_a_trial_call_that_fails_has_a_remedy_and_nothing_to_resume(rig):
    rig.configure("exit 1", PASS)
    said = rig.cli("doctor", "--pipeline", rig.pipeline, "--live").out
    assert "and fix the cause." in said and "stretto resume" not in said


def test_health_is_remembered_across_runs(rig):
    rig.agent("spare", FIX)
    rig.agent("developer", f"((N == 1)) && {{ {fail('quota', retry_after=3600)}; }}; echo ready", fallback=["spare"])
    rig.configure(reviewer=PASS)
    assert (rig.run().ending, rig.run(id="next").ending, rig.calls("developer")) == (DONE, DONE, 1)
    assert "resting until" in rig.cli("doctor", "--pipeline", rig.pipeline).out
    assert rig.cli("doctor", "--pipeline", rig.pipeline, "--live").out.count("answered in") == 2
    assert "resting" not in rig.cli("doctor", "--pipeline", rig.pipeline).out


@pytest.mark.slow
def test_a_limit_is_waited_out_without_using_a_round(rig):
    rejected = "emit(type='rate_limit_event', rate_limit_info={'status': 'rejected', 'resetsAt': time.time() + 5})"
    limited = f"{rejected}; result('Limit reached', is_error=True, api_error_status=429)"
    calls = fake_claude(rig, f"start()\nif resumed: fix(); result()\nelse: {limited}")
    rig.configure(reviewer=PASS, rounds=1)
    process = rig.start_run()
    until(lambda: "waiting until" in process.files[1].read_text())
    assert rig.status()["status"] == "waiting"
    assert (rig.finish(process).ending, len(calls())) == (DONE, 2)
    first, second = (event["at"] for event in rig.events("turn")[:2])
    assert second - first >= 5


def test_words_in_an_answer_are_no_failure(rig):
    calls = fake_claude(rig, "start(); fix(); result('Error 429: usage limit reached. Please log in.')")
    rig.configure(reviewer=PASS)
    assert (rig.run().ending, len(calls()), rig.events("failure")) == (DONE, 1, [])


def test_a_disabled_account_is_never_waited_for(rig):
    disabled = "emit(type='assistant', error='billing_error', message={'content': []})"
    calls = fake_claude(rig, f"start(); {disabled}; result('Account disabled', is_error=True, api_error_status=400)")
    rig.configure(reviewer=PASS)
    assert (rig.run().ending, len(calls()), rig.events("waiting")) == ((2, "agent_failed"), 1, [])
    assert (rig.resume().ending, len(calls()) > 1) == ((2, "agent_failed"), True)


def test_an_empty_answer_is_a_failure(rig):
    fake_claude(rig, "start(); result('')")
    rig.configure(reviewer=PASS)
    assert (rig.run().ending, rig.events("failure")[0]["data"]["failure"]) == ((2, "agent_failed"), "empty")


@pytest.mark.parametrize("spare_judge", [True, False])
def test_a_fallback_never_makes_the_author_the_judge(rig, spare_judge):
    rig.agent("third", PASS)
    rig.agent("developer", "exit 1", fallback=["reviewer"])
    rig.agent("reviewer", f"{FIX}; {PASS}", fallback=["third"] if spare_judge else [])
    rig.configure()
    result = rig.run()
    assert (result.ending, rig.calls("reviewer"), rig.calls("third")) == (
        (DONE, 1, 1) if spare_judge else ((2, "agent_failed"), 0, 0)
    )


def test_a_cli_whose_flags_have_changed_fails_once_with_its_version(rig):
    calls = fake_claude(rig, "sys.exit(\"error: unknown option '--verbose'\")")
    rig.configure(reviewer=PASS)
    message = rig.run().json["message"]
    assert "unknown option '--verbose'" in message and "9.9.9" in message and len(calls()) == 1


def test_a_cli_that_refuses_to_nest_is_not_told(rig):
    rig.env["CLAUDECODE"] = "1"
    fake_claude(rig, "assert 'CLAUDECODE' not in os.environ; start(); fix(); result()")
    rig.configure(reviewer=PASS)
    assert rig.run().ending == DONE


@pytest.mark.parametrize("flag, low, high", [("--budget-usd", "0.7", "5"), ("--budget-tokens", "150", "5000")])
def test_a_runs_budget_halts_it_resumably(rig, flag, low, high):
    rig.configure(f"{COSTS}; {FIX}; {TOUCH}", f"{COSTS}; {OBJECT_ONCE}")
    result = rig.run(flag, low)
    assert (result.ending, result.json["usage"]["cost_usd"]) == ((2, "budget"), 0.8)
    assert (rig.resume().ending, rig.calls("developer")) == ((2, "budget"), 1)
    assert rig.resume(flag, high).ending == DONE


def test_an_agents_time_counts_against_its_own_budget(rig):
    rig.agent("spare", FIX)
    rig.agent("developer", TOUCH, budget={"time": 0.001}, fallback=["spare"])
    rig.configure(reviewer=PASS)
    assert (rig.run().ending, rig.calls("developer"), rig.calls("spare")) == (DONE, 1, 1)


def test_a_days_budget_holds_across_parallel_runs_and_a_crash(rig):
    rig.configure(
        f"{COSTS}; ((N == 2)) && {{ {HANG}; }}; {TOUCH}", PASS, rounds=20, plateau=20, budget={"daily_usd": 1}
    )
    first = rig.start_run()
    rig.noted("hung")
    kill(first)
    runs = [rig.start("resume", "job", "--json"), *(rig.start_run(id=name) for name in ("two", "three"))]
    assert [rig.finish(run).ending for run in runs] == [(2, "budget")] * 3
    # The lost call is charged like the dearest one before it, so the third call is the last.
    assert rig.calls("developer") == 3 and rig.status()["usage"]["cost_basis"] == "unknown"
    rig.configure(FIX, budget={"daily_usd": 10})
    assert rig.resume().ending == DONE


def test_calls_that_fit_in_a_budget_run_side_by_side(rig):
    rig.configure(f"{COSTS}; ((N > 1)) && {{ {HOLD}; }}; {FIX}", PASS, budget={"daily_usd": 5})
    assert rig.run().ending == DONE
    runs = [rig.start_run(id=name) for name in ("two", "three")]
    until(lambda: rig.calls("developer") == 3)
    rig.release()
    assert [rig.finish(run).ending for run in runs] == [DONE, DONE]


@pytest.mark.parametrize("cheap, ending", [(FIX, DONE), (f"{COSTS}; {TOUCH}", (2, "budget"))])
def test_at_the_limit_a_run_may_downgrade_within_a_bound(rig, cheap, ending):
    rig.agent("cheap", cheap)
    rules = {"developer": {"from": "custom", "to": "cheap"}}
    rig.configure(f"{COSTS}; {TOUCH}", PASS, rounds=5, budget={"usd": 0.3, "downgrade_map": rules})
    assert (rig.run().ending, rig.calls("developer"), rig.calls("cheap")) == (ending, 1, 1)


def test_a_budget_may_be_written_as_people_say_it(rig):
    rig.configure(FIX, PASS)
    limits = rig.run("--budget-usd", "$2.50", "--budget-tokens", "2M").json["limits"]
    assert (limits["budget_usd"], limits["budget_tokens"]) == (2.5, 2_000_000)


def test_billing_a_key_with_no_dollar_limit_is_said_at_the_start(rig):
    fake_claude(rig, "", env={"ANTHROPIC_API_KEY": "a-key-of-mine"})
    rig.configure(reviewer=PASS)
    assert "no dollar limit" in str(rig.run("--dry-run", "--budget-usd", "none", "--daily-usd", "none").json["notes"])
    assert "no dollar limit" not in str(rig.run("--dry-run").json["notes"])


def test_switch_and_model_are_saved_with_the_files_comments(rig):
    calls = fake_claude(rig, "start(); fix(); result()")
    rig.agent("reviewer", PASS)
    text = f"""# My agents
agents:
  writer:  # does the work
    role: developer
    runtime: {{}}
    model: "{{}}"
  reviewer: {{{{role: reviewer, runtime: custom, binary: {rig.root}/reviewer.sh}}}}
sandbox: none  # for the notes
until:
  - It adds
"""
    rig.pipeline.write_text(text.format("codex", "gpt"))
    flags = ("--project", rig.repo, "--check", "true", "--switch", "developer:claude", "--model", "writer:opus")
    assert rig.run(*flags).ending == DONE and rig.pipeline.read_text() == text.format("codex", "gpt")
    assert calls()[0]["argv"][calls()[0]["argv"].index("--model") + 1] == "opus"
    assert rig.run(*flags, "--save-pref", id="saved").ending == DONE
    assert rig.pipeline.read_text() == text.format("claude", "opus")
    assert "no agent in the configuration" in rig.run("--model", "nobody:x", id="wrong").err


def test_doctor_gives_each_problem_a_remedy(rig):
    fake_claude(rig, "")
    rig.agents["broken"] = {"runtime": "custom", "binary": "./gone"}
    rig.configure()
    result = rig.cli("doctor", "--pipeline", rig.pipeline, "--json")
    items = {item["name"]: item for item in result.json}
    assert (result.code, items["git"]["state"], items["store"]["state"], items["broken"]["state"]) == (
        1,
        "ok",
        "ok",
        "problem",
    )
    assert "9.9.9" in items["claude"]["detail"] and "log in" in items["claude"]["remedy"] and "sandbox" in items
    assert all(item["remedy"] for item in result.json if item["state"] != "ok")
