"""The operations that only read. They import little, so that they start fast."""

from collections.abc import Iterator

from stretto.core.errors import StrettoError
from stretto.core.events import Event, Json
from stretto.runtime.view import describe
from stretto.store.home import Home
from stretto.store.store import RunRow, Store


def open_store() -> Store:
    return Store(Home.from_environment())


def status(store: Store, run_id: str) -> Json:
    return describe(store, run_id)


def recent(store: Store, limit: int) -> list[Json]:
    return [describe(store, run.id) for run in store.roots(limit)]


def log(store: Store, run_id: str) -> list[Event]:
    return store.events(store.get(run_id).id)


def require_work(run: RunRow) -> None:
    if not run.facts.get("branch"):
        raise StrettoError(f"Run {run.id} has no work of its own on a branch; see `stretto status {run.id}`.")


def diff(store: Store, run_id: str, *options: str) -> Iterator[bytes]:
    """The lines of the run's work as a patch."""
    from pathlib import Path

    from stretto.workspace.git import Git
    from stretto.workspace.repository import DIFF

    require_work(run := store.get(run_id))
    return Git(Path(run.facts["repository"])).stream(*DIFF, *options, run.facts["base"], run.facts["commit"])
