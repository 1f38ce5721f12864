"""The state of files on disk, in a form that can be stored and compared. This blocks."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from stretto.workspace.policy import Operation

CHUNK = 2**20
SHA256_DIGITS = 64
_OBJECT = re.compile(r"(^|/)objects/([0-9a-f]{2}/[0-9a-f]{38,}|pack/pack-[0-9a-f]+\.\w+)$")
# What running a program leaves behind. It is saved like anything else, but a change to it is not work.
BY_PRODUCTS = frozenset({".git", ".venv", "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})


class Entry(NamedTuple):
    """A file, a link or a folder at one moment."""

    mode: int
    size: int
    changed: int  # its ctime in nanoseconds, or 0 where that cannot vouch for the content
    content: str | None = None  # a file's hash, or where a link points. None if it could not be read
    repository: int | None = None  # the number of the repository that holds the content in place of a copy

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)


class Change(NamedTuple):
    before: Entry | None
    after: Entry | None

    @property
    def operation(self) -> Operation:
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "modify"

    @property
    def of_folder(self) -> bool:
        """Whether no file or link has a part in it."""
        return all(entry.is_folder for entry in self if entry)


def same(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.mode == other.mode and one.content == other.content


def walk(
    roots: Iterable[str], skip: Callable[[str, str], bool], unreadable: list[str]
) -> Iterator[tuple[str, os.stat_result]]:
    """Each file, link and folder, the roots included. `skip` is given a path and its last part."""
    folders = []
    for root in roots:
        if (status := status_of(root)) and not skip(root, Path(root).name):
            yield root, status
            if stat.S_ISDIR(status.st_mode):
                folders.append(root)
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as listing:
                children = [child for child in listing if not skip(child.path, child.name)]
            for child in children:
                try:
                    status = child.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                kind = stat.S_IFMT(status.st_mode)
                if kind == stat.S_IFDIR:
                    folders.append(child.path)
                if kind in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):  # sockets and pipes hold nothing
                    yield child.path, status
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError:
            unreadable.append(folder)


def status_of(path: str) -> os.stat_result | None:
    """None if nothing is there. What lies beyond a link that has taken a folder's place is not there."""
    parent = Path(path).parent
    try:
        return os.lstat(path) if os.path.realpath(parent) == str(parent) else None
    except OSError:
        return None


def look(path: str, earlier: Entry | None = None) -> Entry | None:
    status = status_of(path)
    return entry_of(path, status, earlier) if status else None


def entry_of(path: str, status: os.stat_result, earlier: Entry | None = None) -> Entry:
    """The file is read unless it is known to be as it was `earlier`."""
    if stat.S_ISDIR(status.st_mode):
        return Entry(status.st_mode, 0, 0, "")
    if earlier and earlier[:3] == (status.st_mode, status.st_size, status.st_ctime_ns):
        return earlier
    try:
        content = _content(path, status, earlier)
    except OSError:
        content = None
    return Entry(status.st_mode, status.st_size, status.st_ctime_ns, content)


def _content(path: str, status: os.stat_result, earlier: Entry | None) -> str | None:
    if stat.S_ISLNK(status.st_mode):
        return str(os.readlink(path))  # noqa: PTH115  # pathlib would normalize it
    if not stat.S_ISREG(status.st_mode):
        return None
    if is_git_object(path):
        return hashlib.sha1(os.fsencode(f"{path} {status.st_size}")).hexdigest()
    with Path(path).open("rb") as file:
        if earlier and earlier.is_file and len(earlier.content or "") == SHA256_DIGITS:  # as the first release hashed
            return hashlib.file_digest(file, "sha256").hexdigest()
        return blob_id(file, status.st_size)


def blob_id(file: BinaryIO, size: int, copy: BinaryIO | None = None) -> str:
    """The name that git gives to this content, so that a file can be compared with what a repository holds."""
    digest = hashlib.sha1(b"blob %d\0" % size)
    while chunk := file.read(CHUNK):
        digest.update(chunk)
        if copy:
            copy.write(chunk)
    return digest.hexdigest()


def is_git_object(path: str) -> bool:
    """Such a file is named after its content and never rewritten, so it need not be read or copied."""
    _, inside, rest = path.partition("/.git/")
    return bool(inside) and "objects/" in rest and _OBJECT.search(rest) is not None


def is_by_product(path: str, root: str) -> bool:
    return not BY_PRODUCTS.isdisjoint(path.removeprefix(root).split("/"))


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
