"""One agent, one turn; or one command."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from stretto.core.events import Json
from stretto.core.outcomes import Halt
from stretto.core.text import duration
from stretto.flows import in_place
from stretto.flows.agent_pool import AgentPool
from stretto.flows.spec import ModeSettings
from stretto.runtime.run import Attempt
from stretto.runtime.view import describe, transcript_text
from stretto.workspace.processes.launcher import CannotStart


@dataclass(frozen=True)
class Question(ModeSettings):
    """The settings of `ask`."""

    subject: str  # the run that it is about


@dataclass(frozen=True)
class Command(ModeSettings):
    """What is run in place of any agent."""

    command: tuple[str, ...]

    def masked(self, mask: Callable[[str], str]) -> Self:
        return replace(self, command=tuple(map(mask, self.command)))


async def call(pool: AgentPool) -> None:
    await _answer(pool, "call", dict)


async def ask(pool: AgentPool) -> None:
    """A question about another run, which the agent learns of from that run's journal."""
    store = pool.run.store
    subject = Question.of(pool.spec).subject

    def about() -> Json:
        return {"run": describe(store, subject), "journal": transcript_text(store, subject, stamped=True)}

    await _answer(pool, "ask", about)


async def _answer(pool: AgentPool, template: str, variables: Callable[[], Json]) -> None:
    """Takes another turn, with fresh `variables`, for as long as amendments come."""
    run = pool.run
    async with pool.view() as workdir:
        while True:
            outcome = await pool.turn_step_or_halt(workdir, "worker", template, **variables())
            if await run.close_inbox(pool.seen):
                break
    run.record_once("answer", "", answer=outcome.answer)


async def command(pool: AgentPool) -> None:
    """The user's own, in their folder and environment. It may not be safe to repeat, so it never is."""
    run = pool.run
    spec = pool.spec
    words = Command.of(spec).command

    async def execute(attempt: Attempt) -> Json:
        if attempt.count("process"):
            return {"error": "COMMAND_FAILED", "output": "", "message": "The command was interrupted."}
        env = os.environ | {"STRETTO_RUN": run.id, "STRETTO_TASK": run.store.get(run.id).facts["task"]}
        try:
            done = await pool.launcher.shell(words, Path(spec.project.repository), env, run.log("command.log"))
        except CannotStart as error:
            return {"error": "HANDLER_ERROR", "output": str(error), "message": f"{error}."}
        if done.code is None:
            late = f"The command took more than {duration(run.limits.check_timeout)}."
            return {"error": "COMMAND_TIMEOUT", "output": done.output, "message": late}
        failure = {"error": "COMMAND_FAILED", "message": f"The command exited {done.code}."}
        return {"error": None, "output": done.output} | (failure if done.code else {})

    async with in_place.undoable(run, in_place.watch_of(spec, spec.project.repository)):
        result = await run.once("command", Json, execute)
    run.record_once("answer", "", answer=result["output"], error_code=result["error"])
    if result["error"]:
        raise Halt("agent_failed", result["message"], "`stretto ledger retry` proposes its task again.")
