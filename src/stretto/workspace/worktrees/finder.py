"""A search for files that is repeated often, and reads again only the folders that have changed."""

import os
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# File systems' clocks tick as slowly as this, so a folder that changed more recently can change again unnoticed.
SETTLED_NS = 2 * 10**9


class _Listing(NamedTuple):
    stamp: tuple[int, int] | None  # the folder's inode and ctime, which no program can set
    folders: list[str]
    files: list[str]


class Finder:
    def __init__(self, root: Path, suffix: str) -> None:
        self._root = str(root)
        self._suffix = suffix
        self._listings: dict[str, _Listing] = {}

    def find(self, skipped: Container[str]) -> Iterator[str]:
        """Links to folders are not followed, nor are folders with a name in `skipped` entered."""
        waiting = [self._root]
        known = self._listings
        self._listings = {}
        settled = time.time_ns() - SETTLED_NS
        while waiting:
            folder = waiting.pop()
            with suppress(OSError):
                stat = os.lstat(folder)
                stamp = (stat.st_ino, stat.st_ctime_ns)
                listing = known.get(folder)
                if not listing or listing.stamp != stamp:
                    listing = self._read(folder, stamp if stat.st_ctime_ns < settled else None)
                self._listings[folder] = listing
                waiting += [f"{folder}/{name}" for name in listing.folders if name not in skipped]
                yield from listing.files

    def _read(self, folder: str, stamp: tuple[int, int] | None) -> _Listing:
        listing = _Listing(stamp, [], [])
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    listing.folders.append(entry.name)
                elif entry.name.endswith(self._suffix):
                    listing.files.append(entry.path)
        return listing
