"""The bulk of a snapshot: a list of every file, and a copy of each that git does not hold. This blocks."""

import gzip
import json
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from stretto.workspace.snapshots.file_states import Entry, blob_id, entry_of, is_git_object

LISTING = "files.json.gz"
COARSEST_CLOCK = 2 * 10**9  # on some file systems, two writes this close leave the same time


class Copies:
    """A folder of files that are named after their content."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.takes_over = False  # whether the files are about to be removed, so that a hard link will do for a copy

    def listed(self) -> dict[str, Entry]:
        files = json.loads(gzip.decompress((self.folder / LISTING).read_bytes()))
        return {path: Entry(*fields) for path, fields in files.items()}

    def fill(self, files: dict[str, os.stat_result], held: dict[str, tuple[str, int]], earlier: "Copies") -> None:
        """`held` gives the blob and the repository of those that need no copy. `earlier` may have others already."""
        self.folder.mkdir(exist_ok=True)
        try:
            known = earlier.listed()
        except (OSError, EOFError):
            known = {}
        present = {path.name for path in self.folder.iterdir()}
        settled = time.time_ns() - COARSEST_CLOCK
        entries = {}
        for path, status in files.items():
            changed = status.st_ctime_ns if status.st_ctime_ns < settled else 0
            if path in held:
                entries[path] = Entry(status.st_mode, status.st_size, changed, *held[path])
            elif stat.S_ISREG(status.st_mode):
                with suppress(FileNotFoundError):  # it has gone since it was listed
                    content = self._save(path, status, known.get(path), earlier, present)
                    entries[path] = Entry(status.st_mode, status.st_size, changed, content)
            else:
                entries[path] = entry_of(path, status)
        for name in present - {entry.content for entry in entries.values() if entry.repository is None}:
            (self.folder / name).unlink()
        (self.folder / LISTING).write_bytes(gzip.compress(json.dumps(entries).encode(), compresslevel=1))

    def _save(
        self, path: str, status: os.stat_result, known: Entry | None, earlier: "Copies", present: set[str]
    ) -> str | None:
        if is_git_object(path):
            name = entry_of(path, status).content or ""
            if name in present or self._link(Path(path), name):
                return name
            return self._copy(path, status.st_size, name)
        if known and known.content and known[:3] == (status.st_mode, status.st_size, status.st_ctime_ns):
            name = known.content
            if name in present or self._link(earlier.folder / name, name):
                return name
        if self.takes_over and status.st_nlink == 1:
            content = entry_of(path, status).content
            if content and self._link(Path(path), content):
                return content
        try:
            return self._copy(path, status.st_size)
        except PermissionError:
            return None

    def _link(self, source: Path, name: str) -> bool:
        try:
            os.link(source, self.folder / name)
        except FileExistsError:
            return True
        except OSError:
            return False
        return True

    def _copy(self, path: str, size: int, name: str = "") -> str:
        draft = self.folder / "draft"
        with Path(path).open("rb") as file, draft.open("wb") as copy:
            content = blob_id(file, size, copy)
        draft.replace(self.folder / (name or content))
        return name or content
