"""Listing snapshots, and undoing what a run changed in place."""

from collections import defaultdict
from contextlib import closing

from stretto.core.errors import NotFound, StateConflict
from stretto.core.events import Json
from stretto.core.kinds import traits_of
from stretto.core.outcomes import LIVE
from stretto.runtime.view import status_of
from stretto.store.home import Home
from stretto.store.store import Store
from stretto.workspace.snapshots.snapshot import Snapshot, outermost
from stretto.workspace.snapshots.undo import Undo


def snapshots(home: Home) -> list[Json]:
    """Those that may have something to undo. One that is open does not know how many `files` changed."""
    by_run: dict[str, list[Snapshot]] = defaultdict(list)
    for snapshot in Snapshot.all(home):
        by_run[snapshot.index.run].append(snapshot)
    listed = [snapshot for own in by_run.values() for snapshot in outermost(own)]
    return [
        {
            "id": each.name,
            "run": each.index.run,
            "at": each.index.at,
            "paths": list(each.index.watch.paths),
            "files": each.index.changed if each.index.closed else None,
        }
        for each in listed
        if each.index.changed or not each.index.closed
    ]


def restore(home: Home, name: str, dry_run: bool, force: bool = False) -> Json:
    """`name` is a run's, or a snapshot's to undo its run from there on. What it overwrites can be restored in turn."""
    if not home.exists():
        raise _unknown(name)
    store = Store(home)
    with closing(store.database):
        chosen = _chosen(store, name)
    undo = Undo.of(chosen, force)
    way_back = None
    if chosen and not dry_run:
        way_back = undo.apply_undoably(home, chosen[0].index.watch)
    return {
        "id": name,
        "changes": {path: step.change.operation for path, step in undo.steps.items()},
        "moved_back": undo.moved,
        "kept": sorted(undo.kept),
        "not_restored": sorted(undo.lost),
        "includes_later_changes": any(each.index.cut_short or not each.index.closed for each in chosen),
        "undo": way_back,
        "dry_run": dry_run,
    }


def _chosen(store: Store, name: str) -> list[Snapshot]:
    if run := store.find(name):
        chosen = Snapshot.of_run(store, name)
        if not chosen and run.facts.get("in_place"):
            raise NotFound(f"The snapshots of run {name} have expired; `snapshots.retention_hours` keeps them longer.")
        top = store.top(name)
        if not chosen and run.parent_id and traits_of(run.kind).is_actors and Snapshot.of_run(store, top):
            raise NotFound(f"Run {name} has no snapshot of its own; `stretto restore {top}` undoes the whole run.")
    else:
        everything = Snapshot.all(store.home)
        if not (first := next((each for each in everything if name in (each.name, each.index.run)), None)):
            raise _unknown(name)
        chosen = [each for each in everything[everything.index(first) :] if each.index.run == first.index.run]
    for snapshot in chosen:
        owner = store.find(snapshot.index.run)
        if owner and status_of(store, owner) in LIVE:
            raise StateConflict(f"Run {owner.id} is still at work; `stretto stop {owner.id}` first, or let it end.")
    return chosen


def _unknown(name: str) -> NotFound:
    return NotFound(f"There is no run or snapshot {name}, or no longer; `stretto restore` lists them.")
