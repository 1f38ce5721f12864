"""Copies of files that no worktree holds, from which to tell what an agent changed and to put it back. This blocks."""

import difflib
import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from stretto.core.errors import StrettoError
from stretto.store.home import Home
from stretto.workspace.policy import Operation

UNWATCHED = {".git", ".venv", "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


@dataclass(frozen=True)
class Watch:
    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    retention_hours: float = 168
    max_slots: int = 100
    max_bytes: int = 50 * 2**20


class Entry(NamedTuple):
    mode: int
    size: int
    changed: int
    content: str | None = None  # its hash, or where a link points. None if it was not copied


class Snapshot:
    def __init__(self, home: Home, name: str) -> None:
        self.home, self.name, self.folder = home, name, home.snapshots / name

    @classmethod
    def all(cls, home: Home) -> list["Snapshot"]:
        """Oldest first."""
        found = []
        for index in home.snapshots.glob("*/index.json"):
            with suppress(FileNotFoundError):  # another run may be pruning
                found.append((index.stat().st_mtime_ns, index.parent.name))
        return [cls(home, name) for _, name in sorted(found)]

    @property
    def index(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "index.json").read_bytes()))
        except FileNotFoundError:
            raise StrettoError(
                f"There is no snapshot {self.name}, or no longer; `stretto restore` lists them."
            ) from None

    def take(self, watch: Watch, run_id: str, tidy: bool = True) -> list[str]:
        """Copies the smallest files first. Returns those past the size limit, which are watched but not copied."""
        earlier = [each for each in self.all(self.home) if each.name != self.name]
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        files, room = {}, watch.max_bytes
        for path, entry in sorted(_scan(watch), key=lambda item: item[1].size):
            room -= entry.size
            with suppress(FileNotFoundError, PermissionError):
                entry = entry._replace(content=self._save(path, entry, earlier[-1:]) if room >= 0 else None)
            files[path] = entry
        index = {"run": run_id, "at": time.time(), "watch": asdict(watch), "files": files}
        (draft := self.folder / "index.new").write_text(json.dumps(index))
        draft.replace(self.folder / "index.json")
        if tidy:
            prune(self.home, watch)
        return [path for path, entry in files.items() if entry.content is None]

    def changes(self) -> dict[str, Operation]:
        index = self.index
        before = {path: Entry(*entry) for path, entry in index["files"].items()}
        changes: dict[str, Operation] = {}
        for path, now in _scan(Watch(**index["watch"])):
            if not (was := before.pop(path, None)):
                changes[path] = "create"
            elif was[:3] != now[:3] and (was.mode != now.mode or was.content != _content(path, now)):
                changes[path] = "modify"
        for path in before:
            changes[path] = "delete"
        return dict(sorted(changes.items()))

    def diff(self, paths: list[str], limit: int) -> str:
        files, lines = self.index["files"], list[str]()
        for path in paths[:200]:
            saved = self.folder / (files[path][3] or "" if path in files else "")
            old, new = (_text(each, limit) for each in (saved, Path(path)))
            lines += difflib.unified_diff(old, new, path, path, lineterm="")
        return "\n".join(lines)[:limit]

    def restore(self) -> list[str]:
        """Returns the changed files that it has no copy of."""
        files, changes = {path: Entry(*entry) for path, entry in self.index["files"].items()}, self.changes()
        lost = [path for path in changes if path in files and files[path].content is None]
        for name in changes.keys() - lost:  # all of these first, since a link may stand where a folder was
            Path(name).unlink(missing_ok=True)
        for name in changes.keys() & files.keys() - set(lost):
            path, entry = Path(name), files[name]
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.move(path, f"{path}.{self.name}")
            if stat.S_ISLNK(entry.mode):
                path.symlink_to(entry.content or "")
            else:
                path.touch(stat.S_IMODE(entry.mode) | stat.S_IWUSR)
                shutil.copyfile(self.folder / (entry.content or ""), path)
                path.chmod(stat.S_IMODE(entry.mode))
        return lost

    def _save(self, path: str, entry: Entry, earlier: list["Snapshot"]) -> str:
        content = _content(path, entry)
        if stat.S_ISREG(entry.mode) and not (self.folder / content).exists():
            try:
                os.link(earlier[0].folder / content, self.folder / content)
            except (OSError, IndexError):
                shutil.copyfile(path, self.folder / content)
        return content


def prune(home: Home, watch: Watch) -> None:
    """Of the snapshots of these paths, keep the newest `max_slots` that are within their retention."""
    kept = 0
    for snapshot in reversed(Snapshot.all(home)):
        with suppress(StrettoError):
            index = snapshot.index
            kept += (same := tuple(index["watch"]["paths"]) == watch.paths)
            if time.time() - index["at"] > index["watch"]["retention_hours"] * 3600 or (
                same and kept > watch.max_slots
            ):
                shutil.rmtree(snapshot.folder, ignore_errors=True)


def _scan(watch: Watch) -> Iterator[tuple[str, Entry]]:
    pending = list(watch.paths)
    while pending:
        path = pending.pop()
        if any(fnmatchcase(path, glob) or fnmatchcase(Path(path).name, glob) for glob in watch.exclude):
            continue
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            found = os.lstat(path)
            if stat.S_ISDIR(found.st_mode):
                pending += [str(each) for each in Path(path).iterdir() if each.name not in UNWATCHED]
            elif stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                yield path, Entry(found.st_mode, found.st_size, found.st_ctime_ns)


def _content(path: str, entry: Entry) -> str:
    if stat.S_ISLNK(entry.mode):
        return str(Path(path).readlink())
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _text(path: Path, limit: int) -> list[str]:
    if path.is_symlink() or not path.is_file():
        return []
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(limit).splitlines()
