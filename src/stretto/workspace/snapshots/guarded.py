"""Following the files that the sandbox has a rule for, in a folder that agents change."""

from collections.abc import Iterable
from pathlib import Path

from stretto.workspace.snapshots.file_states import status_of, walk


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
