"""The secrets that commits add to a repository, and a commit that does without them."""

import asyncio
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from subprocess import DEVNULL, PIPE

from stretto.core.errors import StrettoError
from stretto.workspace.git.command import GitError, git_environment
from stretto.workspace.git.repository import Blob, Change, Repository
from stretto.workspace.secrets.search import Secret, SecretSearch, masked

CHUNK = 2**20
MAX_MASKED = 8 * 2**20  # a larger file that holds a secret is left out
GITLINK = "160000"
_LFS_POINTER = rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n"


@dataclass(frozen=True)
class Leak:
    """A secret in the content or the name of a file or, with no `change`, in what a commit says of itself."""

    secret: Secret
    change: Change | None = None
    in_name: bool = False


class CommittedSecrets:
    def __init__(self, repository: Repository, search: SecretSearch) -> None:
        self._repository = repository
        self._search = search

    async def in_history(self, old: str, new: str, base: str) -> list[Leak]:
        """What any commit of `old..new` adds, even if a later one removes it. What `old` or `base` holds is none."""
        commits, changes = await self._history(old, new)
        return await self._leaks(changes, commits, (old, base))

    async def in_files(self, old: str, new: str, base: str) -> list[Leak]:
        """Those that the files of `new` still hold."""
        return await self._leaks(await self._repository.changes(old, new), [], (old, base))

    async def without(self, leaks: Sequence[Leak], old: str, new: str, message: str) -> str:
        """One commit on top of `old` with the files of `new`, less these `leaks` of `in_files`.

        In text a mask takes each secret's place. Any other file stays as `old` has it.
        """
        git = self._repository.git
        values = {leak.secret.value for leak in leaks}
        files: dict[str, Blob | None] = {}
        for leak in leaks:
            assert leak.change
            if leak.in_name:
                files[leak.change.path] = None
            elif leak.change.path not in files:
                files[leak.change.path] = await self._masked_file(leak.change, values)
        tree = await git("rev-parse", f"{await self._repository.amend(new, files, 'Mask')}^{{tree}}")
        if tree == await git("rev-parse", f"{old}^{{tree}}"):
            return old
        return await git.commit_tree(tree, old, self.masked_text(message))

    def masked_text(self, text: str) -> str:
        data = os.fsencode(text)
        return masked(data, (secret.value for secret in self._search.find([data]))).decode(errors="replace")

    async def _masked_file(self, change: Change, values: set[bytes]) -> Blob | None:
        assert change.after
        content = await self._repository.git.first_bytes(MAX_MASKED + 1, "cat-file", "blob", change.after.id)
        if len(content) > MAX_MASKED or b"\0" in content or re.match(_LFS_POINTER, content):
            return change.before

        def mask() -> bytes:
            return masked(content, values.intersection(secret.value for secret in self._search.find([content])))

        written = await self._repository.write(await asyncio.to_thread(mask))
        return Blob(change.after.mode, written.id)

    async def _history(self, old: str, new: str) -> tuple[list[str], list[Change]]:
        """The commits, and what each changed against each of its parents."""
        git = self._repository.git
        commits = (await git("rev-list", f"{old}..{new}")).split()
        listing = ("diff-tree", "--stdin", "-z", "-r", "-m", "--root", "--no-commit-id", "--no-renames")
        fields = (await git(*listing, input="".join(f"{commit}\n" for commit in commits))).split("\0")[:-1]
        changes = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = header[1:].split()
            before = None if status == "A" else Blob(old_mode, old_id)
            changes.append(Change(path, before, None if status == "D" else Blob(new_mode, new_id)))
        return commits, list(dict.fromkeys(changes))

    async def _leaks(self, changes: list[Change], commits: list[str], holders: Iterable[str]) -> list[Leak]:
        leaks = await asyncio.to_thread(self._search_all, changes, commits)
        for holder in dict.fromkeys(holders):
            if leaks:
                held = await self._held_by(holder, leaks)
                leaks = [leak for leak in leaks if leak.secret.value not in held]
        return leaks

    def _search_all(self, changes: list[Change], commits: list[str]) -> list[Leak]:
        leaks = []
        with self._objects() as objects:
            for commit in commits:
                leaks += [Leak(secret) for secret in self._search.find(objects.content(commit))]
            for change in changes:
                if change.after and not change.before:
                    leaks += [Leak(secret, change, True) for secret in self._search.find([os.fsencode(change.path)])]
                if change.after and change.after.mode != GITLINK:
                    leaks += [Leak(secret, change) for secret in self._search.find(objects.content(change.after.id))]
        return leaks

    async def _held_by(self, commit: str, leaks: list[Leak]) -> set[bytes]:
        """Those of their values that the commit has, in the same files or anywhere else."""
        git = self._repository.git
        values = {leak.secret.value for leak in leaks}
        files = await self._repository.files(commit)
        blobs = {files[leak.change.path].id for leak in leaks if leak.change and leak.change.path in files}
        blobs |= {leak.change.after.id for leak in leaks if leak.change and leak.change.after} & {
            blob.id for blob in files.values()
        }

        def search() -> set[bytes]:
            with self._objects() as objects:
                return {secret.value for blob in blobs for secret in self._search.find(objects.content(blob))}

        held = await asyncio.to_thread(search)
        if rest := values - held:
            grep = ("grep", "--text", "--fixed-strings", "--only-matching", "-h", "--no-line-number", "--no-column")
            try:
                matched = await git.raw(*grep, "-f", "-", commit, input=b"\n".join(rest))
            except GitError as error:
                if error.output:  # it fails in silence when nothing matches
                    raise
                matched = b""
            text = b"\n".join({*matched.split(b"\n"), *map(os.fsencode, files)})
            held |= {value for value in rest if value in text}
        return held

    @contextmanager
    def _objects(self) -> Iterator["_Objects"]:
        git = self._repository.git
        argv = git.argv("cat-file", "--batch")
        with subprocess.Popen(
            argv, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, cwd=git.folder, env=git_environment(), start_new_session=True
        ) as process:
            yield _Objects(process, self._repository)


class _Objects:
    """Reads any number of git's objects, of any size, through one process. This blocks."""

    def __init__(self, process: subprocess.Popen[bytes], repository: Repository) -> None:
        self._process = process
        self._repository = repository

    def content(self, id: str) -> Iterator[bytes]:
        """For a file that Git LFS keeps, that is the file and not the pointer to it."""
        chunks = self._stored(id)
        first = next(chunks, b"")
        yield from chain([first], chunks)
        if (pointer := re.match(_LFS_POINTER, first)) and (path := self._lfs_file(pointer[1].decode())).is_file():
            with path.open("rb") as file:
                yield from iter(partial(file.read, CHUNK), b"")

    def _stored(self, id: str) -> Iterator[bytes]:
        stdin = self._process.stdin
        stdout = self._process.stdout
        assert stdin and stdout
        stdin.write(f"{id}\n".encode())
        stdin.flush()
        header = stdout.readline().split()
        left = int(header[2]) if len(header) == 3 else -1
        while left > 0 and (chunk := stdout.read(min(left, CHUNK))):
            left -= len(chunk)
            yield chunk
        if left or stdout.read(1) != b"\n":
            raise StrettoError(f"git cannot read the object {id} in {self._repository.root}; run `git fsck` there.")

    def _lfs_file(self, oid: str) -> Path:
        common = b"".join(self._repository.git.stream("rev-parse", "--git-common-dir"))
        return self._repository.root / os.fsdecode(common).rstrip("\n") / "lfs/objects" / oid[:2] / oid[2:4] / oid
