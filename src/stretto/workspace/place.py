"""Where an agent or a command works."""

import socket
from collections.abc import Mapping, Sequence
from pathlib import Path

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

    def confined(
        self, argv: Sequence[str], *, read_only: bool, state: Sequence[Path] = (), hidden: bool = False
    ) -> list[str]:
        """The command within the sandbox, if there is one. `state` is a CLI's own; `hidden` is for a hidden check."""
        if not self.project.sandbox.active:
            return list(argv)
        mounts = Mounts(self.run.store.home, Path(self.project.repository), [self.shared, *state], [self.root])
        if not read_only:
            self.let_write(mounts)
        return self.project.sandbox.wrap(argv, self.cwd, mounts, hidden)

    def let_write(self, mounts: Mounts) -> None:
        """A plain folder is the user's own, and is never written to."""

    def environment(self, base: Mapping[str, str], role: str) -> dict[str, str]:
        return {**base, "STRETTO_RUN": self.run.id, "STRETTO_PORT": str(self.port), "STRETTO_ROLE": role}

    async def reserve_port(self) -> None:
        """Find a free port that no other place has been given."""
        while True:
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                self.port = probe.getsockname()[1]
            if await self.run.link.write(lambda: self.run.store.reserve_port(self.run.lease, self.port)):
                return
