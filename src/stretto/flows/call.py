"""One agent, one turn."""

import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from stretto.agents.agent import Outcome
from stretto.flows.prompts import render
from stretto.flows.seats import Seats
from stretto.flows.spec import Spec
from stretto.runtime.run import Attempt, Run
from stretto.runtime.tasks import uninterrupted
from stretto.runtime.view import describe
from stretto.workspace.place import Place
from stretto.workspace.processes import Launcher
from stretto.workspace.worktree import Worktree


async def call(run: Run, spec: Spec) -> None:
    """Also answers a question about another run, which the agent learns of from that run's journal."""
    async with Launcher(run) as launcher:
        with Seats(run, spec) as seats:

            async def turn(attempt: Attempt) -> Outcome:
                run.emit("phase", facts={"phase": "answering"})
                async with _place(launcher, spec) as place:
                    return await seats.take(
                        place, attempt, "worker", _about(run, spec.subject) if spec.subject else run.goal
                    )

            while True:
                if (outcome := seats.note("worker", await run.step("turn", Outcome, turn))).failure:
                    run.halt(seats.failed("worker", outcome))
                elif await run.close_inbox(seats.seen):
                    break
        run.say("answer", "", answer=outcome.answer)


def _about(run: Run, subject: str) -> str:
    lines = [
        f"{time.strftime('%H:%M:%S', time.localtime(event.at))} {text}"
        for event in run.store.events(subject)
        for text in (event.data.get("text"), event.data.get("facts", {}).get("answer"))
        if text
    ]
    return render("ask", run=describe(run.store, subject), journal="\n".join(lines), question=run.goal)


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
        place = Place(launcher, spec.project, "work")
        place.shared.mkdir(parents=True, exist_ok=True)
        try:
            await place.reserve_port()
            yield place
        finally:
            shutil.rmtree(place.scratch.parent)
