"""A plain folder that an agent edits in place."""

import os
from pathlib import Path

from stretto.workspace.git.command import Git
from stretto.workspace.processes.launcher import Launcher
from stretto.workspace.project import Project
from stretto.workspace.sandbox import Mounts
from stretto.workspace.snapshots.guarded import Guarded
from stretto.workspace.workdir import Workdir

MAX_UNTRACKED = 1000  # each costs a rule; a checkout with more stays hidden as a whole


class OpenFolder(Workdir):
    """A plain folder that an agent is meant to edit. `unseen` is hidden from it, but for what is `needed` there."""

    def __init__(self, launcher: Launcher, project: Project, name: str, folder: Path | None = None) -> None:
        super().__init__(launcher, project, name)
        self.root = self.cwd = folder or self.scratch / "tree"
        self.unseen: list[Path] = []
        self.needed: list[Path] = []
        self.unsaved = Guarded(self.root, ())

    async def show_tracked_files(self) -> None:
        """Those of the project's checkout, which the work in this folder is about."""
        checkout = Path(self.project.repository)
        root = self.root.resolve()
        if not self.project.sandbox.active or checkout.is_relative_to(root) or not (checkout / ".git").exists():
            return
        untracked = [checkout / name for name in await Git(checkout).paths("ls-files", "--others", "--directory")]
        if len(untracked) > MAX_UNTRACKED:
            return
        search_path = [Path(entry) for entry in os.get_exec_path()]
        self.needed.append(checkout)
        for path in (checkout / ".git", *untracked):
            has_programs = any(entry.is_relative_to(path) for entry in search_path)
            if not (has_programs or path.is_symlink() or path.is_relative_to(root)):
                self.unseen.append(path)

    def let_write(self, mounts: Mounts) -> None:
        mounts.writable.append(self.root)
        mounts.readable = [self.root / ".git", *self.needed, *self.unsaved.paths()]
        mounts.hidden += self.unseen
