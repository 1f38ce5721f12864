"""Work that changes files in place. It is done between the opening and the closing of a snapshot."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stretto.core.facts import InPlaceChanges
from stretto.core.kinds import traits_of
from stretto.core.text import count, listing
from stretto.flows.spec import Spec
from stretto.runtime.concurrency import background_task, shielded
from stretto.runtime.run import Run
from stretto.store.home import Home
from stretto.workspace.open_folder import OpenFolder
from stretto.workspace.snapshots.file_states import Change, is_by_product, same, within
from stretto.workspace.snapshots.guarded import Guarded
from stretto.workspace.snapshots.retention import prune_snapshots
from stretto.workspace.snapshots.snapshot import PULSE_SECONDS, Snapshot, Watch, outermost
from stretto.workspace.snapshots.survey import home_folder_within, survey
from stretto.workspace.snapshots.undo import Undo

MAX_NAMED = 50
NAMED_FIRST = ("delete", "modify", "create")


def can_protect(spec: Spec) -> bool:
    """A container is given its folder whole."""
    return spec.project.sandbox.active and not any(agent.container for agent in spec.agents())


def is_action(run: Run) -> bool:
    """Whether the assistant started it. A conversation never ends, so each of its actions is undone by itself."""
    return run.above is not None and traits_of(run.store.get(run.above.id).kind).is_conversation


def require_undoable(home: Home, spec: Spec, folder: Path | str) -> None:
    """Raises what a run in this folder would, for those that spend before they come to it. This blocks."""
    survey(home, watch_of(spec, folder), () if can_protect(spec) else None)


def watch_of(spec: Spec, folder: Path | str) -> Watch:
    return replace(spec.watch, paths=(str(Path(folder).resolve()),))


@asynccontextmanager
async def undoable_folder(workdir: OpenFolder, spec: Spec) -> AsyncIterator[None]:
    """What cannot be saved is read-only for the folder's processes."""
    hidden = None
    if can_protect(spec):
        hidden = [*map(str, workdir.dotenv.paths()), *(str(Path(path).resolve()) for path in spec.project.sandbox.hide)]
    async with undoable(workdir.run, watch_of(spec, workdir.root), hidden) as read_only:
        workdir.unsaved = Guarded(workdir.root, read_only)
        yield


@asynccontextmanager
async def undoable(run: Run, watch: Watch, hidden: Collection[str] | None = None) -> AsyncIterator[list[str]]:
    """Yields the paths that have to be read-only. There are none without `hidden`: the run is refused instead.

    Each process that drives the run takes a snapshot of its own, so what happens in between is not the run's doing.
    """
    if not watch.paths:
        yield []
        return
    await _close(run, watch, cut_short=True)
    if run.store.control(run.id) == "stop":  # so no process will start
        await conclude(run)
        yield []
        return
    snapshot, found = await shielded(asyncio.to_thread(Snapshot.take, run.store.home, watch, run.id, hidden))
    if found.too_large:
        run.emit("note", text=f"Too large to save, so read-only in this run: {listing(found.too_large, 5)}.")
    try:
        async with background_task(_pulse(snapshot)):
            yield found.read_only
    finally:
        await shielded(_finish(run, snapshot))


def changes_in(snapshots: Sequence[Snapshot], late_too: bool = True) -> dict[str, Change]:
    """What they come to, one after the other. This blocks."""
    net: dict[str, Change] = {}
    for snapshot in outermost(snapshots):
        left_out = set() if late_too else snapshot.late()
        for path, change in snapshot.changes().items():
            if path not in left_out:
                net[path] = Change(net[path].before, change.after) if path in net else change
    return {path: change for path, change in sorted(net.items()) if not same(*change)}


def work_in(changes: dict[str, Change], roots: Sequence[str]) -> dict[str, Change]:
    """Less folders, and the by-products of running programs."""
    return {
        path: change
        for path, change in changes.items()
        if not (change.of_folder or any(within(path, root) and is_by_product(path, root) for root in roots))
    }


async def conclude(run: Run) -> None:
    """Put what the run and those beneath it have changed into its run object, and prune older snapshots."""
    snapshots = [each for each in Snapshot.of_run(run.store, run.id) if each.index.closed]
    if not snapshots:
        return
    changes = await asyncio.to_thread(changes_in, snapshots)
    if not run.above or is_action(run):
        await asyncio.to_thread(prune_snapshots, run.store)
    if not (changes or run.store.get(run.id).facts.get("in_place")):
        return
    roots = list(dict.fromkeys(path for each in snapshots for path in each.index.watch.paths))
    files = {path: change for path, change in changes.items() if not change.of_folder} or changes
    work = work_in(files, roots)
    named = sorted(files, key=lambda path: (path not in work, NAMED_FIRST.index(files[path].operation)))[:MAX_NAMED]
    totals = Counter(change.operation for change in files.values())
    in_place: InPlaceChanges = {
        "created": totals["create"],
        "modified": totals["modify"],
        "deleted": totals["delete"],
        "paths": {path: changes[path].operation for path in named},
    }
    run.emit("in place", facts={"in_place": in_place if changes else None})


async def _pulse(snapshot: Snapshot) -> None:
    while True:
        snapshot.mark_alive()
        await asyncio.sleep(PULSE_SECONDS)


async def _finish(run: Run, snapshot: Snapshot) -> None:
    watch = snapshot.index.watch
    if user := home_folder_within(watch):
        await _put_back_dot_files(run, snapshot, user)
    await _close(run, watch, cut_short=False)
    await conclude(run)


async def _close(run: Run, watch: Watch, cut_short: bool) -> None:
    """On a full disk a snapshot stays open, and can still be restored."""
    for snapshot in reversed(Snapshot.of_run(run.store, run.id)):
        if snapshot.index.watch.paths == watch.paths and not snapshot.index.closed:
            with suppress(OSError):
                await shielded(asyncio.to_thread(snapshot.close, cut_short))


async def _put_back_dot_files(run: Run, snapshot: Snapshot, user: Path) -> None:
    """The sandbox protects those that exist, but a new one can be made, and a link can be replaced."""

    def put_back() -> tuple[list[str], str | None]:
        undo = Undo()
        undo.add(snapshot, {path: each for path, each in snapshot.changes().items() if path.startswith(f"{user}/.")})
        names = [Path(path).name for path in undo.steps if Path(path).parent == user]
        return names, undo.apply_undoably(snapshot.home, snapshot.index.watch)

    names, name = await asyncio.to_thread(put_back)
    if name:
        text = f"Undid what happened to {count(len(names), 'dot file')} of your home folder: {listing(names)}."
        run.emit("note", text=f"{text} If that was your own doing, `stretto restore {name}` brings it back.")
