"""Cleaning up. Work that has not landed is never deleted."""

import asyncio
import shutil
import time
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from stretto.api.request import surroundings
from stretto.core.outcomes import LIVE
from stretto.core.text import duration
from stretto.runtime.driver import claim
from stretto.runtime.link import Link
from stretto.runtime.view import status_of
from stretto.store.store import RunRow, Store
from stretto.workspace.branch import holds_work
from stretto.workspace.repository import Repository
from stretto.workspace.snapshots import Watch, prune
from stretto.workspace.worktree import remove_worktree, worktree_root


@dataclass(frozen=True)
class Item:
    run: str
    what: Literal["logs", "worktree", "branch"]
    name: str
    removed: bool
    why: str


async def collect(link: Link, older_than: float | None = None, *, dry_run: bool = False) -> list[Item]:
    """`older_than` is the age, in seconds since a run ended, past which its logs go."""
    store = link.store
    if older_than is None:
        older_than = surroundings(store.home).config.agent_log_retention_hours * 3600
    if not dry_run:
        await asyncio.to_thread(prune, store.home, Watch())
    items, pending = [], store.roots()
    while pending:
        run = pending.pop()
        pending += store.children(run.id)
        if status_of(store, run) not in LIVE:
            items += await _Sweep(link, run, dry_run).items(older_than)
    return items


class _Sweep:
    def __init__(self, link: Link, run: RunRow, dry_run: bool) -> None:
        self.link, self.run, self.dry_run = link, run, dry_run
        self.store: Store = link.store
        self.ended = run.status in ("done", "halted", "stopped")
        self.has_work = bool(run.facts.get("branch"))

    @cached_property
    def repository(self) -> Repository:
        return Repository(Path(self.store.spec(self.run.id).get("project", {}).get("repository", "")))

    async def items(self, older_than: float) -> list[Item]:
        return [*await self._worktrees(), *await self._branch(), *await self._logs(older_than)]

    async def _worktrees(self) -> list[Item]:
        folders = sorted(self.store.home.worktrees(self.run.id).glob("*"))
        # The lease keeps a resume from starting in a worktree that is being removed.
        if not folders or not (lease := await self.link.write(partial(claim, self.store, self.run.id))):
            return []
        items = []
        try:
            for scratch in folders:
                root = worktree_root(scratch, self.repository)
                if not self.ended and self.has_work:
                    kept = "its run is unfinished"
                elif scratch.name == "work" and self.has_work and await holds_work(root):
                    kept = "it has work that is on no branch"
                else:
                    kept = ""
                if not (kept or self.dry_run):
                    await remove_worktree(self.repository, scratch)
                items.append(Item(self.run.id, "worktree", str(root), not kept, kept or "it can be made again"))
        finally:
            await self.link.write(partial(self.store.release, lease))
        return items

    async def _branch(self) -> list[Item]:
        if not self.has_work:
            return []
        git, branch, top = self.repository.git, self.run.facts["branch"], self.store.get(self.store.top(self.run.id))
        if not self.repository.root.exists() or not (tip := await git.resolve(f"refs/heads/{branch}")):
            return []
        targets = [run.facts.get("target") for run in (self.run, *self.store.children(self.run.id), top)]
        holders = [
            name for name in targets if name and name != branch and await git.contains(f"refs/heads/{name}", tip)
        ]
        if self.run.status != "done" or not holders:
            return [Item(self.run.id, "branch", branch, False, "it has not landed")]
        if checkout := await self.repository.checkout_of(branch):
            return [Item(self.run.id, "branch", branch, False, f"it is checked out in {checkout}")]
        if not self.dry_run:
            await git("update-ref", "-d", f"refs/heads/{branch}", tip)
        return [Item(self.run.id, "branch", branch, True, f"{holders[0]} has all of it")]

    async def _logs(self, older_than: float) -> list[Item]:
        logs = self.store.home.logs(self.run.id)
        if not (self.ended and logs.exists() and time.time() - self.run.updated_at >= older_than):
            return []
        if not self.dry_run:
            await asyncio.to_thread(shutil.rmtree, logs, ignore_errors=True)
        return [Item(self.run.id, "logs", str(logs), True, f"older than {duration(older_than)}")]
