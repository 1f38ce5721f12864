"""Snapshots of files that no worktree holds, from which to tell what a run changed and to put it back. This blocks.

A snapshot is open while the work goes on, and its changes are then found by looking at the files. Closing it records
them, with the earlier content of each. After that it needs neither git nor its other copies, which go to the next
snapshot of the same paths.
"""

import difflib
import hashlib
import json
import math
import os
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from stretto.runtime.view import tree
from stretto.store.home import Home
from stretto.store.store import Store
from stretto.workspace.snapshots import git_blobs
from stretto.workspace.snapshots.copies import Copies
from stretto.workspace.snapshots.file_states import BY_PRODUCTS, Change, Entry, entry_of, same, status_of, within
from stretto.workspace.snapshots.survey import Survey, Watch, survey

__all__ = ["PULSE_SECONDS", "Snapshot", "Watch", "outermost"]

MAX_DIFFED_FILES = 200
PULSE_SECONDS = 0.25  # how often an open snapshot is marked as alive
# What git or Stretto adds to a repository harms nothing, and later work may have come to depend on it.
_ONLY_GROWS = ("objects", "worktrees", "refs/stretto", "refs/heads/stretto", "logs/refs/heads/stretto")


@dataclass
class Index:
    """What is stored about one snapshot."""

    run: str
    at: float
    watch: Watch
    size: int = 0  # of its copies
    repositories: list[str] = field(default_factory=list)  # the git folders that hold the other files
    unsaved: dict[str, int] = field(default_factory=dict)  # the inode of each path that the work cannot change
    moved: dict[str, str] = field(default_factory=dict)  # where such a path went when a folder above it was renamed
    closed: float | None = None
    changed: int = 0
    cut_short: bool = False  # whether it was closed only later, since the run's process had died
    files: dict[str, Entry] | None = None  # the first release listed them here, and left out folders and by-products


_INDEX = TypeAdapter(Index)


