"""What the sandbox adds to the start of a process, with each back end that works here.

.venv/bin/python benchmarks/sandbox.py

`true` is run as a check is, from the making of its rules, home and proxy to their removal. The sandboxed and the
unconfined starts alternate.
"""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from figures import row

from stretto.runtime import driver
from stretto.runtime.async_store import AsyncStore
from stretto.store.home import Home
from stretto.store.logs import Log
from stretto.store.redaction import Masker
from stretto.store.store import NewRun, Store
from stretto.workspace.processes.launcher import Launcher
from stretto.workspace.project import Project
from stretto.workspace.sandbox import settings
from stretto.workspace.sandbox.needs import Needs
from stretto.workspace.workdir import Workdir

REPEATS = 50


async def milliseconds(workdir, log, choice):
    os.environ[settings.CHOICE] = choice
    began = time.perf_counter()
    finished = await workdir.execute(["true"], dict(os.environ), Needs(), log)
    assert finished.code == 0, finished.output
    return (time.perf_counter() - began) * 1000


async def main(folder):
    (folder / "project").mkdir()

    async def flow(run):
        async with Launcher(run, None) as launcher:
            workdir = Workdir(launcher, Project(str(folder / "project"), sandbox=settings.Sandbox("required")), "check")
            await workdir.prepare()
            log = Log(folder / "log", run.masker)
            for name in [backend.name for backend in settings.BACKENDS if not backend.problem()]:
                ours = []
                theirs = []
                for _ in range(REPEATS):
                    ours.append(await milliseconds(workdir, log, name))
                    theirs.append(await milliseconds(workdir, log, "none"))
                bare = statistics.median(theirs)
                added = statistics.median(ours) - bare
                row(f"Added to a process's start by {name}", added, "ms", "The start alone", bare, at_most=100)

    async with AsyncStore.open(store := Store(Home(folder / "home"))) as async_store:
        await driver.drive(
            async_store, driver.create(store, NewRun("bench", "function", "", {}, {}, {})), Masker(), flow
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
