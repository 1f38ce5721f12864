"""What an outside agent really changed: its checkout, or a commit that it names, against where its claim began."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stretto.core.errors import Invalid
from stretto.ledger.ledger_store import LedgerStore
from stretto.ledger.location import PROJECT_FILE
from stretto.runtime.concurrency import blocking
from stretto.store.ledgers import Claim
from stretto.workspace.git.command import Git
from stretto.workspace.worktrees.ignored import LITTER

CLOCK_LAG = 0.02  # of the clock that dates files
MAIN_BRANCHES = ("refs/heads/main", "refs/heads/master", "origin/HEAD", "origin/main", "origin/master")
_MADE_HERE = re.compile(
    r"(\w+) HEAD@\{(\d+)} (?:commit(?! \(merge)|revert|cherry-pick|am\b|[^:]*\((?:pick|squash|fixup))"
)


class Diff(NamedTuple):
    files: list[str]
    uncommitted: list[str]  # those of them that are
    commit: str | None  # the one that was named, in full
    base: str  # where the claim began, or the newer work of others that the agent has taken in
    had_policy: bool  # whether the agent changed a configuration that had a policy for the ledger


def observe(
    ledger_store: LedgerStore, checkout: Path, claim: Claim, commit: str | None, upstream: Sequence[str] = ()
) -> Diff | None:
    """None where the repository lacks the claim's base. `upstream` are the commits of the task's dependencies."""
    return blocking(_Looking(ledger_store, Git(checkout), claim).diff(commit, upstream))


def own_files(ledger_store: LedgerStore, checkout: Path) -> list[str]:
    """The store's, if it lies in the checkout."""
    database = ledger_store.store.home.database
    ends = ("", "-wal", "-shm") if database.is_relative_to(checkout) else ()
    return [f"{database.relative_to(checkout)}{end}" for end in ends]


class _Looking:
    def __init__(self, ledger_store: LedgerStore, git: Git, claim: Claim) -> None:
        self.ledger_store = ledger_store
        self.git = git
        self.claim = claim
        self.since: float = claim.facts["origin"]["at"] - CLOCK_LAG

    async def diff(self, named: str | None, upstream: Sequence[str]) -> Diff | None:
        git = self.git
        commit = await git.resolve(named) if named and not named.startswith("-") else None
        if named and not commit:
            raise Invalid(f"{git.folder} has no commit {named!r}; push it there, or name another.")
        if not (base := await self._base()):
            return None
        start = await git.maybe("merge-base", base, commit or "HEAD") or base
        if commit == start != base:
            raise Invalid(f"Commit {named!r} is older than the claim, so it holds none of the work; name another.")
        files = await self._changed(start, commit)
        uncommitted = []
        made = [] if commit else await self._made_here()
        taken_in = [each for each in await self._taken_in(commit, upstream) if not await git.contains(start, each)]
        for other in taken_in:  # a file that is as others left it is theirs
            own = {*await self._changed(other, commit), *await self._touched_by(made)}
            files = [path for path in files if path in own]
        if len(taken_in) == 1 and await git.contains(taken_in[0], base):
            base = base if made and await git.contains(taken_in[0], made[-1]) else taken_in[0]
        if not commit:
            new = await git.paths(
                "ls-files", "--others", "--exclude-standard", *(f"--exclude={each}" for each in LITTER)
            )
            ours = own_files(self.ledger_store, git.folder)
            files = [
                path for path in dict.fromkeys(files + new) if path not in ours and self._recent(git.folder / path)
            ]
            dirty = {*await self._changed("HEAD", None), *new} if files else set()
            uncommitted = [path for path in files if path in dirty]
        before = PROJECT_FILE in files and await git.maybe("show", f"{base}:{PROJECT_FILE}")
        return Diff(_storable(files), _storable(uncommitted), commit, base, "ledger" in (before or ""))

    async def _base(self) -> str | None:
        if base := self.claim.facts["origin"]["base"]:
            return await self.git.resolve(base)
        if self.claim.facts["checkout"]:  # it was claimed before the repository's first commit
            return (await self.git.maybe("rev-list", "--max-parents=0", "HEAD") or "").rpartition("\n")[2] or None
        return None

    async def _changed(self, start: str, commit: str | None) -> list[str]:
        return await self.git.paths("diff", "--name-only", "--no-renames", start, *filter(None, [commit]), "--")

    async def _taken_in(self, commit: str | None, upstream: Sequence[str]) -> list[str]:
        """The latest commits that the work shares with the main branch and with the task's dependencies."""
        git = self.git
        site = self.ledger_store.site
        own = None if commit else await git.maybe("symbolic-ref", "--quiet", "HEAD")
        main_worktree = ["main-worktree/HEAD"] if commit or git.folder != site.project else []
        names = [*MAIN_BRANCHES, *main_worktree, *upstream]
        tips = (
            await git("rev-list", "--no-walk", "--ignore-missing", *(each for each in names if each != own), "--")
        ).split()
        tips = [tip for tip in tips if not (commit and await git.contains(tip, commit))]
        return ((tips and await git.maybe("merge-base", "--all", commit or "HEAD", *tips)) or "").split()

    async def _made_here(self) -> list[str]:
        """The commits of this checkout since the claim, newest first. They stay the agent's when main has them."""
        log = await self.git.maybe("log", "--walk-reflogs", "-1000", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
        entries = filter(None, map(_MADE_HERE.match, (log or "").splitlines()))
        made = [entry[1] for entry in entries if int(entry[2]) >= int(self.since)]
        base = self.claim.facts["origin"]["base"]
        return made[: made.index(base)] if base in made else made

    async def _touched_by(self, commits: list[str]) -> list[str]:
        return (
            await self.git.paths("show", "--format=", "--name-only", "--no-renames", *commits, "--") if commits else []
        )

    def _recent(self, path: Path) -> bool:
        """What was uncommitted before the claim is not the agent's. Unlike mtime, ctime cannot be set."""
        line = [each for each in (path, *path.parents) if each.is_relative_to(self.git.folder)]
        # A deleted file shows in the folder that had it, and a moved folder in its own ctime alone.
        nearest, *above = (each.lstat() for each in line if each.exists() or each.is_symlink())
        moved = (each for each in above[:-1] if each.st_ctime_ns != each.st_mtime_ns)
        return any(each.st_ctime > self.since for each in (nearest, *moved))


def _storable(paths: list[str]) -> list[str]:
    return [path.encode(errors="replace").decode() for path in paths]
