"""How the room for a diff is shared among its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from stretto.core.text import listing

MAX_DIFF = 120_000
LEAST_SHARE = 500  # less would show hardly more than a file's header
NOTE_SIZE = 60  # of the line that says that a file was cut


class Kind(IntEnum):
    """In the order in which files get room."""

    SOURCE = 0
    TEST = 1
    DOCS_OR_DATA = 2
    GENERATED = 3


# The part of the room that a kind's small files get first, so that no large file of an earlier kind pushes them out.
RESERVED = {Kind.TEST: 1 / 4, Kind.DOCS_OR_DATA: 1 / 8, Kind.GENERATED: 1 / 16}


@dataclass
class FileDiff:
    """One file's part of a diff. `text` may be only the start of it."""

    path: str
    kind: Kind = Kind.SOURCE
    size: int = 0
    text: str = ""


class Diff(str):
    """The text of a diff, which can be made shorter file by file. `command` prints the whole of it."""

    files: Sequence[FileDiff]
    command: str

    @classmethod
    def of(cls, files: Sequence[FileDiff], command: str, limit: int) -> Self:
        diff = cls(_fitted(files, command, limit))
        diff.files = files
        diff.command = command
        return diff

    @property
    def is_cut(self) -> bool:
        return any(len(file.text) < file.size for file in self.files)

    def within(self, limit: int) -> str:
        return self if len(self) <= limit else _fitted(self.files, self.command, limit)


def shares(files: Sequence[FileDiff], room: int) -> list[int]:
    """How many characters of each file to show."""
    given = [0] * len(files)
    smallest_first = sorted(range(len(files)), key=lambda index: files[index].size)
    by_kind = {kind: [index for index in smallest_first if files[index].kind == kind] for kind in Kind}
    for kind, part in RESERVED.items():
        reserve = int(room * part)
        for index in by_kind[kind]:
            if files[index].size > reserve:
                break
            given[index] = files[index].size
            reserve -= given[index]
    room -= sum(given)
    for indexes in by_kind.values():
        waiting = [index for index in indexes if not given[index]]
        for position, index in enumerate(waiting):
            share = min(files[index].size, max(room // (len(waiting) - position), LEAST_SHARE))
            if share > room:
                break
            given[index] = share
            room -= share
    return given


def _fitted(files: Sequence[FileDiff], command: str, limit: int) -> str:
    files = sorted(files, key=lambda file: file.kind)
    if sum(file.size for file in files) <= limit:
        return "".join(file.text for file in files)
    how = f"[This diff is cut. For the whole of one file, run `{command} -- PATH`, or read the file.]\n"
    room_for_names = limit // 20
    parts = [how]
    absent = []
    for file, share in zip(files, shares(files, max(limit - len(how) - room_for_names, 0)), strict=True):
        if not (share and file.text):
            absent.append(file.path)
        elif file.size <= min(share, len(file.text)):
            parts.append(file.text)
        else:
            start = file.text[: share - NOTE_SIZE].rpartition("\n")[0]
            parts.append(f"{start}\n[... {file.size - len(start) - 1:,} more characters of this file ...]\n")
    if absent:
        names = listing(absent, 100)[: max(room_for_names - NOTE_SIZE, 0)]
        parts.append(f"[Files not shown ({len(absent):,}): {names}]\n")
    return "".join(parts)
