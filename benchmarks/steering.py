"""How fast a pause takes hold from another process, by depth, and what a waiting run costs.

.venv/bin/python benchmarks/steering.py
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import psutil
from figures import row

import stretto
from stretto.core.limits import Limits
from stretto.runtime import driver
from stretto.runtime.async_store import AsyncStore
from stretto.runtime.scheduler import TaskScheduler
from stretto.store.home import Home
from stretto.store.redaction import Masker
from stretto.store.store import NewRun, Store
from stretto.store.tasks import NewTask
from stretto.workspace.processes.launcher import Launcher

STRETTO = Path(sys.executable).with_name("stretto")
PAUSES = 200
WATCHED_SECONDS = 30
LIMITED = """#!/bin/sh
echo '{"failure": "quota", "retry_after": 3600}' > "$STRETTO_USAGE"; exit 1
"""


async def drive_chain(depth):
    """Runs nested `depth` deep. The last has a process, whose pid is printed."""

    def level(remaining):
        async def flow(run):
            async with Launcher(run) as launcher:

                async def work(_):
                    argv = ["sh", "-c", "echo $$; exec sleep 600"]
                    async with launcher.start(argv, Path("/"), os.environ, lambda text: os.write(1, text)) as process:
                        return await process.wait()

                if remaining > 1:
                    board = TaskScheduler(run, "call", lambda _, child: level(remaining - 1)(child))
                    await board.work([NewTask("child", {"goal": "Wait"})])
                else:
                    await run.step("work", int, work)

        return flow

    async with AsyncStore.open(Store(Home.from_environment())) as async_store:
        lease = driver.create(async_store.store, NewRun(f"depth-{depth}", "call", "Wait", {}, asdict(Limits()), {}))
        await driver.drive(async_store, lease, Masker(), level(depth))


async def pause_times(depth):
    with subprocess.Popen([sys.executable, __file__, str(depth)], stdout=subprocess.PIPE) as process:
        leaf = psutil.Process(int(process.stdout.readline()))
        handle = await stretto.attach(f"depth-{depth}")
        times = []
        for _ in range(PAUSES):
            await asyncio.sleep(random.uniform(0, 0.03))  # so as not to keep step with the driver's poller
            began = time.perf_counter()
            await handle.pause()
            while leaf.status() != psutil.STATUS_STOPPED:
                pass
            times.append((time.perf_counter() - began) * 1000)
            await handle.resume()
        process.kill()
    return statistics.quantiles(times, n=20)[-1]


async def waiting(folder):
    """The share of a core that a rate-limited run's processes use, and the calls that it makes meanwhile."""
    (agent := folder / "limited").write_text(LIMITED)
    agent.chmod(0o755)
    (folder / "stretto.yaml").write_text(json.dumps({"agents": {"a": {"runtime": "custom", "binary": str(agent)}}}))
    with subprocess.Popen([STRETTO, "call", "a", "Go", "--id", "idle"], cwd=folder, stderr=subprocess.PIPE) as process:
        while b"waiting until" not in process.stderr.readline():
            assert process.poll() is None
        handle = await stretto.attach("idle")
        root = psutil.Process(process.pid)

        async def used():
            seconds = sum(sum(each.cpu_times()[:2]) for each in (root, *root.children(recursive=True)))
            return seconds, (await handle.status()).usage["calls"]

        before = await used()
        await asyncio.sleep(WATCHED_SECONDS)
        after = await used()
        process.terminate()
    return (after[0] - before[0]) / WATCHED_SECONDS, after[1] - before[1]


async def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STRETTO_HOME"] = f"{folder}/home"
        shallow = await pause_times(1)
        deep = await pause_times(10)
        row("A pause, ten levels deep", deep, "ms", "One level", shallow, at_most=50)
        share, calls = await waiting(Path(folder))
        row("A waiting run", 100 * share, "% of a core", at_most=2)
        row("Its calls meanwhile", calls, "", at_most=0)


if __name__ == "__main__":
    asyncio.run(drive_chain(int(sys.argv[1])) if sys.argv[1:] else main())
