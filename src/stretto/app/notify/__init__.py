"""The dispatcher: a process beside a run that reads its journal and sends notifications and traces.

Nothing waits for it. How far it has come is in the store, so another takes over where one that was killed left off.
"""

import subprocess
import sys
from pathlib import Path

from stretto.core.events import Json
from stretto.runtime.identity import living
from stretto.store.store import Store

KIND = "courier"  # of the record of each run that it has yet to finish with


def engage(store: Store, run_id: str, since: int, config: tuple[str, ...], fallback: Json) -> None:
    """Within a transaction: what follows `since` is due, as the files in `config` say, or else `fallback`."""
    known = store.records.get("", KIND, run_id)
    store.records.put(
        "", KIND, run_id, known or {"run": run_id, "since": since, "config": config, "fallback": fallback, "sent": {}}
    )


def dispatch(store: Store, run_id: str) -> None:
    """The shell exits at once, so the caller is left with no child to wait for."""
    env = store.home.environment()
    command = [sys.executable, "-P", "-m", f"{__name__}.dispatcher", run_id]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(["/bin/sh", "-c", '"$@" &', "sh", *command], env=env, cwd=Path("/"), start_new_session=True, **quiet)  # type: ignore[call-overload]


def orphans(store: Store) -> list[str]:
    """The runs whose dispatcher is gone, with something perhaps unsent."""
    return [each["run"] for each in list(store.records.all("", KIND)) if not living(store, each.get("process"))]
