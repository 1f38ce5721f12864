"""`stop` and `gc` work when little else does."""

import signal
import subprocess
import sys

import psutil
import pytest
from support.files import on_small_disk
from support.rig import FIX, HANG, PASS, STRETTO, alive, until

pytestmark = pytest.mark.slow

# A driver that suspends itself in the middle of a write to the store, once the file `go` is there.
SUSPENDS_IN_A_WRITE = """
import os, signal, threading, time
from stretto.store.home import Home
from stretto.store.store import Store

def suspend():
    while not os.path.exists({go!r}):
        time.sleep(0.01)
    with Store(Home.from_environment()).transaction():
        for _ in range({times}):
            signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)

threading.Thread(target=suspend, daemon=True).start()
from stretto.__main__ import main
main()
"""


@pytest.mark.parametrize(("times", "ending"), [(1, 2), (1000, -signal.SIGKILL)])
def test_stop_ends_a_run_whose_driver_is_suspended_with_the_store_locked(rig, times, ending):
    rig.configure(f"{FIX}; {HANG}", PASS)
    program = SUSPENDS_IN_A_WRITE.format(go=str(rig.notes / "go"), times=times)
    argv = [sys.executable, "-c", program, "run", "Fix", "--id", "job", "--pipeline", rig.pipeline]
    driver = subprocess.Popen(argv, cwd=rig.repo, env=rig.env)
    rig.started.append(driver)
    agent = rig.noted("hung")
    rig.release()
    until(lambda: psutil.Process(driver.pid).status() == psutil.STATUS_STOPPED)
    assert rig.cli("stop", "job", "--json").ending == (0, "stopped")
    assert driver.wait(60) == ending and not alive(agent) and "a + b" in rig.show("calc.py")


@pytest.mark.parametrize("driver", ["alive", "killed"])
def test_stop_and_gc_work_on_a_full_disk(rig, driver):
    rig.configure(f"{FIX}; echo logged; {HANG}", PASS)
    fill = f"cat /dev/zero >> {rig.state}/fill"
    script = f"""{STRETTO} run Fix --id job --pipeline {rig.pipeline} > /dev/null 2>&1 &
        until [ -s {rig.notes}/hung ]; do sleep 0.02; done
        {"kill -9 $!; wait" if driver == "killed" else ""}
        {fill}; stretto stop job; wait
        {fill}; stretto gc --older-than 0s; ls {rig.state}/logs; {STRETTO} status job | head -1"""
    assert on_small_disk(rig, script) == ["0 ", "0 ", "job stopped"]
    assert not alive(rig.noted("hung")) and "a + b" in rig.show("calc.py")


def test_edits_that_the_full_disk_has_no_room_to_commit_stay_in_the_worktree(rig):
    rig.configure(f"head -c 5000000 /dev/urandom > large; {HANG}", PASS, project_root=f"{rig.state}/repo")
    script = f"""cp -a {rig.repo} {rig.state}/repo; cd {rig.state}/repo
        {STRETTO} run Fix --id job --pipeline {rig.pipeline} > /dev/null 2>&1 &
        until [ -s {rig.notes}/hung ]; do sleep 0.02; done
        cat /dev/zero >> {rig.state}/fill; stretto stop job; wait; stretto gc
        {STRETTO} status job | head -2; find {rig.state}/worktrees -name large | wc -l"""
    stop, gc, status, message, kept = on_small_disk(rig, script)
    assert (stop, gc, status, kept) == ("0 ", "0 ", "job stopped", "1") and "/worktrees/job" in message
