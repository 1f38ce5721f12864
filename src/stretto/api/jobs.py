"""The operations that start a run or take one up again. Each returns a job, which `finish` sees to its end."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from stretto.api import preferences, supervisor
from stretto.api.plan import Plan, plan_call, plan_loop
from stretto.api.request import Context, Request, read_request
from stretto.api.storing import masker_for, stored_spec
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.outcomes import LIVE
from stretto.flows.call import call
from stretto.flows.loop import develop_loop
from stretto.flows.recheck import land as land_flow
from stretto.flows.recheck import verify as verify_flow
from stretto.flows.spec import Recheck, Spec
from stretto.runtime import driver, steering
from stretto.runtime.handle import Handle
from stretto.runtime.link import Link
from stretto.runtime.run import Run, codec
from stretto.runtime.view import status_of
from stretto.store.redaction import MASK
from stretto.store.store import Lease, NewRun, RunRow
from stretto.workspace.branch import require_free
from stretto.workspace.repository import Repository

FLOWS: dict[str, Callable[[Run, Any], Awaitable[None]]] = {
    "loop": develop_loop,
    "call": call,
    "ask": call,
    "verify": verify_flow,
    "land": land_flow,
}


@dataclass(frozen=True)
class Job:
    """Without a lease, the run has ended or is another process's to drive."""

    handle: Handle
    since: int = 0  # the journal's length before this job
    lease: Lease | None = None
    spec: Spec | Recheck | None = None

    async def finish(self) -> Json:
        link, spec = self.handle.link, self.spec
        if self.lease and spec:
            flow = FLOWS[link.store.get(self.handle.id).kind]
            masker = masker_for(spec if isinstance(spec, Spec) else Spec(spec.project, {}))
            await driver.drive(link, self.lease, masker, lambda run: flow(run, spec))
        else:
            async for _ in self.handle.events(self.since):
                pass
        return self.handle.describe()

    async def detach(self) -> bool:
        """Leave the run to a supervisor. False if it has ended."""
        if lease := self.lease:
            await self.handle.link.write(partial(supervisor.hand_over, self.handle.link.store, lease))
        return bool(lease) or self.handle.describe()["status"] in LIVE

    async def landing(self) -> "Job | None":
        """The next job, for a run that was started with --land and is now done."""
        run = self.handle.describe()
        due = run["status"] == "done" and run.get("land_when_done") and not run.get("landed")
        return await land(self.handle.link, run["id"]) if due and self.spec else None


async def run(link: Link, request: Request) -> Job:
    return await start(link, read_request(link.store.home, request), "loop", plan_loop)


async def call_agent(link: Link, agent: str, request: Request) -> Job:
    return await start(link, read_request(link.store.home, request), "call", partial(plan_call, agent=agent))


def follow(link: Link, run_id: str) -> Job:
    link.store.get(run_id)
    return Job(Handle(link, run_id), link.store.last_seq(run_id))


async def resume(
    link: Link, run_id: str, request: Request | None = None, *, approve: bool = False, supervised: bool = False
) -> Job:
    """`request` gives raised limits. `supervised` is for the driver that a run's supervisor has started."""
    store, request = link.store, request or Request()
    row = store.get(run_id)
    status = status_of(store, row)
    if approve:
        _require_approvable(row, status)
    if status in (*LIVE, "done", "stopped") and not (supervised and status == "queued"):
        if request.limits and status in LIVE:
            raise StrettoError(f"Run {run_id} is {status}, and its limits can change only once it has halted.")
        return follow(link, run_id)
    store.home.require_space()
    spec = await _spec_to_resume(link, row)
    spec.project.sandbox.require(request.detach)
    since = store.last_seq(run_id)

    @store.transaction()
    def begin() -> Lease | None:
        if store.get(run_id).epoch != row.epoch or not (lease := driver.begin(store, run_id)):
            return None  # another process came first
        store.set_limits(lease, row.limits | request.limits)
        if approve:
            store.inbox.post(run_id, "approval", row.facts["awaiting_approval"])
        return lease

    lease = await link.write(begin)
    if approve and not lease:
        raise StrettoError(f"Another process resumed run {run_id} first; see `stretto status {run_id}`.")
    return Job(Handle(link, run_id), since, lease, spec if lease else None)


async def stop(link: Link, run_id: str) -> Json:
    """A run that no process drives is taken up just long enough to end what it left and save its edits."""
    await asyncio.to_thread(steering.request_stop, link.store, run_id)
    return await (await resume(link, run_id)).finish()


async def verify(link: Link, run_id: str) -> Job:
    row, recheck = await _recheck_of(link, run_id)
    if not recheck.checks.all:
        raise StrettoError(f"Run {run_id} had no checks, so there is nothing to verify; give the next run a --check.")
    return await _start_child(link, row, "verify", f"Verify {run_id}", recheck)


