"""A plain folder that an agent edits in place."""

from pathlib import Path

from stretto.workspace.place import Place
from stretto.workspace.processes import Launcher
from stretto.workspace.project import Project
from stretto.workspace.sandbox import Mounts


class OpenFolder(Place):
    """A plain folder that an agent is meant to edit. `unseen` is hidden from it, but for what is `needed` there."""

    def __init__(self, launcher: Launcher, project: Project, name: str, folder: Path | None = None) -> None:
        super().__init__(launcher, project, name)
        self.root = self.cwd = folder or self.scratch / "tree"
        self.unseen: list[Path] = []
        self.needed: list[Path] = []

    def let_write(self, mounts: Mounts) -> None:
        mounts.writable.append(self.root)
        mounts.readable = [self.root / ".git", *self.needed]
        mounts.hidden += self.unseen
