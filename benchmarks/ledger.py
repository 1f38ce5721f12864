"""The ledger beside MAC 0.5.0, turn about in one run, in a git repository and with every write synced.

    .venv/bin/python benchmarks/ledger.py [--quick]

`--quick` leaves out the ledgers of a million tasks, which take minutes to load and 2 GB of disk.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import row
from peers import PEERS, STRETTO, install_peers, measure

from stretto import Ledger, Payload, Task

SOME = 10_000
MANY = 1_000_000
TURNS = 10
# It reads a line that says what to do how often, and answers with the time of each.
MAC = """
import sys, time
from mac.protocol.messages import TaskPayload, TaskTransfer
from mac.registry import Registry
from mac.storage.sqlite import SQLiteStorage

registry, ids = Registry(SQLiteStorage("mac.db")), iter(range(10**9))
def submit():
    payload = TaskPayload(type="write_code", summary="Do the work")
    assert registry.submit_task(TaskTransfer(task_id=f"t{next(ids)}", source_agent_id="planner", payload=payload))
def claim():
    assert registry.claim_next_task(agent_id="coder", capability="write_code")
for name, times in map(str.split, sys.stdin):
    taken = []
    for _ in range(int(times)):
        began = time.perf_counter()
        globals()[name]()
        taken.append(time.perf_counter() - began)
    print(*taken, flush=True)
"""


def task(number, depends_on=()):
    payload = Payload(type="write_code", summary="Do the work")
    return Task(task_id=f"t{number}", source_agent_id="planner", payload=payload, depends_on=list(depends_on))


def timed(action, times):
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        assert action()
        taken.append(time.perf_counter() - began)
    return taken


def claims(ledger, times):
    return timed(lambda: ledger.claim("coder", "write_code"), times)


def report(name, ours, theirs, beside, *ratios):
    row(name, ours * 1000, "ms", beside, theirs * 1000, ratios=ratios)


def turn_about(ours, theirs):
    """The mean of each side's turn. Of the turns, the median counts."""
    turns = [(statistics.fmean(ours()), statistics.fmean(theirs())) for _ in range(TURNS)]
    return map(statistics.median, zip(*turns, strict=True))


def main(folder):
    os.chdir(folder)
    os.environ["STRETTO_HOME"] = str(folder / "home")
    setup = "git init -q && git -c user.name=b -c user.email=b@example.invalid commit -q --allow-empty -m Start"
    subprocess.run(setup, shell=True, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([PEERS / "python", "-c", MAC], **pipes) as peer, Ledger("some.db") as ledger:

        def mac(name, times):
            print(name, times, file=peer.stdin, flush=True)
            return list(map(float, peer.stdout.readline().split()))

        ids = iter(range(SOME))
        batch = SOME // TURNS
        submits = turn_about(lambda: timed(lambda: ledger.submit(task(next(ids))), batch), lambda: mac("submit", batch))
        report("Submitting a task, from Python", *submits, "MAC", 1 / 3)
        both = turn_about(lambda: claims(ledger, 100), lambda: mac("claim", 1))
        report("A claim among 10,000 tasks, from Python", *both, "MAC", 1 / 500, 1 / 1000)

        claim = ["claim", "--agent-id", "coder", "--capability", "write_code"]
        ours = [STRETTO, "ledger", *claim, "--db", "some.db"]
        theirs = [PEERS / "mac-agent", *claim]
        both = turn_about(lambda: measure(ours)[:1], lambda: measure(theirs)[:1])
        report("The same, from the shell", *both, "MAC", 1 / 8)

        # Those that are blocked come first, so that a scan would have to pass them all.
        for name, blocked in () if "--quick" in sys.argv else (("all ready", 0), ("99% blocked", MANY - SOME)):
            with tempfile.TemporaryDirectory(dir=folder) as scratch, Ledger(Path(scratch, "many.db")) as large:
                began = time.perf_counter()
                large.submit_many(task(number, ["unfinished"] * (number < blocked)) for number in range(MANY))
                print(f"(loaded {MANY:,} in {time.perf_counter() - began:.0f} s)")
                both = turn_about(lambda: claims(large, 200), lambda: claims(ledger, 200))
                report(f"A claim among 1,000,000, {name}", *both, "Among 10,000", 2)


if __name__ == "__main__":
    install_peers()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
