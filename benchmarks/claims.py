"""Many processes drain one ledger in PostgreSQL, beside the bare SKIP LOCKED statement, with every commit synced.

    .venv/bin/python benchmarks/claims.py [TASKS] [CLAIMERS]

It starts a server of its own, so `initdb` must be on the PATH. The sides take turns, a tenth of the tasks at a time.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import psycopg
from figures import row

from stretto import Ledger
from stretto.cluster.postgres import LocalPostgres

TURNS = 10
TABLE = """CREATE TABLE queue (id BIGINT PRIMARY KEY, owner TEXT);
CREATE INDEX ON queue (id) WHERE owner IS NULL;
INSERT INTO queue SELECT generate_series(1, {});
ANALYZE queue"""
BARE = """UPDATE queue SET owner = %s
WHERE id = (SELECT id FROM queue WHERE owner IS NULL ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id"""


def claimer(name, pipe):
    """It is told a side and a number of claims, and answers with what it got and the processor time that took."""
    with Ledger() as ledger, psycopg.connect(os.environ["STRETTO_STORE"], autocommit=True) as connection:
        sides = {
            "Stretto": lambda: ledger.claim(name, "code").task_id,
            "bare": lambda: connection.execute(BARE, [name]).fetchone()[0],
        }
        pipe.send(None)
        for side, times in iter(pipe.recv, None):
            began = time.process_time()
            pipe.send(([sides[side]() for _ in range(times)], time.process_time() - began))


def server_seconds(server):
    postmaster = psutil.Process(int((server.folder / "data/postmaster.pid").read_text().split()[0]))
    return sum(sum(each.cpu_times()[:4]) for each in (postmaster, *postmaster.children()))


def main(server, tasks, claimers):
    os.environ |= {"STRETTO_STORE": server.url, "STRETTO_HOME": "home"}
    with Ledger() as ledger, psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(TABLE.format(tasks))
        began = time.perf_counter()
        ledger.submit_many({"task_id": f"t{n}", "payload": {"type": "code", "summary": "Do it"}} for n in range(tasks))
        print(f"(loaded {tasks:,} in {time.perf_counter() - began:.0f} s)", flush=True)

    pipes = [multiprocessing.Pipe() for _ in range(claimers)]
    for number, (_, theirs) in enumerate(pipes):
        multiprocessing.Process(target=claimer, args=(f"agent{number}", theirs), daemon=True).start()
    for ours, _ in pipes:
        ours.recv()
    got = {"Stretto": [], "bare": []}
    wall = Counter()
    in_clients = Counter()
    in_server = Counter()
    for turn in range(TURNS):
        for side in got:
            began = time.perf_counter()
            used = server_seconds(server)
            for number, (ours, _) in enumerate(pipes):
                ours.send((side, len(range(turn * claimers + number, tasks, TURNS * claimers))))
            for ours, _ in pipes:
                ids, seconds = ours.recv()
                got[side] += ids
                in_clients[side] += seconds
            wall[side] += time.perf_counter() - began
            in_server[side] += server_seconds(server) - used

    for side, ids in got.items():
        cost = f"{in_clients[side] / tasks * 1000:.2f} ms of processor in the claimer"
        cost += f" and {in_server[side] / tasks * 1000:.2f} in the server"
        print(f"{side}: {tasks / wall[side]:,.0f} claims a second, {len(ids) - len(set(ids))} double; {cost}")
    ours, bare = (wall[side] / tasks * 1000 for side in got)
    row(
        f"A claim, as {claimers} drain {tasks:,} tasks in PostgreSQL",
        ours,
        "ms",
        "Bare `SKIP LOCKED`",
        bare,
        ratios=[3],
    )
    row("Double claims among those", tasks - len(set(got["Stretto"])), "", at_most=0)
    with Ledger() as ledger:
        assert len(set(got["Stretto"])) == tasks and ledger.claim("last", "code") is None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as data:
        os.chdir(scratch)
        with LocalPostgres(Path(data)) as postgres:
            main(postgres, *map(int, [*sys.argv[1:], *["100000", "32"][len(sys.argv) - 1 :]]))
