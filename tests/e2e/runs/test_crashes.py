"""`kill -9`, Ctrl-C and a second process."""

import os
import shutil
import signal

import psutil
import pytest
from support.rig import DONE, FIX, HANG, HOLD, OBJECT_ONCE, PASS, QUICK, STRAY, TOUCH, alive, kill, until

STUCK_IN_ROUND_2 = f"""case $N in
  1) {FIX};;
  2) echo one > committed.txt; git add .; git commit -qm One; echo two > loose.txt
     {STRAY}
     {HANG};;
  *) {TOUCH};;
esac"""


@pytest.mark.parametrize("keeper_too", [False, True], ids=["driver", "driver-and-keeper"])
def test_kill_9_repeats_no_finished_step_and_loses_no_edit(rig, keeper_too):
    rig.env["TMPDIR"] = str(scratch := rig.root / "tmp")
    scratch.mkdir()
    rig.configure(STUCK_IN_ROUND_2.replace(STRAY, "") if keeper_too else STUCK_IN_ROUND_2, OBJECT_ONCE)
    process = rig.start_run()
    orphan = rig.noted("hung")
    until(lambda: any((event["data"]["process"] or "").startswith(f"{orphan}@") for event in rig.events("process")))
    if keeper_too:
        process.send_signal(signal.SIGSTOP)
        for keeper in psutil.Process(process.pid).children():
            keeper.kill()
    kill(process)
    assert rig.status()["status"] == "interrupted" and rig.cli("wait", "job").code == 2
    shutil.rmtree(scratch)
    cleaned = rig.cli("gc", "--older-than", "0").out
    assert "Kept worktree" in cleaned and "Kept branch stretto/job" in cleaned and "Removed" not in cleaned
    if keeper_too:
        assert alive(orphan)
    assert (rig.resume().ending, rig.calls("developer"), rig.calls("reviewer")) == (DONE, 3, 2)
    assert not alive(orphan) and (keeper_too or not alive(rig.noted("stray")))
    assert (rig.show("committed.txt"), rig.show("loose.txt")) == ("one\n", "two\n")
    assert "cut short" in rig.prompt("developer", 3)
    assert (rig.run().ending, rig.calls("developer")) == (DONE, 3)


def test_agents_end_with_a_driver_that_is_killed(rig):
    rig.configure(f"{STRAY}\n{HANG}", PASS)
    process = rig.start_run()
    pids = rig.noted("hung"), rig.noted("stray")
    kill(process)
    until(lambda: not any(map(alive, pids)))


def test_of_two_resumes_one_drives(rig):
    count = f'echo "$STRETTO_ROLE" >> {rig.notes}/steps'
    review = f"{count}; if ((N == 1)); then echo '# meddled' >> calc.py; {HANG}; fi; {HOLD}; {PASS}"
    rig.configure(f"{count}; {FIX}", review, check=f"{count}; {QUICK}")
    process = rig.start_run()
    rig.noted("hung")
    kill(process)
    resumes = [rig.start("resume", "job", "--json") for _ in range(2)]
    until(lambda: all("Run job" in resume.files[1].read_text() for resume in resumes))
    rig.release()
    assert [rig.finish(resume).ending for resume in resumes] == [DONE, DONE]
    assert rig.noted("steps").split() == ["check", "developer", "check", "reviewer", "reviewer"]
    assert "meddled" not in rig.show("calc.py")


def test_the_same_id_never_starts_a_second_run(rig):
    rig.configure(FIX, PASS)
    runs = [rig.start_run() for _ in range(3)]
    assert ([rig.finish(run).ending for run in runs], rig.calls("developer")) == ([DONE] * 3, 1)
    other = rig.run(goal="Something else")
    assert other.code == 1 and "different goal" in other.err
    assert "frozen" in rig.run("--check", "true").err


@pytest.mark.parametrize("number, code", [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_ctrl_c_leaves_a_resumable_run(rig, number, code):
    rig.configure(f"if ((N == 1)); then echo half > half.txt; {STRAY}\n{HANG}; fi; {FIX}", PASS)
    process = rig.start_run()
    hung = rig.noted("hung")
    os.kill(process.pid, number)
    result = rig.finish(process)
    assert (result.code, result.json["status"], alive(hung), alive(rig.noted("stray"))) == (
        code,
        "interrupted",
        False,
        False,
    )
    assert rig.show("half.txt", result.json["commit"]) == rig.show("half.txt") == "half\n"
    resumed = rig.resume()
    assert (resumed.ending, resumed.json["rounds"]) == (DONE, 1)
