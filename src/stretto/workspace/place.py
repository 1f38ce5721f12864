"""Where an agent or a command works."""

import copy
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from stretto.workspace.processes import Launcher
from stretto.workspace.project import Project
from stretto.workspace.sandbox import Mounts


class Place:
    """A plain folder. `scratch` holds Stretto's own files about it."""

    def __init__(self, launcher: Launcher, project: Project, name: str) -> None:
        self.launcher, self.run, self.project, self.name = launcher, launcher.run, project, name
        self.root = self.cwd = Path(project.repository)
        self.scratch = self.run.store.home.worktrees(self.run.id) / name
        self.shared = self.scratch / "shared"  # those of them that a sandboxed process may write
        self.port = 0
        self.open_to_all: list[Path] = []  # what even a read-only turn may write

    def lent_to(self, launcher: Launcher) -> Self:
        """The same place, for a run beneath the one that made it."""
        place = copy.copy(self)
        place.launcher, place.run = launcher, launcher.run
        return place

    def confined(
        self,
        argv: Sequence[str],
        *,
        read_only: bool,
        state: Sequence[Path] = (),
        hidden: bool = False,
        fixed: Sequence[Path] = (),
    ) -> list[str]:
        """The command within the sandbox, if there is one. `hidden` is for a hidden check.

        Wherever they are, it can write its own `state`, and only read what is `fixed`.
        """
        if not self.project.sandbox.active:
            return list(argv)
        writable = [self.shared, *self.open_to_all, *state]
        mounts = Mounts(self.run.store.home, Path(self.project.repository), writable, [self.root])
        self.let_read(mounts)
        if not read_only:
            self.let_write(mounts)
        mounts.readable += fixed
        return self.project.sandbox.wrap(argv, self.cwd, mounts, hidden)

    def let_read(self, mounts: Mounts) -> None:
        """What every process here needs to read, outside the place itself."""

    def let_write(self, mounts: Mounts) -> None:
        """A plain folder is the user's own, and is never written to."""

    def environment(self, base: Mapping[str, str], role: str) -> dict[str, str]:
        return {**base, "STRETTO_RUN": self.run.id, "STRETTO_PORT": str(self.port), "STRETTO_ROLE": role}

    async def prepare(self) -> None:
        self.shared.mkdir(parents=True, exist_ok=True)
        await self.reserve_port()

    async def reserve_port(self) -> None:
        """Find a free port that no other place has been given."""
        while True:
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                self.port = probe.getsockname()[1]
            if await self.run.link.write(lambda: self.run.store.reserve_port(self.run.lease, self.port)):
                return
