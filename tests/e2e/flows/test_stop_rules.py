"""Every way in which a loop halts, and how a person takes it from there."""

import pytest
from support.rig import DONE, FIX, HANG, OBJECT, PASS, PYTEST, TOUCH, alive


def halted(rig, reason, *args):
    result = rig.run(*args)
    run = result.json
    assert (result.code, run["status"], run["reason"]) == (2, "halted", reason)
    assert run["message"] and "stretto " in run["next_step"]
    assert rig.git("rev-parse", run["branch"]).strip() == run["commit"]
    return run


def test_the_cap_can_be_raised(rig):
    rig.configure(f"((N == 3)) && {FIX}; {TOUCH}", PASS, rounds=2)
    halted(rig, "max_iterations")
    assert (rig.run().ending, rig.resume().ending) == ((2, "max_iterations"), (2, "max_iterations"))
    assert rig.calls("developer") == 2
    assert (rig.resume("--max-iterations", "3").ending, rig.calls("developer")) == (DONE, 3)


def test_the_wall_clock_ends_a_turn_and_keeps_its_edits(rig):
    rig.configure(f"if ((N == 1)); then echo half > half.txt; {HANG}; fi; {FIX}", PASS)
    halted(rig, "wall_clock", "--wall-clock", "4s")
    assert not alive(rig.noted("hung")) and rig.show("half.txt") == "half\n"
    assert (rig.resume().ending, rig.calls("developer")) == ((2, "wall_clock"), 1)
    assert rig.resume("--wall-clock", "1h").ending == DONE


@pytest.mark.parametrize("check", ["false", "true"])
def test_changing_nothing_stops_early(rig, check):
    rig.configure("echo 'Working on it.'", PASS, check=check, rounds=10)
    halted(rig, "no_change")
    assert (rig.calls("developer"), rig.calls("reviewer")) == (2, 0)


def test_steady_progress_runs_to_the_end(rig):
    test = "import pytest\nfrom level import LEVEL\n\n\n@pytest.mark.parametrize('n', range(5))\n"
    rig.replace_project(
        {"level.py": "LEVEL = 0\n", "test_level.py": test + "def test_level(n):\n    assert LEVEL > n\n"}
    )
    rig.configure("echo \"LEVEL = $N\" > level.py; echo 'Working on it.'", PASS, check=PYTEST, rounds=8)
    result = rig.run()
    assert (result.ending, result.json["rounds"]) == (DONE, 5)


def test_the_same_failure_is_a_plateau(rig):
    rig.configure(TOUCH, PASS, check='echo "boom at $(date +%T.%N)"; exit $((RANDOM % 9 + 1))', rounds=10)
    assert halted(rig, "plateau")["rounds"] == 3
    assert (rig.resume().ending, rig.calls("developer")) == ((2, "plateau"), 4)


def test_going_back_to_earlier_code_is_oscillation(rig):
    rig.configure('echo "$((N % 2))" > notes.txt', PASS, rounds=10)
    assert halted(rig, "oscillation")["rounds"] == 3


def test_a_repeated_finding_is_a_stalemate(rig):
    rig.configure(f"{FIX}; {TOUCH}", OBJECT, rounds=10)
    run = halted(rig, "stalemate")
    assert (run["rounds"], run["verified"]) == (3, True)
    assert "Name the operands" in run["message"]
    assert "F1: Name the operands (raised in rounds 1, 2)" in rig.prompt("reviewer", 3)


def test_changing_findings_are_progress(rig):
    review = f'if ((N < 5)); then echo "- Handle case $N"; echo "VERDICT: findings"; else {PASS}; fi'
    rig.configure(f"{FIX}; {TOUCH}", review, rounds=10)
    result = rig.run()
    assert (result.ending, len(result.json["findings"])) == (DONE, 4)


def test_the_human_gate(rig):
    rig.configure(FIX, PASS)
    halted(rig, "approval_pending", "--human-gate")
    assert rig.resume().ending == (2, "approval_pending")
    assert rig.cli("land", "job").code == 1
    assert rig.cli("approve", "job", "--json").ending == DONE
    assert (rig.calls("developer"), rig.calls("reviewer"), rig.cli("approve", "job").code) == (1, 1, 1)


def test_approval_never_overrides_a_red_check(rig):
    rig.configure(TOUCH, PASS, rounds=1)
    halted(rig, "max_iterations")
    assert rig.cli("approve", "job").code == 1


@pytest.mark.parametrize("how", [(), ("--amend",)], ids=["commit", "amend"])
def test_a_person_may_mend_the_branch_of_a_halted_run(rig, how):
    rig.configure(TOUCH, PASS, rounds=1)
    halted(rig, "max_iterations")
    rig.git("checkout", "-q", "stretto/job")
    rig.write({"calc.py": "def add(a, b):\n    return a + b\n"})
    rig.git("commit", "-qam", "Mend", *how)
    assert "is checked out" in rig.resume().err
    rig.git("checkout", "-q", "main")
    assert (rig.resume().ending, rig.calls("developer"), rig.calls("reviewer")) == (DONE, 1, 1)
    assert "a + b" in rig.show("calc.py")
