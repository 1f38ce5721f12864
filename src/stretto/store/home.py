"""Where state lives on disk."""

import os
from pathlib import Path

from stretto.core.errors import DiskFull, StrettoError

MANIFEST = "manifest.json"  # among a halted run's files
MIN_FREE_BYTES = 16 * 2**20


class Home:
    def __init__(self, root: Path, database: Path | None = None) -> None:
        self.root = root
        self.database = database or root / "store.db"
        self.config = root / "config.yaml"
        self.snapshots = root / "snapshots"
        self.workspace = root / "workspace"  # the assistant's

    @classmethod
    def from_environment(cls) -> "Home":
        store = os.environ.get("STRETTO_STORE", "")
        if "://" in store:
            raise StrettoError("STRETTO_STORE holds a URL, but only SQLite is supported; set it to a file's path.")
        root = Path(os.environ.get("STRETTO_HOME") or "~/.stretto").expanduser().resolve()
        return cls(root, Path(store).expanduser().resolve() if store else None)

    def environment(self) -> dict[str, str]:
        """This process's, for another of Stretto's that is to find the same home."""
        return os.environ | {"STRETTO_HOME": str(self.root), "STRETTO_STORE": str(self.database)}

    def logs(self, run_id: str) -> Path:
        return self.root / "logs" / run_id

    def files(self, run_id: str) -> Path:
        """Plans, reviews and reports. Unlike logs, they are kept."""
        return self.root / "files" / run_id

    def worktrees(self, run_id: str) -> Path:
        return self.root / "worktrees" / run_id

    def prepare(self) -> None:
        """Make the folders, with the home readable by its owner only."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.root.stat().st_mode & 0o077:
            self.root.chmod(0o700)
        self.database.parent.mkdir(parents=True, exist_ok=True)

    def require_space(self) -> None:
        for folder in (self.root, self.database.parent):
            require_space(folder)


def require_space(folder: Path) -> None:
    disk = os.statvfs(folder)
    if disk.f_blocks and disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES:
        raise DiskFull(folder)
