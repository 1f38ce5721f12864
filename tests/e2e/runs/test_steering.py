"""Steering a run from another process."""

import asyncio
import os
import signal
import subprocess

import psutil
import pytest
from support.fake_claude import fake_claude
from support.rig import DONE, FIX, HANG, HOLD, OBJECT_ONCE, PASS, QUICK, STRAY, TOUCH, alive, kill, until

import stretto


def frozen(pid):
    return psutil.Process(int(pid)).status() == psutil.STATUS_STOPPED


def states(run):
    return [amendment["state"] for amendment in run["amendments"]]


def test_pause_freezes_detached_tools_and_counts_against_no_timeout(rig):
    rig.configure(f"{STRAY}\n{HOLD}; {FIX}", PASS, per_agent_timeout=4)
    process = rig.start_run()
    stray = rig.noted("stray")
    assert rig.cli("pause", "job", "--json").json["status"] == "paused"
    until(lambda: frozen(stray))
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(5)
    assert rig.cli("resume", "job", "--json").ending == (0, "running") and not frozen(stray)
    rig.release()
    result = rig.finish(process)
    assert (result.ending, rig.calls("developer"), alive(stray)) == (DONE, 1, False)
    assert "took more than" not in result.err


def test_a_paused_run_that_is_killed_is_resumed_by_one_command(rig):
    rig.configure(f"((N == 1)) && {{ {HANG}; }}; {FIX}", PASS)
    process = rig.start_run()
    hung = rig.noted("hung")
    assert rig.cli("pause", "job").code == 0
    kill(process)
    assert (rig.resume().ending, alive(hung)) == (DONE, False)


@pytest.mark.parametrize("before", ["running", "paused", "killed"])
def test_stop_ends_the_tree_keeps_the_work_and_spares_a_namesake(rig, before):
    rig.configure(f"echo half > half.txt\n{STRAY}\n{HANG}", PASS)
    with subprocess.Popen(["sleep", "120"]) as decoy:
        try:
            process = rig.start_run()
            pids = rig.noted("hung"), rig.noted("stray")
            if before == "paused":
                assert rig.cli("pause", "job").code == 0
            elif before == "killed":
                kill(process)
            assert rig.cli("stop", "job", "--json").ending == (0, "stopped")
            assert not any(map(alive, pids)) and decoy.poll() is None
        finally:
            decoy.kill()
    assert before == "killed" or rig.finish(process).ending == (2, "stopped")
    assert (rig.show("half.txt", rig.status()["commit"]), rig.resume().code, rig.calls("developer")) == ("half\n", 2, 1)


def test_an_amendment_survives_a_crash_and_reaches_every_later_prompt(rig):
    review = f"if grep -q 'Drop the changelog' \"$PROMPT\"; then {OBJECT_ONCE}; else echo 'VERDICT: findings'; fi"
    rig.configure(f"((N == 1)) && {{ {HOLD}; }}; {FIX}; {TOUCH}", review)
    process = rig.start_run(goal="Fix add and write a changelog")
    rig.noted("holding")
    assert states(rig.cli("interject", "job", "Drop the changelog", "--json").json) == ["queued"]
    kill(process)
    result = rig.resume()
    assert (result.ending, result.json["amendments"]) == (DONE, [{"text": "Drop the changelog", "state": "delivered"}])
    assert all("Drop the changelog" in rig.prompt("developer", call) for call in (2, 3))


@pytest.mark.parametrize("during", ["developer", "reviewer"])
def test_a_run_cannot_finish_with_an_amendment_unseen_and_it_uses_no_round(rig, during):
    scripts = {"developer": f"{FIX}; {TOUCH}", "reviewer": PASS}
    scripts[during] = f"{HOLD}; {scripts[during]}"
    rig.configure(**scripts, rounds=1)
    process = rig.start_run()
    rig.noted("holding")
    assert rig.cli("interject", "job", "Use tabs").code == 0
    rig.release()
    result = rig.finish(process)
    assert (result.ending, result.json["rounds"], states(result.json)) == (DONE, 1, ["delivered"])
    assert "Use tabs" in rig.prompt("developer", 2) and "Use tabs" in rig.prompt("reviewer")
    assert rig.calls("reviewer") == (2 if during == "reviewer" else 1)


