"""One turn of one agent: its process, its timeout, and its record on disk and in the journal."""

import asyncio
from collections.abc import Iterable
from dataclasses import asdict, replace

from stretto.agents.agent import MAX_ANSWER, Adapter, Agent, Outcome, Request, Session
from stretto.agents.claude import Claude
from stretto.agents.codex import Codex
from stretto.agents.custom import Custom
from stretto.core.outcomes import Halt, Usage
from stretto.core.text import clip, duration, last_line, one_line
from stretto.runtime.run import Attempt, Run
from stretto.runtime.tasks import alongside
from stretto.store.redaction import secret_values
from stretto.workspace.place import Place
from stretto.workspace.processes import CannotStart

RUNTIMES: dict[str, type[Adapter]] = {"claude": Claude, "codex": Codex, "custom": Custom}
ACTIVITY_SECONDS = 0.2
ACTIVITY_BURST = 20  # the most that are journaled each time; the log has them all


def secrets_of(agents: Iterable[Agent]) -> list[str]:
    return [secret for agent in agents for secret in secret_values(RUNTIMES[agent.runtime].access_for(agent).env)]


async def take_turn(
    place: Place, attempt: Attempt, agent: Agent, role: str, prompt: str, session: Session | None = None
) -> Outcome:
    """Call within a step. Only a developer may write. A session that cannot go on gives way to a fresh one."""
    run = place.run
    if noted := attempt.last("session"):
        session = Session(**noted)
    if attempt.count("turn") > attempt.count("usage"):  # the driver died before it learnt the cost
        run.emit("usage", agent=agent.name, role=role, **asdict(Usage()))
    request = Request(prompt, place.cwd, place.scratch, role != "developer", session)
    outcome = await _turn(place, agent, role, request)
    if session and outcome.failure in ("session", "context", "crash"):
        run.emit("note", text=f"The {role}'s session could not go on ({outcome.detail}); starting a fresh one.")
        outcome = await _turn(place, agent, role, replace(request, session=None))
    return outcome


def failed(run: Run, agent: Agent, role: str, outcome: Outcome) -> Halt:
    advice = {
        "login": f"Log in to {agent.runtime} again or check its key",
        "rate_limit": "Wait for the provider's limit to reset",
        "context": "Its prompt is too long for the model. Use a larger one in a new run, or free some context",
    }.get(outcome.failure or "", f"See its output in {run.store.home.logs(run.id)} and fix the cause")
    message = f"The {role}, {agent}, failed: {outcome.detail.rstrip('.')}."
    return Halt("agent_failed", message, f"{advice}, then `stretto resume {run.id}`.")


async def _turn(place: Place, agent: Agent, role: str, request: Request) -> Outcome:
    run, kind = place.run, RUNTIMES[agent.runtime]
    with run.log(f"{role}.prompt.md") as prompt:
        prompt.write(request.prompt.encode(errors="replace"))
    with run.log(f"{role}.out") as output, run.log(f"{role}.err") as errors:
        adapter = kind(agent, kind.access_for(agent), request, output)
        env = place.environment(adapter.access.env, role) | adapter.environment()
        journal = _Journal(run, adapter, role)
        run.emit("turn", agent=agent.name, role=role, prompt=str(prompt.path), output=str(output.path))
        code = None
        try:
            async with (
                place.launcher.start(adapter.argv(), request.cwd, env, adapter.feed, errors.write) as process,
                alongside(journal.follow()),
            ):
                try:
                    async with asyncio.timeout(run.limits.turn_timeout):
                        outcome = await adapter.converse(process)
                except TimeoutError:
                    outcome = Outcome(
                        failure="timeout", detail=f"it took more than {duration(run.limits.turn_timeout)}"
                    )
                await adapter.wind_down(process)
            code = await process.wait()
        except CannotStart as error:
            outcome = Outcome(failure="crash", detail=str(error))
        finally:
            journal.settle()
    if outcome is None:
        cause = last_line(errors.excerpt(4000)) or last_line(output.excerpt(4000)) or "no output"
        outcome = Outcome(failure="crash", detail=f"it exited {code}{'' if code else ' with no answer'} ({cause})")
    answer = clip(run.masker.text(outcome.answer or adapter.partial_answer()), MAX_ANSWER + 100)
    return Outcome(answer, outcome.failure, one_line(run.masker.text(outcome.detail), 400), adapter.session)


class _Journal:
    """Copies what an adapter has learnt into the journal, at a bounded rate."""

    def __init__(self, run: Run, adapter: Adapter, role: str) -> None:
        self._run, self._adapter, self._role = run, adapter, role
        self._session = adapter.session

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(ACTIVITY_SECONDS)
            self._copy()

    def settle(self) -> None:
        usage = self._adapter.usage()
        self._copy()
        self._run.emit("usage", agent=self._adapter.agent.name, role=self._role, **asdict(usage))

    def _copy(self) -> None:
        adapter = self._adapter
        if adapter.session and adapter.session != self._session:
            self._session = adapter.session
            self._run.emit("session", **asdict(adapter.session))
        for item in adapter.activity[-ACTIVITY_BURST:]:
            text = self._run.masker.text(item["text"][:50_000]).replace(f"{adapter.request.cwd}/", "")
            self._run.emit("activity", **item | {"role": self._role, "text": one_line(text)})
        adapter.activity.clear()
