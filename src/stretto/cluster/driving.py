"""Driving one placed run on this worker, through the same driver and flows as any other."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from stretto.app import notify
from stretto.app.jobs import followups
from stretto.app.placement.temporal import TemporalClient, Unreachable
from stretto.app.planning.host import Host, with_local_paths
from stretto.app.planning.stored_spec import masker_for
from stretto.core.errors import LeaseLost, StrettoError, explain
from stretto.core.facts import Facts
from stretto.core.journal import PlacedData
from stretto.core.outcomes import Reason
from stretto.core.text import listing
from stretto.flows import worker_requirements
from stretto.flows.children import Parent
from stretto.flows.known_secrets import known_secrets
from stretto.flows.modes.perform import perform, perform_part
from stretto.flows.modes.swarm_settings import Swarm
from stretto.flows.spec import Spec
from stretto.flows.spec_format import read_spec
from stretto.runtime import driver
from stretto.runtime.async_store import AsyncStore
from stretto.runtime.concurrency import first
from stretto.runtime.run import Run
from stretto.runtime.steering import end_undriven
from stretto.runtime.view import driven, placed
from stretto.store.shared import SharedFiles
from stretto.store.store import Entry, Lease, RunRow, Store
from stretto.workspace.git.remotes import checkout_of, clone_of
from stretto.workspace.git.repository import Repository
from stretto.workspace.worktrees.branch_storage import branches_for
from stretto.workspace.worktrees.worktree import remove_worktree

MAX_DEATHS = 4  # of workers in a row within one step, which is then taken for their cause
SPECS_KEPT = 32


@dataclass
class WorkerContext:
    """What all the runs on a worker share."""

    name: str
    async_store: AsyncStore
    temporal: TemporalClient
    host: Host
    checkouts: Sequence[Path]
    say: Callable[[str], None]
    _specs: dict[tuple[str, int], Spec] = field(default_factory=dict)

    def spec(self, run_id: str) -> Spec:
        """A swarm's holds all its branches, so it is not read again for each."""
        store = self.async_store.store
        top = store.get(store.top(run_id))
        if (key := (top.id, top.epoch)) not in self._specs:
            self._specs = dict([*self._specs.items()][-SPECS_KEPT:])
            self._specs[key] = self.host.equip(read_spec(store.spec(top.id)))
        return self._specs[key]


