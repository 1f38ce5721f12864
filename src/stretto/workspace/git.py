"""The git command, run so that the user's hooks, signing and identity play no part."""

import asyncio
import errno
import os
import subprocess
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from subprocess import PIPE
from typing import Any

from stretto.core.errors import DiskFull, StrettoError
from stretto.core.text import one_line
from stretto.runtime.tasks import uninterrupted
from stretto.workspace.locks import inherited

SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "color.ui=false",
)
# Set when Stretto is started from a git hook or alias, and they would aim every command at the user's checkout.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_threads = ThreadPoolExecutor(max(2, os.cpu_count() or 0), "git")  # more gits than cores only slow the first
_remote_threads = ThreadPoolExecutor(16, "remote")
_STALLED = ("http.lowSpeedLimit=1", "http.lowSpeedTime=60")


class GitError(StrettoError):
    def __init__(self, verb: str, folder: Path, output: str) -> None:
        self.output = output
        super().__init__(f"`git {verb}` failed in {folder}: {one_line(output, 400)}")


@cache
def git_environment() -> dict[str, str]:
    return {
        **{name: value for name, value in os.environ.items() if name not in (*LOCATION_VARIABLES, "STRETTO_STORE")},
        **{f"GIT_{who}_NAME": "Stretto" for who in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{who}_EMAIL": "stretto@localhost" for who in ("AUTHOR", "COMMITTER")},
        "GIT_NO_REPLACE_OBJECTS": "1",  # `git replace` could otherwise swap the base's tests for others
        "GIT_OPTIONAL_LOCKS": "0",  # looking at the user's checkout must not rewrite its index
        "GIT_TERMINAL_PROMPT": "0",
        "LANGUAGE": "C",
    }


@dataclass(frozen=True)
class Git:
    folder: Path
    settings: tuple[str, ...] = ()
    index: Path | None = None
    remote: bool = False  # whether it may wait for the network, and must not keep local work waiting
    busy: Path | None = None  # a lock that is shared by its commands while they run

    def argv(self, *args: str) -> list[str]:
        settings = SETTINGS + _STALLED * self.remote + self.settings
        return ["git", *(part for setting in settings for part in ("-c", setting)), *args]

    async def __call__(self, *args: str, input: str = "") -> str:
        return os.fsdecode(await self.raw(*args, input=os.fsencode(input))).removesuffix("\n")

    async def maybe(self, *args: str) -> str | None:
        """None if git says no."""
        try:
            return await self(*args)
        except GitError:
            return None

    async def raw(self, *args: str, input: bytes = b"") -> bytes:
        return (await self._run(args, input)).stdout

    async def warnings(self, *args: str) -> str:
        return (await self._run(args, b"")).stderr.decode(errors="replace")

    def stream(self, *args: str) -> Generator[bytes, None, None]:
        """The lines of output that may be too large to hold. This blocks."""
        with subprocess.Popen(self.argv(*args), stdout=PIPE, stderr=PIPE, **self._options()) as git:
            assert git.stdout and git.stderr
            yield from iter(partial(git.stdout.readline, 2**20), b"")
            if (problem := git.stderr.read()) and git.wait():
                raise GitError(args[0], self.folder, problem.decode(errors="replace"))

    async def first_bytes(self, limit: int, *args: str) -> bytes:
        def read() -> bytes:
            output = bytearray()
            with closing(self.stream(*args)) as lines:
                while len(output) < limit and (line := next(lines, b"")):
                    output += line
            return bytes(output[:limit])

        return await asyncio.get_running_loop().run_in_executor(_threads, read)

    async def paths(self, verb: str, *args: str) -> list[str]:
        return (await self(verb, "-z", *args)).split("\0")[:-1]

    async def resolve(self, name: str) -> str | None:
        return await self.maybe("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    async def contains(self, descendant: str, ancestor: str) -> bool:
        return await self.maybe("merge-base", "--is-ancestor", ancestor, descendant) is not None

    async def commit_tree(self, tree: str, parent: str, message: str) -> str:
        return await self("commit-tree", tree, "-p", parent, input=message)

    async def _run(self, args: tuple[str, ...], input: bytes) -> subprocess.CompletedProcess[bytes]:
        """Never cut short, by Ctrl-C or by this process's death, so it leaves no lock or half-made checkout."""

        def run() -> subprocess.CompletedProcess[bytes]:
            with inherited(self.busy) as share:
                argv = self.argv(*args)
                return subprocess.run(argv, input=input, capture_output=True, pass_fds=share, **self._options())

        threads = _remote_threads if self.remote else _threads
        done = await uninterrupted(asyncio.get_running_loop().run_in_executor(threads, run))
        if done.returncode:
            output = (done.stderr or done.stdout).decode(errors="replace")
            if os.strerror(errno.ENOSPC) in output or "Out of diskspace" in output:
                raise DiskFull(self.folder)
            raise GitError(args[0], self.folder, output)
        return done

    def _options(self) -> dict[str, Any]:
        env = git_environment() | ({"GIT_INDEX_FILE": str(self.index)} if self.index else {})
        return {"cwd": self.folder, "env": env, "start_new_session": True}
