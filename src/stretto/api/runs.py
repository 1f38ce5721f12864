"""Stretto from Python. A handle is a run's id and its store, so any process can hold one for any run."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from stretto.app.jobs import fork_and_ask, lifecycle, subtasks, verify_and_land
from stretto.app.planning.request import Request
from stretto.app.views import dashboard, run_details
from stretto.core.errors import StrettoError
from stretto.core.events import Event
from stretto.core.limits import DollarLimit
from stretto.core.outcomes import LIVE, Status
from stretto.core.validation import Count, Whole
from stretto.runtime import steering
from stretto.runtime.async_store import linked
from stretto.runtime.view import describe
from stretto.store.home import Home
from stretto.store.store import Store


@dataclass(frozen=True)
class RunState:
    """A run at one moment. `data` is the whole run object, as `--json` prints it."""

    id: str
    kind: str
    goal: str
    status: Status
    reason: str | None
    message: str | None
    branch: str | None
    commit: str | None
    rounds: int
    verified: bool
    answer: str | None
    amendments: list[dict[str, Any]]
    questions: list[dict[str, Any]]
    usage: dict[str, Any]
    children: list[dict[str, Any]]
    data: dict[str, Any] = field(repr=False)
    incomplete: bool = False  # whether stages or branches were left out
    shortfall: str | None = None  # what the result lacks, as a sentence


class Handle:
    """Reads and steers one run.

    It is made by `start` and `attach`. Dropping it, or cancelling a wait on it, does nothing to the run.
    """

    def __init__(self, id: str, home: Home) -> None:
        self.id = id
        self._home = home

    def __repr__(self) -> str:
        return f"<stretto.Handle {self.id}>"

    async def status(self) -> RunState:
        """Where the run stands, what it has spent, and what to do next."""
        return _state(await self._with_store(describe))

    async def wait(self) -> RunState:
        """Until the run ends or halts, or nothing drives it any longer."""
        async with linked(self._home) as link:
            return _state(await lifecycle.follow(link, self.id).finish())

    async def events(self, after: int = 0) -> AsyncIterator[Event]:
        """The journal from the event after this `seq`, for as long as the run goes on."""
        while True:
            # No task of this generator's own may outlive a `break` in its consumer, so it polls.
            live = (await self.status()).status in LIVE
            for event in await self._with_store(partial(Store.events, after=after)):
                after = event.seq
                yield event
            if not live:
                return
            await asyncio.sleep(0.2)

    async def log(self, after: Whole = 0, limit: Count = 1000) -> list[Event]:
        """The journal so far, from the event after this `seq`."""
        events: list[Event] = await self._with_store(run_details.log, after, limit)
        return events

    async def diff(self, round: Count | None = None) -> str:
        """The run's work as a patch, or that of one round. It is cut off at 10 MB."""
        span = round and await self._with_store(dashboard.span_of, round)
        return str(await self._with_store(run_details.bounded_diff, span or None))

    async def verify(self) -> RunState:
        """Run the recorded checks again on the recorded commit. Returns the run that did so."""
        async with linked(self._home) as link:
            return _state(await (await verify_and_land.verify(link, self.id)).finish())

    async def land(self, *, into: str | None = None, pr: bool = False) -> RunState:
        """Merge a done run, or open a pull request, if the merge passes its checks. Returns the run that tried."""
        async with linked(self._home) as link:
            return _state(await (await verify_and_land.land(link, self.id, into, pr)).finish())

    async def interject(self, text: str, *, now: bool = False, patient: bool = False) -> None:
        """Amend the goal. With `now`, the running turn is interrupted and goes on; a `patient` one waits for it."""
        await self._with_store(steering.interject, text, now, patient)

    async def pause(self) -> None:
        """Returns once every process beneath the run is frozen."""
        await self._with_store(steering.pause)

    async def resume(
        self,
        *,
        max_iterations: int | None = None,
        wall_clock: float | None = None,
        budget_usd: DollarLimit | None = None,
        budget_tokens: int | None = None,
        daily_usd: DollarLimit | None = None,
    ) -> None:
        """Lift a pause. A run that nothing drives goes on in the background, with any limits that are given."""
        request = Request(
            max_iterations=max_iterations,
            wall_clock=wall_clock,
            budget_usd=budget_usd,
            budget_tokens=budget_tokens,
            daily_usd=daily_usd,
            detach=True,
        )
        await self._with_store(steering.lift_pause)
        async with linked(self._home) as link:
            await (await lifecycle.resume(link, self.id, request)).detach()

    async def stop(self) -> None:
        """Returns once every process beneath the run has ended and its work is on its branch."""
        async with linked(self._home) as link:
            await lifecycle.stop(link, self.id)

    async def approve(self) -> None:
        """Accept what the run halted for. It goes on in the background."""
        async with linked(self._home) as link:
            await (await lifecycle.resume(link, self.id, Request(detach=True), approve=True)).detach()

    async def answer(self, text: str, *, question: int | None = None) -> None:
        """Answer the oldest open question beneath the run, or the one with this id."""
        await self._with_store(steering.answer, text, question)

    async def ask(self, question: str, *, agent: str | None = None) -> str:
        """A read-only agent's answer, from the run's journal."""
        async with linked(self._home) as link:
            run = await (await fork_and_ask.ask(link, self.id, question, agent)).finish()
        if run["status"] != "done":
            raise StrettoError(run["message"])
        return str(run["answer"])

    async def fork(
        self,
        *,
        round: int | None = None,
        instruction: str | None = None,
        developer: str | None = None,
        reviewer: str | Sequence[str] = (),
        id: str | None = None,
    ) -> "Handle":
        """Start a new run in the background from the end of a round, by default the last."""
        request = Request(id=id, developer=_texts(developer or ()), reviewer=_texts(reviewer), detach=True)
        async with linked(self._home) as link:
            job = await fork_and_ask.fork(link, self.id, round, instruction, request)
            await job.detach()
        return Handle(job.handle.id, self._home)

    async def add_branch(self, prompt: str, *, name: str | None = None, agent: str | None = None) -> None:
        """Give a swarm one more branch."""
        async with linked(self._home) as link:
            await (await subtasks.add(link, self.id, prompt, name, agent, None)).detach()

    async def cancel_branch(self, name: str) -> None:
        """Cancel a swarm's branch or a pipeline's stage. Returns once its processes have ended."""
        async with linked(self._home) as link:
            await subtasks.cancel(link, self.id, name)

    async def retry_branch(self, name: str) -> None:
        """Take up a branch or a stage again. A run that nothing drives goes on in the background."""
        async with linked(self._home) as link:
            await (await subtasks.retry(link, self.id, name)).detach()

    async def _with_store(self, operation: Callable[..., Any], *arguments: object) -> Any:
        def call() -> Any:
            store = Store(self._home)
            try:
                return operation(store, self.id, *arguments)
            finally:
                store.database.close()

        return await asyncio.to_thread(call)


