"""The operations that only read. They import little, so that they start fast."""

from collections.abc import Iterator

from stretto.core.errors import StrettoError
from stretto.core.events import Event, Json
from stretto.runtime.view import describe
from stretto.store.database import EVERY, Page
from stretto.store.home import Home
from stretto.store.store import RunRow, Store

MAX_DIFF = 10_000_000


def open_store() -> Store:
    return Store(Home.from_environment())


def status(store: Store, run_id: str) -> Json:
    return describe(store, run_id)


def recent(store: Store, limit: int, offset: int = 0) -> list[Json]:
    return [describe(store, run.id) for run in store.roots(Page(limit, offset))]


def log(store: Store, run_id: str, after: int = 0, limit: int = EVERY.limit) -> list[Event]:
    return store.events(store.get(run_id).id, after=after, most=limit)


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


def bounded_diff(store: Store, run_id: str) -> str:
    patch = bytearray()
    for line in diff(store, run_id, "--patch"):
        patch += line
        if len(patch) > MAX_DIFF:
            break
    return patch[:MAX_DIFF].decode(errors="replace")
