"""A plain folder that an agent edits in place."""

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path

from stretto.workspace.dotenv_files import find_dotenv
from stretto.workspace.file_states import status_of, walk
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
        self.dotenv = Guarded(self.root, ())
        self.unsaved = Guarded(self.root, ())

    async def hide_dotenv(self, others: Iterable[Path] = ()) -> None:
        """Those of this folder, and of `others` that its processes may read."""
        if not self.project.sandbox.active:
            return
        own = [self.run.store.home.root]
        found = []
        for folder in (self.root, *others):
            found += await asyncio.to_thread(find_dotenv, folder, own)
        self.dotenv = Guarded(self.root, map(os.path.realpath, found))

    def let_write(self, mounts: Mounts) -> None:
        mounts.writable.append(self.root)
        mounts.readable = [self.root / ".git", *self.needed, *self.unsaved.paths()]
        mounts.hidden += self.unseen

    def let_read(self, mounts: Mounts) -> None:
        mounts.hidden += self.dotenv.paths()


class Guarded:
    """Paths that the sandbox has a rule for. An agent cannot move one, but it can rename a folder above it."""

    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self._root = root
        self._inodes = {path: status.st_ino for path in paths if (status := status_of(path))}

    def paths(self) -> list[Path]:
        """Where they are now."""
        missing = {
            (Path(path).name, inode): path
            for path, inode in self._inodes.items()
            if not (status := status_of(path)) or status.st_ino != inode
        }
        if missing:
            inodes = {inode for _, inode in missing}
            for path, status in walk([str(self._root)], lambda path, name: False, []):
                if status.st_ino in inodes and (Path(path).name, status.st_ino) in missing:
                    self._inodes[path] = status.st_ino
            self._inodes = {path: status.st_ino for path in self._inodes if (status := status_of(path))}
        return [Path(path) for path in self._inodes]