async def start(
    goal: str,
    *,
    checks: Sequence[str] = (),
    until: Sequence[str] = (),
    mode: str | None = None,
    planner: str | Sequence[str] = (),
    developer: str | Sequence[str] = (),
    reviewer: str | Sequence[str] = (),
    project: str | PathLike[str] | None = None,
    pipeline: str | PathLike[str] | None = None,
    id: str | None = None,
    max_iterations: int | None = None,
    wall_clock: float | None = None,
    budget_usd: DollarLimit | None = None,
    budget_tokens: int | None = None,
    daily_usd: DollarLimit | None = None,
    include_changes: bool = False,
    human_gate: bool = False,
) -> Handle:
    """Start a verified loop, or a pipeline, as `stretto run --detach` does. It outlives the caller."""
    request = Request(
        goal,
        Path(pipeline) if pipeline else None,
        Path(project) if project else None,
        id,
        _texts(developer),
        _texts(reviewer),
        _texts(planner),
        mode,
        checks=_texts(checks),
        until=_texts(until),
        max_iterations=max_iterations,
        wall_clock=wall_clock,
        budget_usd=budget_usd,
        budget_tokens=budget_tokens,
        daily_usd=daily_usd,
        include_changes=include_changes,
        human_gate=human_gate,
        detach=True,
        literal_goal=True,
    )
    async with linked(home := Home.from_environment()) as link:
        job = await lifecycle.run(link, request)
        await job.detach()
    return Handle(job.handle.id, home)


async def attach(id: str) -> Handle:
    """A handle on any run in the store, whoever started it."""
    handle = Handle(id, Home.from_environment())
    await handle.status()
    return handle


def _state(run: Mapping[str, Any]) -> RunState:
    return RunState(**{name: run[name] for name in RunState.__annotations__ if name != "data"}, data=dict(run))


def _texts(given: Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())
