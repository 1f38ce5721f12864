"""Undoing the changes that snapshots record. This blocks."""

import math
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from stretto.store.home import Home
from stretto.workspace.snapshots.file_states import Change, Entry, look, same, status_of, within
from stretto.workspace.snapshots.snapshot import Snapshot, Watch, outermost


class Step(NamedTuple):
    change: Change  # from what is to be put back, to what is there now
    source: Snapshot


@dataclass
class Undo:
    """The steps that would put files back, and what they would leave alone."""

    steps: dict[str, Step] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)  # where a path that was not saved belongs, and where it is
    kept: set[str] = field(default_factory=set)  # what somebody has changed since
    lost: set[str] = field(default_factory=set)  # what there is no copy of

    @classmethod
    def of(cls, snapshots: Sequence[Snapshot], force: bool = False) -> Self:
        """`snapshots` are oldest first. With `force`, later changes to the same files are undone as well."""
        undo = cls()
        for snapshot in reversed(outermost(snapshots)):
            undo.add(snapshot, snapshot.changes(), force)
            undo.moved.update(snapshot.index.moved)
        undo._keep_repositories_whole()
        undo.steps = {path: step for path, step in sorted(undo.steps.items()) if not same(*step.change)}
        undo.moved = {old: new for old, new in undo.moved.items() if status_of(new) and not status_of(old)}
        return undo

    def add(self, snapshot: Snapshot, changes: dict[str, Change], force: bool = False) -> None:
        """Call this for the newest snapshot first."""
        snapshot.secure(changes)
        for path, (before, after) in changes.items():
            if later := self.steps.get(path):
                now = later.change.after
                overlapped = later.source.index.at < (snapshot.index.closed or math.inf)
                as_left = overlapped or same(later.change.before, after)
            else:
                now = look(path, after)
                as_left = now is None or same(now, after) or same(now, before)
            if not (as_left or force):
                self.kept.add(path)
            elif before and not before.is_folder and not _has_copy(snapshot, before):
                self.lost.add(path)
            else:
                self.steps[path] = Step(Change(before, now), snapshot)
                self.kept.discard(path)

    def apply_undoably(self, home: Home, watch: Watch) -> str | None:
        """Returns the name under which what it overwrote can be restored."""
        if not (self.steps or self.moved):
            return None
        name = f"undo-{os.urandom(3).hex()}"
        overwritten = Watch(tuple(self.steps), retention_hours=watch.retention_hours, deep=False)
        snapshot, _ = Snapshot.take(home, overwritten, name, doomed=True)
        self.apply()
        snapshot.index.moved = {new: old for old, new in self.moved.items()}
        snapshot.close()
        return name

    def apply(self) -> None:
        """Everything is removed before anything is written, so this needs no more room than the files once had."""
        modes = self._open_folders()
        blocked = set()
        try:
            for path, ((before, now), _) in self.steps.items():
                if now and not now.is_folder and status_of(path):
                    Path(path).unlink()
                if before and before.is_folder and _make_parents(path):
                    Path(path).mkdir(exist_ok=True)
                    modes[path] = before.mode
            for old, new in self.moved.items():
                if _make_parents(old):
                    Path(new).rename(old)
            self._remove_folders()
            for path, ((before, _), source) in self.steps.items():
                if before and not before.is_folder and not self._write(path, before, source):
                    blocked.add(path)
        finally:
            for path, mode in sorted(modes.items(), reverse=True):
                if (status := status_of(path)) and stat.S_ISDIR(status.st_mode):
                    Path(path).chmod(stat.S_IMODE(mode))
        self.kept |= blocked
        self.steps = {path: step for path, step in self.steps.items() if path not in blocked}

    def _open_folders(self) -> dict[str, int]:
        """Make writable the folders that are in the way. Returns the modes that they had."""
        modes = {}
        folders = {str(Path(path).parent) for path in self.steps}
        for folder in sorted(folders | {path for path, step in self.steps.items() if step.change.of_folder}):
            status = status_of(folder)
            if status and stat.S_ISDIR(status.st_mode) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                Path(folder).chmod(status.st_mode | stat.S_IRWXU)
                modes[folder] = status.st_mode
        return modes

    def _remove_folders(self) -> None:
        """One that holds somebody else's files stays."""
        for path, ((before, now), _) in reversed(list(self.steps.items())):
            if now and now.is_folder and not (before and before.is_folder) and status_of(path):
                try:
                    Path(path).rmdir()
                except OSError:
                    del self.steps[path]
                    if before:
                        self.kept.add(path)

    def _write(self, path: str, entry: Entry, source: Snapshot) -> bool:
        if not _make_parents(path) or status_of(path):
            return False
        if stat.S_ISLNK(entry.mode):
            Path(path).symlink_to(entry.content or "")
            return True
        Path(path).touch(0o600)
        try:
            shutil.copyfile(source.copy_of(entry), path)
        except OSError:
            Path(path).unlink()  # a missing file is put back by the next try, and half of one would pass for an edit
            raise
        Path(path).chmod(stat.S_IMODE(entry.mode))
        return True

    def _keep_repositories_whole(self) -> None:
        """Half of a git folder is no repository. Its index alone says nothing, since looking at it rewrites it."""
        in_git = (path for path in self.kept if "/.git/" in path and not path.endswith("/index"))
        for git_folder in {path.partition("/.git/")[0] + "/.git" for path in in_git}:
            self.steps = {path: step for path, step in self.steps.items() if not within(path, git_folder)}
            self.kept = {path for path in self.kept if not within(path, git_folder)} | {git_folder}


def _has_copy(snapshot: Snapshot, entry: Entry) -> bool:
    return entry.content is not None and (not entry.is_file or snapshot.copy_of(entry).exists())


def _make_parents(path: str) -> bool:
    """False if a link or a file is in the way."""
    parent = Path(path).parent
    if os.path.realpath(parent) == str(parent):
        with suppress(FileExistsError, NotADirectoryError):
            parent.mkdir(parents=True, exist_ok=True)
            return True
    return False