def test_now_interrupts_the_turn(rig):
    rig.configure(f"((N == 1)) && {{ echo half > half.txt; {HANG}; }}; {FIX}", PASS, rounds=1)
    process = rig.start_run()
    hung = rig.noted("hung")
    (message := rig.root / "message").write_text("Stop that\n")
    with message.open() as stdin:
        assert rig.cli("interject", "job", "-", "--now", stdin=stdin).code == 0
    assert (rig.finish(process).ending, alive(hung), rig.show("half.txt")) == (DONE, False, "half\n")
    assert "Stop that" in rig.prompt("developer", 2)


def test_a_message_that_comes_during_the_last_reply_is_waited_for(rig):
    script = f"start(); open('{rig.notes}/holding', 'w').write('yes'); late = json.loads(sys.stdin.readline())\n"
    calls = fake_claude(rig, script + "result('First.'); emit(**late, isReplay=True); fix(); result('Second.')")
    rig.configure(reviewer=PASS)
    process = rig.start_run()
    rig.noted("holding")
    assert rig.cli("interject", "job", "Use tabs").code == 0
    result = rig.finish(process)
    assert (result.ending, result.json["answer"], len(calls())) == (DONE, "Second.", 1)


def test_what_is_still_queued_when_a_run_stops_is_refused(rig):
    rig.configure(HOLD, PASS)
    rig.start_run()
    rig.noted("holding")
    assert rig.cli("interject", "job", "Too late").code == 0
    assert states(rig.cli("stop", "job", "--json").json) == ["refused"]


def test_ask_answers_from_the_journal_and_disturbs_nothing(rig):
    answer = 'rm calc.py; grep -o \'Reading calc.py\' "$PROMPT" | head -1; tail -1 "$PROMPT"'
    rig.configure(
        f"echo 'Reading calc.py'; {HOLD}; {FIX}", f"if [ $STRETTO_ROLE = worker ]; then {answer}; else {PASS}; fi"
    )
    process = rig.start_run("--hidden-check", "echo SECRET-CHECK")
    until(lambda: (rig.notes / "holding").exists() and rig.events("activity"))
    journal = rig.events()
    assert rig.cli("ask", "job", "What is it doing?").out == "Reading calc.py\nWhat is it doing?\n"
    assert rig.events() == journal and "SECRET" not in rig.prompt("reviewer")
    rig.release()
    assert (rig.finish(process).ending, rig.calls("developer")) == (DONE, 1)
    assert rig.cli("ask", "job", "And now?").code == 0 and "Checks passed" in rig.prompt("reviewer")


def test_a_question_waits_for_its_answer_with_the_clock_stopped(rig):
    rig.configure(f'ask-user "Tabs or spaces?" > style.txt && {FIX}', PASS, per_agent_timeout=3)
    process = rig.start_run()
    until(lambda: "An agent asks" in process.files[1].read_text())
    assert rig.await_status("waiting")["questions"][0]["text"] == "Tabs or spaces?"
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(4)
    assert rig.cli("answer", "job", "Tabs").code == 0
    assert (rig.finish(process).ending, rig.show("style.txt")) == (DONE, "Tabs\n")
    assert "Answered: Tabs" in rig.prompt("reviewer")


def test_an_answer_given_while_the_run_is_down_is_not_lost(rig):
    rig.configure(f'ask-user "Tabs or spaces?" > style.txt && {FIX}', PASS)
    process = rig.start_run()
    until(lambda: "An agent asks" in process.files[1].read_text())
    kill(process)
    assert rig.cli("answer", "job", "Tabs").code == 0
    assert (rig.resume().ending, rig.show("style.txt")) == (DONE, "Tabs\n")


def driver_of(rig, agent):
    """The agent's parent is its keeper, whose parent is the driver."""
    return psutil.Process(int(agent)).parent().parent().pid


def test_a_detached_run_is_restarted_when_its_driver_dies_and_lands(rig):
    rig.configure(f"((N == 1)) && {{ {HANG}; }}; {FIX}", PASS)
    started = rig.run("--detach", "--land")
    assert started.code == 0 and started.json["status"] in ("queued", "running")
    waiter = rig.start("wait", "job", "--json")
    os.kill(driver_of(rig, rig.noted("hung")), signal.SIGKILL)
    assert (rig.finish(waiter).ending, rig.calls("developer")) == (DONE, 2)
    until(lambda: rig.status().get("landed"))


