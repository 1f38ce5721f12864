"""A swarm on four workers beside the same on one, and how long a run is without a host.

    .venv/bin/python benchmarks/cluster.py

It starts PostgreSQL and Temporal's development server, so both must be installed.
"""

import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from figures import row

from stretto.cluster.local import STRETTO, LocalWorker, servers

BRANCHES = 32
AGENT_SECONDS = 3
TAKEOVERS = 3
AGENTS = {"slow": f"sleep {AGENT_SECONDS}; echo An answer", "stuck": 'pwd >> "$BEGUN"; exec sleep 600'}


def prepare(folder):
    agents = {
        name: {"runtime": "custom", "binary": "sh", "cli_flags": ["-c", script], "env": {"BEGUN": f"{folder}/begun"}}
        for name, script in AGENTS.items()
    }
    (project := folder / "project").mkdir()
    (project / "stretto.yaml").write_text(json.dumps({"agents": agents, "sandbox": "none"}))
    git = "git -c user.name=Benchmark -c user.email=benchmark@localhost"
    script = f"git init -q && git add -A && {git} commit -qm Start && git clone -q --bare . ../remote.git"
    subprocess.run(f"{script} && git remote add origin ../remote.git", shell=True, cwd=project, check=True)
    for name, size in (("many", BRANCHES), ("one", 1)):
        (folder / name).mkdir()
        for number in range(size):
            (folder / name / f"q{number}.prompt").write_text(f"Question {number}")


@contextmanager
def fleet(folder, env, size, capacity):
    """On a queue of its own. Yields its workers, and a function that starts a swarm on them."""
    homes = Path(tempfile.mkdtemp(dir=folder))
    env = env | {"STRETTO_QUEUE": homes.name}
    options = f"--capacity={capacity}", f"--pipeline={folder}/project/stretto.yaml"
    workers = [LocalWorker(homes / f"w{number}", env, *options) for number in range(size)]

    def swarm(specs, agent, *flags):
        argv = [*STRETTO, "swarm", "--cluster", f"--specs={folder / specs}", f"--agents={agent}", "--fanout=8"]
        argv += ["--no-verify", "--no-synthesis", *flags]
        subprocess.run(argv, cwd=folder / "project", env=env, check=True, capture_output=True)

    try:
        for worker in workers:
            worker.wait()
        yield workers, swarm
    finally:
        for worker in workers:
            worker.stop()


def swarm_seconds(folder, env, size):
    with fleet(folder, env, size, capacity=1) as (_, swarm):
        began = time.perf_counter()
        swarm("many", "slow")
        return time.perf_counter() - began


def takeover_seconds(folder, env, number):
    """Until the agent is at work again on the other worker."""
    (begun := folder / "begun").write_text("")

    def await_agents(count):
        while len(folders := begun.read_text().splitlines()) < count:
            time.sleep(0.01)
        return Path(folders[-1])

    with fleet(folder, env, 2, capacity=4) as (workers, swarm):
        swarm("one", "stuck", "--detach")
        place = await_agents(1)
        next(each for each in workers if place.is_relative_to(each.home)).process.send_signal(number)
        began = time.perf_counter()
        await_agents(2)
        return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as name, servers(folder := Path(name).resolve()) as variables:
        env = os.environ | variables | {"STRETTO_HOME": str(folder / "home")}
        prepare(folder)
        one, four = (swarm_seconds(folder, env, size) for size in (1, 4))
        row("A swarm on four workers", four, "s", "On one", one, ratios=[1 / 3.5])
        for what, number in (("is killed", signal.SIGKILL), ("falls silent", signal.SIGSTOP)):
            times = [takeover_seconds(folder, env, number) for _ in range(TAKEOVERS)]
            row(f"Takeover from a worker that {what}", max(times), "s", at_most=15)


if __name__ == "__main__":
    main()
