"""What a snapshot is to hold, and what has to be read-only instead because it cannot be saved. This blocks."""

import fnmatch
import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from stretto.core.errors import StrettoError
from stretto.core.text import listing
from stretto.store.home import Home
from stretto.workspace.snapshots.file_states import is_git_object, status_of, walk, within
from stretto.workspace.snapshots.git_blobs import PINS, Checkout

MAX_FILES = 500_000
MAX_RULES = 500  # paths that the sandbox is to treat one by one
SMALLER = "work in a smaller folder"


@dataclass(frozen=True)
class Watch:
    """What to take snapshots of, and how long to keep them."""

    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    retention_hours: float = 168
    max_slots: int = 100
    size_limit: int = 2 * 2**30  # on what has to be copied
    deep: bool = True  # whether a folder among the paths stands for everything in it too

    def files(
        self, home: Home, skip: Callable[[str, str], bool], unreadable: list[str]
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Stretto's own state is never among them."""
        if not self.deep:
            return ((path, status) for path in self.paths if (status := status_of(path)))
        own = {str(home.root), *(f"{home.database}{suffix}" for suffix in ("", "-wal", "-shm"))}
        excluded = re.compile("|".join(map(fnmatch.translate, self.exclude)))
        pins = f"/.git/{PINS}"

        def left_out(path: str, name: str) -> bool:
            if path in own or path.endswith(pins) or skip(path, name):
                return True
            return bool(self.exclude and (excluded.match(path) or excluded.match(name)))

        return walk(self.paths, left_out, unreadable)


class NotUndoable(StrettoError):
    def __init__(self, watch: Watch, cause: str, remedy: str) -> None:
        super().__init__(f"Work in {listing(watch.paths, 3)} could not be undone, since {cause}; {remedy}.")


@dataclass
class Survey:
    files: dict[str, os.stat_result] = field(default_factory=dict)
    held: dict[Checkout, dict[str, str]] = field(default_factory=dict)  # the blob of each file that needs no copy
    read_only: list[str] = field(default_factory=list)
    too_large: list[str] = field(default_factory=list)  # those that are read-only for their size


def survey(home: Home, watch: Watch, hidden: Collection[str] | None, at_hand: int = 0) -> Survey:
    """`hidden` is what the sandbox keeps from the work anyway. It is None if nothing can be made read-only.

    `at_hand` is the size of the copies that an earlier snapshot can pass on.
    """
    sandboxed = hidden is not None
    if "/" in watch.paths:
        raise NotUndoable(watch, "that is the whole system", SMALLER)
    found = Survey(read_only=_dot_files(watch, sandboxed))
    guarded = {*found.read_only, *(hidden or ())}
    checkouts = [path for path in watch.paths if watch.deep and Path(path).is_dir()]

    def skip(path: str, name: str) -> bool:
        if name == ".git":
            checkouts.append(str(Path(path).parent))
            if sandboxed and not Path(path).is_symlink():
                found.read_only.append(path)
                return True
        return path in guarded

    unreadable: list[str] = []
    for path, status in watch.files(home, skip, unreadable):
        found.files[path] = status
        if len(found.files) > MAX_FILES:
            raise NotUndoable(watch, f"it holds more than {MAX_FILES:,} files", SMALLER)
    if len(found.read_only) + len(hidden or ()) > MAX_RULES:
        raise NotUndoable(watch, f"more than {MAX_RULES} paths in it would have to be read-only or hidden", SMALLER)
    to_copy = {path: status for path, status in found.files.items() if stat.S_ISREG(status.st_mode)}
    for folder in dict.fromkeys(checkouts):
        if (checkout := Checkout.at(folder)) and (held := checkout.held(to_copy)):
            found.held[checkout] = held
            for path in held:
                del to_copy[path]
    if watch.deep:
        unreadable += [path for path in to_copy if not os.access(path, os.R_OK)]
    if unreadable and (not sandboxed or len(found.read_only) + len(unreadable) > MAX_RULES):
        remedy = "list that in `snapshots.exclude_patterns`"
        raise NotUndoable(watch, f"{listing(unreadable, 3)} cannot be read", remedy)
    found.read_only += unreadable
    _fit(home, watch, found, to_copy, sandboxed, at_hand)
    _drop(found, {*unreadable, *found.too_large})
    return found


def home_folder_within(watch: Watch) -> Path | None:
    user = Path.home().resolve()
    return user if watch.deep and any(within(str(user), path) for path in watch.paths) else None


def _dot_files(watch: Watch, sandboxed: bool) -> list[str]:
    """Those of the user's home folder, or what they link to."""
    if not (user := home_folder_within(watch)):
        return []
    if not sandboxed:
        cause = "it holds your home folder, whose dot files only the sandbox can protect"
        raise NotUndoable(watch, cause, "work in a folder beneath it")
    targets = {os.path.realpath(path) for path in user.glob(".*") if path.exists()}
    inside = [target for target in targets if any(within(target, path) for path in watch.paths)]
    return sorted(target for target in inside if not within(str(user), target))


def _fit(
    home: Home, watch: Watch, found: Survey, to_copy: dict[str, os.stat_result], sandboxed: bool, at_hand: int
) -> None:
    """Make the largest files read-only until the rest fits, or the largest folders if that takes too many."""
    device = home.root.stat().st_dev if home.root.exists() else None
    sizes = Counter({path: status.st_size for path, status in to_copy.items()})
    for path, status in to_copy.items():
        if status.st_dev == device and is_git_object(path):  # it is linked
            del sizes[path]
    room = at_hand + shutil.disk_usage(home.root if device is not None else Path.home()).free // 2
    excess = sizes.total() - min(room, watch.size_limit)
    if excess <= 0 or not watch.deep:
        return
    by_folder: Counter[str] = Counter()
    for path, size in sizes.items():
        root = next(root for root in watch.paths if within(path, root))
        by_folder[str(Path(root, *Path(path).relative_to(root).parts[:1]))] += size
    for candidates in (sizes, by_folder) if sandboxed else ():
        chosen = _largest(candidates, excess)
        if len(found.read_only) + len(chosen) <= MAX_RULES:
            found.too_large = chosen
            found.read_only += chosen
            return
    largest, _ = by_folder.most_common(1)[0]
    cause = f"{_megabytes(sizes.total())} of it would have to be copied, above all {largest}"
    if room < watch.size_limit:
        remedy = f"free some space, or {SMALLER}"
        raise NotUndoable(watch, f"{cause}, and that is too much for the disk of {home.root}", remedy)
    remedy = f"raise `snapshots.max_pre_snapshot_size_mb`, add to `snapshots.exclude_patterns`, or {SMALLER}"
    raise NotUndoable(watch, f"{cause}, and the limit is {_megabytes(watch.size_limit)}", remedy)


def _megabytes(size: int) -> str:
    return f"{round(size / 2**20, 2):,g} MB"


def _largest(sizes: Counter[str], total: int) -> list[str]:
    """The fewest paths that make up this much."""
    chosen = []
    for path, size in sizes.most_common():
        if total <= 0:
            break
        chosen.append(path)
        total -= size
    return chosen


def _drop(found: Survey, paths: set[str]) -> None:
    if paths:
        folders = tuple(f"{path}/" for path in paths)
        found.files = {
            path: status for path, status in found.files.items() if path not in paths and not path.startswith(folders)
        }
