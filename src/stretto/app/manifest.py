"""The manifest of a run that ended without being done: why, how far each part came, and on what it ran."""

import json
import platform
import subprocess
from contextlib import suppress
from typing import Final

from stretto.core.events import Json
from stretto.core.run_object import RunObject
from stretto.runtime.view import describe
from stretto.store.home import MANIFEST
from stretto.store.store import Store

FORMAT = 1
_OF_EACH: Final = (
    "id",
    "kind",
    "status",
    "reason",
    "message",
    "next_step",
    "branch",
    "commit",
    "rounds",
    "elapsed",
    "usage",
)
_OF_TOP: Final = (
    "goal",
    "mode",
    "limits",
    "checks",
    "findings",
    "drift",
    "audit",
    "amendments",
    "stages",
    "branches",
    "logs",
)
_OF_SETTING: Final = ("repository", "folder", "base", "sandbox", "agents", "bootstrap")


def record(store: Store, run_id: str) -> None:
    """Called whenever a process stops driving a run, so that the file never outlives the halt."""
    path = store.home.files(run_id) / MANIFEST
    with suppress(OSError):
        path.unlink(missing_ok=True)
        if store.get(run_id).status in ("halted", "failed"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(_make(store, run_id), indent=2) + "\n")


def read(store: Store, run_id: str) -> Json:
    if store.get(run_id).status in ("halted", "failed"):
        with suppress(OSError, ValueError):
            return dict(json.loads((store.home.files(run_id) / MANIFEST).read_bytes()))
    return _make(store, run_id)


def _make(store: Store, run_id: str) -> Json:
    from importlib.metadata import version

    run = describe(store, run_id)
    environment: Json = {
        "stretto": version("stretto"),
        "python": platform.python_version(),
        "system": platform.platform(),
        "git": subprocess.run(["git", "--version"], capture_output=True, text=True).stdout.strip(),
    }
    environment |= {name: run[name] for name in _OF_SETTING if name in run}
    return {
        "format": FORMAT,
        **_tree(store, run),
        **{name: run[name] for name in _OF_TOP if name in run},
        "environment": environment,
    }


def _tree(store: Store, run: RunObject) -> Json:
    children = [_tree(store, describe(store, child["id"])) for child in run["children"]]
    return {name: run[name] for name in _OF_EACH} | {"children": children}
