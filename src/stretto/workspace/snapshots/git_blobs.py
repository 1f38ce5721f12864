"""The files that git already holds byte for byte, of which a snapshot needs no copy. This blocks.

An agent may have made the repository. So no command here reads a file of the checkout, which would run its filters.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from stretto.workspace.git.command import Git, git_environment
from stretto.workspace.snapshots.file_states import CHUNK, entry_of

PINS = "refs/stretto-snapshots"
SHA1_DIGITS = 40
# An entry of `git ls-files -z --stage --debug`. Should that format change, nothing matches and every file is copied.
_INDEX_ENTRY = re.compile(r"100\d{3} (\w+) 0\t([^\0]*)\0  ctime: (\d+):(\d+)\n")
# Other conversions, such as of line endings, change a file's size, which gives them away.
_HIDDEN_CONVERSIONS = ("filter", "working-tree-encoding")


@dataclass(frozen=True)
class Checkout:
    """A folder within a repository's working tree."""

    folder: str
    git_folder: str  # the one with the objects and refs
    head: str
    index_written: int  # in nanoseconds

    @classmethod
    def at(cls, folder: str) -> Self | None:
        """None where there is no repository that can be relied on."""
        try:
            answer = _git(folder, "rev-parse", "--git-common-dir", "--git-path", "index", "HEAD")
            git_folder, index, head = answer.splitlines()
            written = Path(folder, index).stat().st_mtime_ns
        except (subprocess.CalledProcessError, OSError, ValueError):
            return None
        git_folder = os.path.realpath(Path(folder, git_folder))
        if len(head) != SHA1_DIGITS or not os.access(git_folder, os.W_OK):
            return None
        return cls(folder, git_folder, head, written)

    def held(self, files: Mapping[str, os.stat_result]) -> dict[str, str]:
        """The blob of each of these files that is exactly as in the commit that is checked out."""
        try:
            return self._held(files)
        except subprocess.CalledProcessError:
            return {}

    def _held(self, files: Mapping[str, os.stat_result]) -> dict[str, str]:
        staged = _git(self.folder, "diff-index", "-z", "--cached", "--relative", "--name-only", self.head)
        uncommitted = set(staged.split("\0"))
        listed = _INDEX_ENTRY.findall(_git(self.folder, "ls-files", "-z", "--stage", "--debug"))
        entries = [entry for entry in listed if entry[1] not in uncommitted and f"{self.folder}/{entry[1]}" in files]
        blobs = "".join(f"{entry[0]}\n" for entry in entries)
        sizes = _git(self.folder, "cat-file", "--buffer", "--batch-check=%(objectsize)", input=blobs).splitlines()
        converted = self._converted(entry[1] for entry in entries)
        held = {}
        for (blob, name, seconds, nanoseconds), size in zip(entries, sizes, strict=True):
            path = f"{self.folder}/{name}"
            status = files[path]
            if size != str(status.st_size):
                continue
            # The times are compared here, since git does not look at a file that is marked as assumed unchanged.
            untouched = status.st_ctime_ns == int(seconds) * 10**9 + int(nanoseconds) < self.index_written
            if (untouched and name not in converted) or entry_of(path, status).content == blob:
                held[path] = blob
        return held

    def _converted(self, names: Iterable[str]) -> set[str]:
        fields = _git(self.folder, "check-attr", "-z", "--all", "--stdin", input="\0".join(names)).split("\0")
        attributes = zip(fields[::3], fields[1::3], strict=False)
        return {name for name, attribute in attributes if attribute in _HIDDEN_CONVERSIONS}

    def pin(self, name: str) -> bool:
        """Keep the commit from git's garbage collection, whatever becomes of its branch."""
        try:
            _git(self.folder, "update-ref", f"{PINS}/{name}", self.head)
        except subprocess.CalledProcessError:
            return False
        return True


def unpin(git_folder: str, name: str) -> None:
    with suppress(subprocess.CalledProcessError):  # the repository may be gone
        _git("/", f"--git-dir={git_folder}", "update-ref", "-d", f"{PINS}/{name}")


def extract(git_folder: str, blobs: Iterable[str], into: Path) -> None:
    """Write each blob that the repository has to a file of that name."""
    argv = Git(into).argv(f"--git-dir={git_folder}", "cat-file", "--batch")
    pipes = subprocess.PIPE
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(
            argv, stdin=pipes, stdout=pipes, stderr=subprocess.DEVNULL, env=_environment(), start_new_session=True
        ) as git,
    ):
        assert git.stdin and git.stdout
        for blob in blobs:
            git.stdin.write(f"{blob}\n".encode())
            git.stdin.flush()
            header = git.stdout.readline().split()
            if header[1:2] != [b"blob"]:
                continue
            left = int(header[2])
            draft = into / f"{blob}.{os.getpid()}"
            with draft.open("wb") as file:
                while left and (chunk := git.stdout.read(min(left, CHUNK))):
                    left -= file.write(chunk)
            if git.stdout.read(1):  # the line feed after a whole blob
                draft.replace(into / blob)


def make_empty_repository(folder: Path) -> None:
    _git(str(folder), "init", "--quiet", "--bare", "--template=")


def _git(folder: str, *args: str, input: str = "") -> str:
    done = subprocess.run(
        Git(Path(folder)).argv(*args),
        input=os.fsencode(input),
        capture_output=True,
        check=True,
        cwd=folder,
        env=_environment(),
        start_new_session=True,
    )
    return os.fsdecode(done.stdout)


def _environment() -> dict[str, str]:
    """With no protocol allowed, a partial clone fetches nothing."""
    return git_environment() | {"GIT_ALLOW_PROTOCOL": ""}