class Driving:
    def __init__(self, site: WorkerContext, ticket: str, run_id: str) -> None:
        self.site = site
        self.async_store = site.async_store
        self.store = site.async_store.store
        self.ticket = ticket
        self.id = run_id
        self._run: Run | None = None
        self._spec: Spec | None = None  # once it has a repository here
        self._told_to_leave = asyncio.Event()

    @property
    def wanted(self) -> bool:
        return placed(row := self.store.get(self.id)) and row.supervisor == self.ticket

    def leave(self) -> None:
        """Save the work, and let another worker go on with it."""
        self._told_to_leave.set()

    async def drive(self) -> None:
        """Returns at once if another worker has the run."""
        if not (lease := await self.async_store.write(self.store.transaction()(self._claim))):
            return
        self.site.say(f"{self.id}: taken")
        try:
            await first(self._perform(lease), self._interrupted(lease))
        except Exception as error:  # on record in the run, if it is still ours
            self.site.say(f"{self.id}: {explain(error)}")
        finally:
            with suppress(LeaseLost):  # unless the driver could not release it
                await self.async_store.write(lambda: self.store.release(lease))
        row = self.store.get(self.id)
        self.site.say(f"{self.id}: {'left to another worker' if placed(row) else row.status}")
        try:
            await self._tidy_up(row)
        except (StrettoError, OSError) as error:
            self.site.say(f"{self.id}: {explain(error)}")

    def _claim(self) -> Lease | None:
        store = self.store
        row = self.store.get(self.id)
        if not self.wanted or driven(store, row):
            return None
        if row.owner and _deaths(store, row) >= MAX_DEATHS:
            self._fail(row, "crashed", f"{MAX_DEATHS} workers in a row died at the same step, so no other is given it.")
            return None
        try:
            masker_for(self.site.spec(self.id))
        except (StrettoError, ValueError) as error:  # which would otherwise be retried for ever
            self._fail(row, "error", f"The worker {self.site.name} cannot take it up. {explain(error)}")
            return None
        if lease := driver.begin(store, self.id):
            text = f"On worker {self.site.name}"
            if row.owner:
                text += f", as {row.facts.get('worker')} is gone"
            data: PlacedData = {"text": text, "taken_over": bool(row.owner), "facts": {"worker": self.site.name}}
            store.append(lease, [Entry(time.time(), "placed", None, data)], row.elapsed)
        return lease

    def _fail(self, row: RunRow, reason: Reason, message: str) -> None:
        facts: Facts = {"reason": reason, "message": message, "next_step": f"`stretto resume {self.id}` tries again."}
        end_undriven(self.store, row, "failed", f"Failed: {message}", facts)

    async def _interrupted(self, lease: Lease) -> None:
        """Returns when the run is recalled, taken over, or to be left."""

        def lost() -> bool:
            row = self.store.get(self.id)
            return row.epoch != lease.epoch or bool(row.owner and row.supervisor != self.ticket)

        async def watch() -> None:
            while not lost():
                await self.async_store.polled()

        await first(watch(), self._told_to_leave.wait())
        if self._run:
            self._run.leaving = not lost()

    async def _perform(self, lease: Lease) -> None:
        spec = self.site.spec(self.id)

        async def flow(run: Run) -> None:
            self._run = run
            top = self.store.get(self.store.top(self.id))
            here = self._spec = await self._situate(run, spec)
            if top.id == self.id:
                run.place = self._place
                self._call_courier()
                await perform(run, here)
            elif task := self.store.tasks.attempted_by(self.id):
                await perform_part(run, Parent(top.id, top.goal, here), task)

        await driver.drive(self.async_store, lease, masker_for(spec), flow)

    async def _situate(self, run: Run, spec: Spec) -> Spec:
        home = self.store.home
        project = spec.project
        project.sandbox.require(detached=True)
        if url := project.remote:
            name = Path(project.repository).name
            root = (await checkout_of(url, self.site.checkouts) or await clone_of(url, home, name)).root
        else:
            (root := home.root / "empty").mkdir(exist_ok=True)
        if swarm := Swarm.find(spec):  # its results travel among each run's own files
            own = None if self.store.top(run.id) == run.id else str(home.files(run.id))
            spec = replace(spec, settings=replace(swarm, out=own))
        spec = with_local_paths(spec, root)
        for secret in known_secrets(spec):  # only now is it known which checkout's files are copied
            run.masker.add(secret)
        run.journal("note", None, {"facts": {"sandbox": project.sandbox.describe()}})
        if spec.phases and (lacking := [name for name in project.copy if not any((root / project.folder).glob(name))]):
            text = f"{self.site.name} lacks {listing(lacking)}, which `bootstrap.copy` takes from a worker's --project."
            run.journal("note", None, {"text": text})
        for commit in filter(None, (spec.base, spec.start)):
            if not await branches_for(run, spec.project).has(commit):
                raise StrettoError(f"{url} no longer has commit {commit[:7]}, which the run starts from; push it.")
        return spec

    async def _place(self, child_id: str) -> None:
        task = self.store.tasks.attempted_by(child_id)
        said = False
        assert task and self._run and self._spec
        while placed(row := self.store.get(child_id)):
            try:
                return await self.site.temporal.place(
                    row.supervisor or "", False, worker_requirements.of_part(self._spec, task)
                )
            except Unreachable as error:
                if not said:
                    self._run.journal("note", None, {"text": f"{error} The run waits for it."})
                said = True
                await asyncio.sleep(1)
        return None

    def _call_courier(self) -> None:
        """It leaves the run to one that is at it already, as on the machine that started it."""
        if self.store.records.get("", notify.KIND, self.id):
            notify.dispatch(self.store, self.id)

    async def _tidy_up(self, row: RunRow) -> None:
        """The remote has all the work of a run that did not fail, but for files that git ignores."""
        home = self.store.home
        if not self._spec:
            return
        if row.status != "failed":
            for scratch in home.worktrees(self.id).glob("*"):
                if not (scratch.name == "work" and row.facts.get("ignored_files")):
                    await remove_worktree(Repository(Path(self._spec.project.repository)), scratch)
        elif shared := SharedFiles.of(home):  # with the account of a crash
            await asyncio.to_thread(shared.publish, self.id)
        if not (row.parent_id or placed(row)):
            self._call_courier()
            await followups.learn(self.async_store, self.id, spec=self._spec, catalog=self.site.host.catalog)


def _deaths(store: Store, row: RunRow) -> int:
    """The one just found, and those since the run last got on or was resumed."""
    deaths = 1
    for event in reversed(store.events(row.id)):
        if event.kind in ("step_finished", "ended") or "relayed" in event.data:
            break
        deaths += bool(event.data.get("taken_over"))
    return deaths
