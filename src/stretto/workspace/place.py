"""Where an agent or a command works."""

import socket
from collections.abc import Mapping
from pathlib import Path

from stretto.workspace.processes import Launcher


class Place:
    """A plain folder. `scratch` holds Stretto's own files about it."""

    def __init__(self, launcher: Launcher, name: str, cwd: Path) -> None:
        self.launcher, self.run, self.name, self.cwd = launcher, launcher.run, name, cwd
        self.scratch = self.run.store.home.worktrees(self.run.id) / name
        self.port = 0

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
