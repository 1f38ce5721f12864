"""The ledger from Python."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from stretto.app.ledger_operations import LedgerOperations, open_ledger
from stretto.core.events import Json
from stretto.ledger import transfer
from stretto.ledger.objects import Task

if TYPE_CHECKING:
    from stretto.api.runs import Handle


class Ledger(LedgerOperations):
    """A project's tasks. `db` names a store other than the default, and `project` a folder other than the current.

    Methods block, may be called from any thread, and take a dict wherever they take an object.
    """

    def __init__(self, db: str | PathLike[str] | None = None, project: str | PathLike[str] | None = None) -> None:
        self._ledger_store = open_ledger(Path(db) if db else None, Path(project) if project else None)

    def submit_many(self, tasks: Iterable[Task | Json | str]) -> transfer.Loaded:
        """Add tasks, or the lines of an export, in any order. If one is refused, none is added."""
        return transfer.load(self._ledger_store, enumerate(tasks, 1), "Task")

    async def work(self, plan_id: str, *, budget_usd: float | None = None) -> "Handle":
        """Have a plan's tasks done in the background, as `stretto ledger work --detach` does."""
        from stretto.api import runs
        from stretto.app.jobs import ledger_runs
        from stretto.app.planning.request import Request
        from stretto.runtime.async_store import linked

        async with linked(home := self._ledger_store.store.home) as async_store:
            request = Request(project=self._ledger_store.site.checkout, budget_usd=budget_usd, detach=True)
            await (job := await ledger_runs.work(async_store, self._ledger_store, plan_id, request)).detach()
        return runs.Handle(job.handle.id, home)

    def close(self) -> None:
        self._ledger_store.store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