def test_a_driver_that_keeps_dying_is_given_up_on(rig):
    rig.configure('echo $$ > "$NOTES/hung.$N"; exec sleep 120', PASS)
    assert rig.run("--detach").code == 0
    for call in range(1, 5):
        os.kill(driver_of(rig, rig.noted(f"hung.{call}")), signal.SIGKILL)
    assert (rig.cli("wait", "job", "--json").ending, rig.calls("developer")) == ((1, "crashed"), 4)


def test_a_fork_goes_on_from_an_earlier_round_with_another_agent_and_instruction(rig):
    rig.agent("other", FIX)
    rig.configure('echo "$N" > "round$N.txt"', PASS, rounds=2)
    assert rig.run().ending == (2, "max_iterations")
    tip = rig.git("rev-parse", "stretto/job")
    result = rig.cli(
        "fork", "job", "--round", "1", "--developer", "other", "--instruction", "Edit calc.py", "--id", "two", "--json"
    )
    assert (result.ending, result.json["forked_from"]) == (
        DONE,
        {"run": "job", "round": 1, "instruction": "Edit calc.py", "agents": ["other"]},
    )
    assert [name for name in rig.files("stretto/two") if "round" in name] == ["round1.txt"]
    assert "Edit calc.py" in rig.prompt("other") and "round1.txt" in rig.prompt("reviewer")
    assert rig.git("rev-parse", "stretto/job") == tip
    assert "judge its own work" in rig.cli("fork", "job", "--developer", "other", "--reviewer", "developer").err
    assert rig.cli("fork", "job", "--id", "job").code == 1


def test_the_python_handle(rig, monkeypatch):
    review = f"if [ $STRETTO_ROLE = worker ]; then echo Fine; else {PASS}; fi"
    rig.configure(f"((N == 1)) && ask-user Which? > which.txt; {FIX}", review, check=None)
    rig.detached = True
    for name, value in rig.env.items():
        monkeypatch.setenv(name, value)

    async def main():
        started = await stretto.start(
            "@make add work", checks=[QUICK], pipeline=rig.pipeline, id="job", human_gate=True
        )
        handle = await stretto.attach(started.id)
        async for event in handle.events():
            if event.kind == "question":
                break
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(handle.wait(), 0.1)
        await handle.pause()
        assert (await handle.status()).status == "paused"
        await handle.interject("Use tabs")
        await handle.answer("That")
        assert await handle.ask("How is it going?") == "Fine"
        await handle.resume()
        assert (await handle.wait()).reason == "approval_pending"
        await handle.approve()
        run = await handle.wait()
        with pytest.raises(stretto.StrettoError, match="is done"):
            await handle.stop()
        fork = await handle.fork(round=0, instruction="Once more")
        assert (await fork.wait()).data["forked_from"]["instruction"] == "Once more"
        return run

    run = asyncio.run(main())
    assert isinstance(run, stretto.RunState) and (run.status, run.verified, run.goal) == (
        "done",
        True,
        "@make add work",
    )
    assert (rig.show("which.txt"), states(run.data)) == ("That\n", ["delivered"])
    assert all(getattr(stretto, name).__doc__ for name in stretto.__all__)


SENSELESS = [
    (["interject", "job", "More"], "is done"), (["pause", "job"], "is done"), (["stop", "job"], "is done"),
    (["answer", "job", "Yes"], "no open question"), (["answer", "held", "Yes"], "no open question"),
    (["interject", "held", " "], "empty"), (["ask", "job", ""], "empty"), (["pause", "held"], "nothing to pause"),
    (["interject", "nope", "x"], "no run"), (["pause", "nope"], "no run"), (["stop", "nope"], "no run"),
    (["fork", "job", "--round", "7"], "finished 1 round"), (["resume", "held", "--budget-usd", "-1"], "more than zero"),
]  # fmt: skip


def test_steering_that_makes_no_sense_is_refused(rig):
    rig.configure(FIX, PASS)
    rig.run()
    rig.run("--human-gate", id="held")
    for command, cause in SENSELESS:
        result = rig.cli(*command)
        assert (result.code, result.out) == (1, "") and cause in result.err, command