async def land(link: Link, run_id: str, into: str | None = None) -> Job:
    row, recheck = await _recheck_of(link, run_id, into)
    if row.status != "done":
        status = status_of(link.store, row)
        raise StrettoError(f"Run {run_id} is {status}, and only done work lands; see `stretto status {run_id}`.")
    if not recheck.target:
        raise StrettoError(f"Run {run_id} started from a detached HEAD; name the branch to land on with --into.")
    git, target = Repository(Path(recheck.project.repository)).git, recheck.target
    if target == row.facts["branch"] or not await git.resolve(f"refs/heads/{target}"):
        raise StrettoError(f"There is no branch {target} to land on; name one with --into.")
    if not into and not await git.contains(f"refs/heads/{target}", row.facts["head"]):
        raise StrettoError(
            f"{target} no longer has {row.facts['head'][:7]}, which the run started from, and landing would bring it "
            f"back; start a new run, or insist with --into {target}."
        )
    return await _start_child(link, row, "land", f"Land {run_id} on {recheck.target}", recheck)


async def start(link: Link, context: Context, kind: str, make_plan: Callable[[Context], Awaitable[Plan]]) -> Job:
    """An id that is in use never starts a second run."""
    store, run_id = link.store, context.request.id
    if not (run_id and store.find(run_id)):
        store.home.require_space()
        try:
            plan = await make_plan(context)
        except StrettoError:
            if not (run_id and store.find(run_id)):  # else the same command, run twice at once, made the branch
                raise
        else:
            if context.request.save_pref:
                preferences.save(context.files, context.changes)
            if job := await create(link, plan.run, plan.spec, plan.amendments):
                return job
            run_id = plan.run.id
    row = store.get(run_id)
    if row.kind != kind or (
        row.goal != context.goal and row.goal != masker_for(stored_spec(link.store, row.id)).text(context.goal)
    ):
        raise StrettoError(f"The id {run_id} belongs to a run with a different goal; choose another --id.")
    for name, given in (("check_commands", context.request.checks), ("criteria", context.request.until)):
        if given and list(given) != row.facts.get(name) and MASK.decode() not in str(row.facts.get(name)):
            raise StrettoError(f"Run {run_id} has other checks or criteria, which are frozen; choose another --id.")
    if not context.folder.is_relative_to(row.facts.get("repository", "/")):
        raise StrettoError(f"The id {run_id} belongs to a run in {row.facts['repository']}; choose another --id.")
    return (
        follow(link, run_id)
        if row.status == "halted"
        else await resume(link, run_id, Request(detach=context.request.detach))
    )


async def _start_child(link: Link, parent: RunRow, kind: str, goal: str, recheck: Recheck) -> Job:
    """Takes up the same job if it was left unfinished. Being asked for by a person, it is detached."""
    store, spec = link.store, codec(Recheck).dump_python(recheck, mode="json")
    store.home.require_space()
    earlier = [child for child in store.children(parent.id) if child.kind == kind]
    if earlier and earlier[-1].status in (*LIVE, "interrupted") and store.spec(earlier[-1].id) == spec:
        return await resume(link, earlier[-1].id)
    facts = {"repository": recheck.project.repository, "commit": recheck.commit, "target": recheck.target}
    new = NewRun(f"{parent.id}.{kind}-{len(earlier) + 1}", kind, goal, spec, parent.limits, facts, parent.id, True)
    return await create(link, new, recheck) or follow(link, new.id)


async def create(link: Link, new: NewRun, spec: Spec | Recheck, amendments: Sequence[str] = ()) -> Job | None:
    """None if the id is taken."""

    @link.store.transaction()
    def write() -> Lease | None:
        if lease := driver.create(link.store, new):
            for text in amendments:
                link.store.inbox.post(new.id, "interjection", text)
        return lease

    return (lease := await link.write(write)) and Job(Handle(link, new.id), 0, lease, spec)


async def _spec_to_resume(link: Link, row: RunRow) -> Spec | Recheck:
    if row.kind in ("verify", "land"):
        return codec(Recheck).validate_python(link.store.spec(row.id))  # type: ignore[no-any-return]
    spec = stored_spec(link.store, row.id)
    masker_for(spec)  # fails now, if a variable that an agent needs is no longer set
    if row.kind == "loop":
        repository = await Repository.containing(Path(spec.project.repository))
        await require_free(repository, row.facts["branch"], link.store.home.worktrees(row.id))
    return spec


def _require_approvable(row: RunRow, status: str) -> None:
    if not row.facts.get("awaiting_approval"):
        state = f"halted as {row.facts['reason']}" if status == "halted" else status
        raise StrettoError(f"Run {row.id} is {state} and has nothing to approve; see `stretto status {row.id}`.")


async def _recheck_of(link: Link, run_id: str, into: str | None = None) -> tuple[RunRow, Recheck]:
    row = link.store.get(run_id)
    if row.kind != "loop":
        raise StrettoError(f"Run {run_id} is a {row.kind}, which has no work of its own; name the run that made it.")
    spec: Spec = codec(Spec).validate_python(link.store.spec(run_id))
    facts = row.facts
    repository = await Repository.containing(Path(spec.project.repository))
    if not await repository.git.resolve(facts["commit"]):
        raise StrettoError(
            f"{repository.root} no longer has commit {facts['commit'][:7]}; fetch it, or start a new run."
        )
    reference = facts.get("approved_tests") or facts["base"]
    return row, Recheck(spec.project, spec.checks, run_id, facts["commit"], reference, into or facts["target"])
