"""Keeping secrets off a run's branch.

Whatever is landed or pushed comes from that branch, so each commit is screened before anything else sees it. One that
holds a secret gives way to one that does not. The original stays among the repository's objects, on no ref, so that
the developer can have its files back and a person can approve them.
"""

import asyncio
import hashlib
import tempfile
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from stretto.core.facts import Facts
from stretto.core.text import listing, one_line
from stretto.flows.known_secrets import known_secrets
from stretto.flows.spec import Spec
from stretto.runtime.run import codec
from stretto.runtime.view import tree
from stretto.workspace.git.command import Git
from stretto.workspace.git.repository import Blob, Revision
from stretto.workspace.secrets.committed import CommittedSecrets, Leak
from stretto.workspace.secrets.search import SecretSearch
from stretto.workspace.worktrees.work_worktree import WorkWorktree

MAX_SIGHTINGS = 100
UNGUESSABLE = 32  # characters


@dataclass(frozen=True)
class Sighting:
    """Where a secret stands, and never what it is."""

    path: str
    line: int | None  # None: in the file's name
    kind: str

    def __str__(self) -> str:
        path = one_line(self.path, 200)
        return f"{path}:{self.line} ({self.kind})" if self.line else f"the name {path} ({self.kind})"


@dataclass(frozen=True)
class Withheld:
    """The run's fact `withheld`: `commit` is on the branch in place of `original`."""

    commit: str
    original: str
    sightings: list[Sighting]
    fingerprints: list[str]  # of the values, which join the fact `approved_secrets` if a person approves


class Withholding:
    """Commits a worktree without the secrets in it, and keeps those for a person to rule on.

    Each method works within a step. All that it knows is in the run's facts, so any process can go on from it.
    """

    def __init__(self, work: WorkWorktree, spec: Spec) -> None:
        self._work = work
        self._spec = spec
        self._run = work.run
        self._repository = work.repository

    @cached_property
    def _secrets(self) -> CommittedSecrets:
        return CommittedSecrets(self._repository, SecretSearch(known_secrets(self._spec)))

    async def snapshot(self, previous: Revision, base: str, message: str) -> Revision:
        """Commit the worktree to the branch, less the secrets that neither `previous` nor `base` holds."""
        return await self.screen(previous.commit, await self._work.snapshot(previous, message), base, message)

    async def screen(self, old: str, head: Revision, base: str, message: str) -> Revision:
        """The branch stays at `head`, unless the commits since `old` add a secret. Then one takes their place."""
        if head.commit == old:
            return head
        anywhere = await self._unapproved(await self._secrets.in_history(old, head.commit, base))
        if not anywhere:
            return head
        leaks = await self._unapproved(await self._secrets.in_files(old, head.commit, base))
        commit = await self._secrets.without(leaks, old, head.commit, message)
        if leaks:
            sightings = self._sightings(leaks)
            fingerprints = await self._fingerprints(leaks)
            text = f"Kept off the branch, as it looks like a secret: {listing(list(map(str, sightings)), 3)}."
            await self._record(Withheld(commit, head.commit, sightings, sorted(set(fingerprints.values()))), text)
        else:
            kinds = listing(list(dict.fromkeys(leak.secret.kind for leak in anywhere)), 3)
            text = f"The commits up to {head.commit[:7]} held {kinds}, so they were made into one that does not."
            self._run.emit("note", text=text)
        return await self._work.advance(commit)

    async def outstanding(self, head: str) -> Withheld | None:
        """What is withheld from files that nobody has changed since."""
        fact = self._facts().get("withheld")
        if not fact:
            return None
        withheld: Withheld = codec(Withheld).validate_python(fact)
        if not await self._repository.git.contains(head, withheld.commit):
            return None
        changes = await self._repository.changes(withheld.commit, head)
        changed = {change.path for change in changes}
        sightings = [sighting for sighting in withheld.sightings if sighting.path not in changed]
        return replace(withheld, sightings=sightings) if sightings else None

    async def hand_back(self) -> None:
        """Put the files in the worktree as the developer wrote them, to be mended or found again."""
        if not self._facts().get("withheld"):
            return
        head = await self._repository.git("rev-parse", f"refs/heads/{self._work.branch}")
        withheld = await self.outstanding(head)
        if not withheld or not (files := await self._originals(withheld, head)):
            return
        with tempfile.TemporaryDirectory() as scratch:
            git = Git(self._repository.root, index=Path(scratch, "index"))
            entries = "".join(f"{blob.mode} {blob.id}\t{path}\0" for path, blob in files.items())
            await git("update-index", "-z", "--index-info", input=entries)
            await git("checkout-index", "--all", "--force", f"--prefix={self._work.root}/")
        await self._record(None)

    async def approve(self, withheld: Withheld, head: str) -> dict[str, Blob]:
        """From now on those values may be committed. Returns the files that hold them, if this host has those."""
        approved = {*(self._facts().get("approved_secrets") or ()), *withheld.fingerprints}
        self._run.emit("note", facts={"approved_secrets": sorted(approved)})
        await self._run.flush()
        return await self._originals(withheld, head)

    async def forget(self) -> None:
        await self._record(None)

    def _facts(self) -> Facts:
        return self._run.store.get(self._run.id).facts

    async def _record(self, withheld: Withheld | None, text: str = "") -> None:
        self._run.emit("note", text=text, facts={"withheld": asdict(withheld) if withheld else None})
        await self._run.flush()

    async def _originals(self, withheld: Withheld, head: str) -> dict[str, Blob]:
        """None are to be had on another worker than the one on which they were written."""
        if not await self._repository.git.resolve(withheld.original):
            return {}
        changed = {change.path for change in await self._repository.changes(withheld.commit, head)}
        changes = await self._repository.changes(withheld.commit, withheld.original)
        return {change.path: change.after for change in changes if change.after and change.path not in changed}

    def _sightings(self, leaks: list[Leak]) -> list[Sighting]:
        sightings: dict[Sighting, None] = {}
        for leak in leaks:
            if leak.change and len(sightings) < MAX_SIGHTINGS:
                path = self._secrets.masked_text(leak.change.path)
                sightings[Sighting(path, None if leak.in_name else leak.secret.line, leak.secret.kind)] = None
        return list(sightings)

    async def _unapproved(self, leaks: list[Leak]) -> list[Leak]:
        """An approval holds for the whole tree of runs, since their work meets on one branch."""
        if not leaks:
            return []
        store = self._run.store
        runs = map(store.get, tree(store, store.top(self._run.id)))
        approved = {fingerprint for run in runs for fingerprint in run.facts.get("approved_secrets", ())}
        if not approved:
            return leaks
        fingerprints = await self._fingerprints(leaks)
        return [leak for leak in leaks if fingerprints[leak.secret.value] not in approved]

    async def _fingerprints(self, leaks: list[Leak]) -> dict[bytes, str]:
        salt = self._run.store.top(self._run.id).encode()

        def fingerprint(value: bytes) -> str:
            """Slow for a short value, which could otherwise be found by trying passwords."""
            rounds = 1 if len(value) >= UNGUESSABLE else 100_000
            return hashlib.pbkdf2_hmac("sha256", value, salt, rounds, 12).hex()

        values = {leak.secret.value for leak in leaks}
        return await asyncio.to_thread(lambda: {value: fingerprint(value) for value in values})
