"""Which snapshots to keep. This blocks."""

import time
from collections import defaultdict

from stretto.core.kinds import traits_of
from stretto.store.store import Store
from stretto.workspace.snapshots.snapshot import Snapshot


def prune_snapshots(store: Store, spare_copies_too: bool = False) -> None:
    """Remove snapshots past their retention, and of the same paths keep those of the newest `max_slots` runs.

    An unfinished run keeps all of its own. Spare copies are those that only make the next snapshot quicker.
    """
    kept_runs: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for snapshot in reversed(Snapshot.all(store.home)):
        index = snapshot.index
        owner, unfinished = _owner(store, index.run)
        empty = bool(index.closed) and not index.changed
        runs = kept_runs[index.watch.paths]
        if not empty and len(runs) < index.watch.max_slots:
            runs.add(owner)
        surplus = not empty and owner not in runs
        expired = time.time() - (index.closed or index.at) > index.watch.retention_hours * 3600
        if not unfinished and (expired or surplus or (empty and not snapshot.has_copies)):
            snapshot.remove()
        elif index.closed and (expired or spare_copies_too):
            snapshot.drop_copies()


def _owner(store: Store, run_id: str) -> tuple[str, bool]:
    """The run that a person would restore, and whether it may yet go on. Each action of the assistant is its own."""
    if not (run := store.find(run_id)):
        return run_id, False
    top = store.get(store.top(run_id))
    if not traits_of(top.kind).is_conversation:
        run = top
    return run.id, run.status not in ("done", "stopped")
