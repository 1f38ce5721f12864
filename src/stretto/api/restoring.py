"""Listing snapshots of outside paths, and putting one back."""

import os

from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.store.home import Home
from stretto.workspace.snapshots import Snapshot, Watch


def snapshots(home: Home) -> list[Json]:
    indexes = {snapshot.name: snapshot.index for snapshot in Snapshot.all(home)}
    return [
        {
            "id": name,
            "run": index["run"],
            "at": index["at"],
            "paths": index["watch"]["paths"],
            "files": len(index["files"]),
        }
        for name, index in indexes.items()
    ]


def restore(home: Home, name: str, dry_run: bool) -> Json:
    """`name` is a snapshot's, or a run's for its first. What it overwrites goes into a snapshot of its own."""
    known = snapshots(home)
    if not (found := [each for each in known if each["id"] == name] or [each for each in known if each["run"] == name]):
        raise StrettoError(f"There is no snapshot {name}, or no longer; `stretto restore` lists them.")
    snapshot, undo, lost = Snapshot(home, found[0]["id"]), None, []
    if (changes := snapshot.changes()) and not dry_run:
        undo = Snapshot(home, f"undo-{os.urandom(3).hex()}")
        watch = snapshot.index["watch"] | {"paths": tuple(changes), "max_bytes": 2**62}  # so that nothing is lost
        undo.take(Watch(**watch), undo.name, tidy=False)
        lost = snapshot.restore()
    return {
        "id": snapshot.name,
        "changes": changes,
        "not_restored": lost,
        "undo": undo and undo.name,
        "dry_run": dry_run,
    }