class Snapshot:
    """The state of some folders before a run, and what the run changed there."""

    def __init__(self, home: Home, name: str) -> None:
        self.home = home
        self.name = name
        self.folder = home.snapshots / name
        self._copies = Copies(self.folder / "copies")

    @classmethod
    def all(cls, home: Home) -> list[Self]:
        """Oldest first."""
        found = []
        for path in home.snapshots.glob("*/index.json"):
            snapshot = cls(home, path.parent.name)
            with suppress(FileNotFoundError, ValueError):  # another run may be pruning
                found.append((snapshot.index.at, snapshot))
        return [snapshot for _, snapshot in sorted(found, key=lambda pair: pair[0])]

    @classmethod
    def of_run(cls, store: Store, run_id: str) -> list[Self]:
        """Those of the runs beneath it too, oldest first."""
        runs = set(tree(store, run_id))
        return [each for each in cls.all(store.home) if each.index.run in runs]

    @classmethod
    def take(
        cls, home: Home, watch: Watch, run_id: str, hidden: Collection[str] | None = None, doomed: bool = False
    ) -> tuple[Self, Survey]:
        """`hidden` is as for `survey`, which raises `NotUndoable` if too much cannot be saved.

        Files that are `doomed` are about to be removed, and on the home's own disk take no more room for being saved.
        """
        earlier = [each for each in cls.all(home) if each.index.watch.paths == watch.paths and each.has_copies]
        found = survey(home, watch, hidden, earlier[-1].index.size if earlier else 0)
        snapshot = cls._new(home, run_id)
        snapshot.index = Index(run_id, time.time(), watch)
        snapshot._copies.takes_over = doomed
        try:
            snapshot._fill(found, hidden or (), earlier)
        except BaseException:
            snapshot.remove()
            raise
        return snapshot, found

    @classmethod
    def _new(cls, home: Home, run_id: str) -> Self:
        home.snapshots.mkdir(mode=0o700, parents=True, exist_ok=True)
        numbers = count(1)
        while True:
            snapshot = cls(home, f"{run_id}@{next(numbers)}")
            with suppress(FileExistsError):
                snapshot.folder.mkdir()
                return snapshot

    def _fill(self, found: Survey, hidden: Collection[str], earlier: list[Self]) -> None:
        index = self.index
        held: dict[str, tuple[str, int]] = {}
        for checkout, blobs in found.held.items():
            if checkout.pin(self._pin(len(index.repositories))):
                held.update({path: (blob, len(index.repositories)) for path, blob in blobs.items()})
                index.repositories.append(checkout.git_folder)
        source = earlier[-1]._copies if earlier else self._copies
        if spare := [each for each in earlier if each.index.closed]:
            with suppress(OSError):  # another run was quicker
                spare[-1]._copies.folder.rename(self._copies.folder)
                source = self._copies
        self._copies.fill(found.files, held, source)
        index.size = sum(status.st_size for path, status in found.files.items() if path not in held)
        index.unsaved = {path: status.st_ino for path in (*found.read_only, *hidden) if (status := status_of(path))}
        self._write_index()

    @cached_property
    def index(self) -> Index:
        return _INDEX.validate_python(json.loads((self.folder / "index.json").read_bytes()))

    @property
    def has_copies(self) -> bool:
        return self._copies.folder.exists()

    def mark_alive(self) -> None:
        """Should the run's process die, this tells when it did."""
        with suppress(OSError):
            os.utime(self.folder / "index.json")

    def changes(self) -> dict[str, Change]:
        """Until it was closed, or else until now."""
        if not self.index.closed:
            return self._compare()
        recorded = json.loads((self.folder / "changes.json").read_bytes())
        return {
            path: Change(Entry(*before) if before else None, Entry(*after) if after else None)
            for path, (before, after) in recorded.items()
        }

    def close(self, cut_short: bool = False) -> None:
        index = self.index
        changes = self._compare()
        self.secure(changes)
        (self.folder / "changes.json").write_text(json.dumps(changes))
        if cut_short and index.files is None:
            (self.folder / "late.json").write_text(json.dumps(self._touched_since_alive(changes)))
        index.closed = time.time()
        index.changed = len(changes)
        index.cut_short = cut_short
        self._write_index()
        self._unpin()
        if not index.watch.deep:
            self.drop_copies()

    def late(self) -> set[str]:
        """The changes that were made after the run's process was last known to be alive."""
        path = self.folder / "late.json"
        return set(json.loads(path.read_bytes())) if path.exists() else set()

    def copy_of(self, entry: Entry) -> Path:
        """Where a file's earlier content is, once `secure` has been called for it."""
        return self.folder / (entry.content or "none")

    def secure(self, changes: dict[str, Change]) -> None:
        """Put the earlier content of these files where `copy_of` says."""
        from_git: dict[int, set[str]] = defaultdict(set)
        for before, _ in changes.values():
            if not (before and before.is_file and before.content) or self.copy_of(before).exists():
                continue
            if before.repository is None:
                _link_or_copy(self._copies.folder / before.content, self.copy_of(before))
            else:
                from_git[before.repository].add(before.content)
        for number, blobs in from_git.items():
            git_folder = self.index.repositories[number]
            git_blobs.extract(git_folder, blobs, self.folder)
            if missing := [blob for blob in blobs if not (self.folder / blob).exists()]:
                self._extract_from_saved(git_folder, missing)

    def diff(self, changes: dict[str, Change], limit: int) -> str:
        """From the earlier content of these files to what they hold now."""
        shown = dict(list(changes.items())[:MAX_DIFFED_FILES])
        self.secure(shown)
        lines: list[str] = []
        for path, (before, _) in shown.items():
            old = _lines(self.copy_of(before), limit) if before and before.is_file else []
            lines += difflib.unified_diff(old, _lines(Path(path), limit), path, path, lineterm="")
        return "\n".join(lines)[:limit]

    def drop_copies(self) -> None:
        """Those of unchanged files, which a closed snapshot keeps only for the next."""
        with suppress(OSError):  # renamed first, lest the next take over half of them
            self._copies.folder.rename(self.folder / "dropped")
        shutil.rmtree(self.folder / "dropped", ignore_errors=True)

    def remove(self) -> None:
        if not self.index.closed:
            self._unpin()
        self.drop_copies()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _compare(self) -> dict[str, Change]:
        index = self.index
        first_release = index.files is not None
        before = self._copies.listed() if index.files is None else dict(index.files)
        gone = {(Path(path).name, inode): path for path, inode in index.unsaved.items() if not status_of(path)}
        gone_names = {name for name, _ in gone}

        def skip(path: str, name: str) -> bool:
            if name in gone_names and (status := status_of(path)) and (name, status.st_ino) in gone:
                index.moved[gone[name, status.st_ino]] = path
                return True
            return path in index.unsaved or (first_release and name in BY_PRODUCTS)

        growing = tuple(f"{path}/{name}/" for path in before if path.endswith("/.git") for name in _ONLY_GROWS)
        changes = {}
        for path, status in index.watch.files(self.home, skip, []):
            earlier = before.pop(path, None)
            if not earlier and f"{path}/".startswith(growing):
                continue
            now = entry_of(path, status, earlier)
            if now is not earlier and not same(earlier, now) and not (first_release and now.is_folder and not earlier):
                changes[path] = Change(earlier, now)
        changes.update({path: Change(entry, None) for path, entry in before.items()})
        return dict(sorted(changes.items()))

    def _touched_since_alive(self, paths: Iterable[str]) -> list[str]:
        """A file's removal shows in the time of its folder."""
        deadline = (self.folder / "index.json").stat().st_mtime + 2 * PULSE_SECONDS
        late = []
        for path in paths:
            statuses = (status_of(str(each)) for each in (Path(path), *Path(path).parents))
            if next(filter(None, statuses)).st_ctime > deadline:
                late.append(path)
        return late

    def _extract_from_saved(self, git_folder: str, blobs: list[str]) -> None:
        """Without a sandbox the work can destroy the repository, so its objects are among the copies."""
        with tempfile.TemporaryDirectory(dir=self.folder) as spare:
            git_blobs.make_empty_repository(Path(spare))
            for path, entry in self._copies.listed().items():
                if entry.is_file and entry.content and within(path, f"{git_folder}/objects"):
                    target = Path(spare, Path(path).relative_to(git_folder))
                    target.parent.mkdir(parents=True, exist_ok=True)
                    _link_or_copy(self._copies.folder / entry.content, target)
            git_blobs.extract(spare, blobs, self.folder)

    def _pin(self, number: int) -> str:
        return hashlib.sha256(os.fsencode(f"{self.folder} {number}")).hexdigest()[:16]

    def _unpin(self) -> None:
        for number, git_folder in enumerate(self.index.repositories):
            git_blobs.unpin(git_folder, self._pin(number))

    def _write_index(self) -> None:
        draft = self.folder / "index.new"
        draft.write_text(json.dumps(_INDEX.dump_python(self.index)))
        draft.replace(self.folder / "index.json")


def outermost(snapshots: Iterable[Snapshot]) -> list[Snapshot]:
    """Of snapshots that come oldest first, leave out each that an earlier one of the same paths has outlasted."""
    needed = []
    covered_until: dict[tuple[str, ...], float] = {}
    for snapshot in snapshots:
        paths = snapshot.index.watch.paths
        end = snapshot.index.closed or math.inf
        if end > covered_until.get(paths, 0):
            needed.append(snapshot)
            covered_until[paths] = end
    return needed


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except (FileNotFoundError, FileExistsError):
        return  # a missing copy is reported by whoever needs it
    except OSError:
        shutil.copyfile(source, target)


def _lines(path: Path, limit: int) -> list[str]:
    if path.is_symlink() or not path.is_file():
        return []
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(limit).splitlines()
