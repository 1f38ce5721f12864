"""One agent, one turn."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from stretto.agents.agent import Outcome
from stretto.agents.turn import failed, take_turn
from stretto.flows.spec import Spec
from stretto.runtime.run import Attempt, Run
from stretto.runtime.tasks import uninterrupted
from stretto.workspace.place import Place
from stretto.workspace.processes import Launcher
from stretto.workspace.worktree import Worktree


async def call(run: Run, spec: Spec) -> None:
    agent = spec.agents["worker"]
    async with Launcher(run) as launcher:

        async def turn(attempt: Attempt) -> Outcome:
            run.emit("phase", facts={"phase": "answering"})
            async with _place(launcher, spec) as place:
                return await take_turn(place, attempt, agent, "worker", run.goal)

        while (outcome := await run.step("turn", Outcome, turn)).failure:
            run.halt(failed(run, agent, "worker", outcome))
        run.say("answer", "", answer=outcome.answer)


@asynccontextmanager
async def _place(launcher: Launcher, spec: Spec) -> AsyncIterator[Place]:
    """In a repository, a throwaway copy of it, since a custom agent cannot be kept from writing."""
    if spec.base:
        worktree = Worktree(launcher, replace(spec.project, commands=()), "work")
        try:
            await worktree.show(spec.base)
            worktree.cwd.mkdir(parents=True, exist_ok=True)
            yield worktree
        finally:
            await uninterrupted(worktree.remove())
    else:
        place = Place(launcher, "work", Path(spec.project.repository))
        place.scratch.mkdir(parents=True, exist_ok=True)
        try:
            await place.reserve_port()
            yield place
        finally:
            shutil.rmtree(place.scratch.parent)
