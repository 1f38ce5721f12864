"""Reading and writing in a folder that an agent could write to, where any name may now be a link or a pipe.

No process of the agent's is alive while these run. Paths are given from `root`, which the agent cannot replace.
"""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path, PurePosixPath

MAX_BYTES = 2**29


def is_reachable(root: Path, path: str) -> bool:
    """Whether the way to `path` stays within `root`, and leads only through real folders."""
    parts = PurePosixPath(path).parts
    if not parts or parts[0] == "/" or ".." in parts:
        return False
    folder = root
    for part in parts[:-1]:
        folder = folder / part
        if not stat.S_ISDIR(_mode(folder)):
            return False
    return True


def is_file(root: Path, path: str) -> bool:
    return is_reachable(root, path) and stat.S_ISREG(_mode(root / path))


def is_folder(root: Path, path: str) -> bool:
    return is_reachable(root, path) and stat.S_ISDIR(_mode(root / path))


def is_link(root: Path, path: str) -> bool:
    return is_reachable(root, path) and stat.S_ISLNK(_mode(root / path))


def read(root: Path, path: str, limit: int = MAX_BYTES) -> bytes:
    """Empty for anything but an ordinary file of at most `limit` bytes."""
    with suppress(OSError):
        if is_file(root, path) and (root / path).stat().st_size <= limit:
            return (root / path).read_bytes()
    return b""


def write(root: Path, path: str, content: bytes) -> None:
    """Replace whatever is there, and whatever stands in for a folder on the way."""
    make_folder(root, str(PurePosixPath(path).parent))
    remove(root, path)
    with (root / path).open("xb") as file:
        file.write(content)


def make_folder(root: Path, path: str) -> None:
    folder = root
    for part in PurePosixPath(path).parts:
        folder = folder / part
        mode = _mode(folder)
        if not stat.S_ISDIR(mode):
            folder.unlink(missing_ok=True)
            folder.mkdir()
        elif mode & stat.S_IRWXU != stat.S_IRWXU:
            folder.chmod(mode | stat.S_IRWXU)


def remove(root: Path, path: str) -> None:
    if is_folder(root, path):
        remove_folder(root / path)
    elif is_reachable(root, path):
        (root / path).unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    """Also where a folder within it was made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if not stat.S_ISDIR(_mode(folder)):
        return
    with suppress(OSError):
        folder.chmod(stat.S_IRWXU)
    for parent, names, _ in os.walk(folder):
        for name in names:
            if is_folder(Path(parent), name):
                with suppress(OSError):
                    Path(parent, name).chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def files_in(root: Path, path: str) -> list[str]:
    """The ordinary files at any depth in the folder `path`, by their paths from it."""
    if not is_folder(root, path):
        return []
    found = []
    for parent, _, names in os.walk(root / path):
        for name in names:
            if stat.S_ISREG(_mode(Path(parent, name))):
                found.append(str(Path(parent, name).relative_to(root / path)))
    return found


def break_pipes(root: Path) -> None:
    """Remove each named pipe that a reader is waiting for, as git would for ever at one called `.gitignore`."""
    for parent, _, names in os.walk(root):
        for name in names:
            pipe = Path(parent, name)
            if stat.S_ISFIFO(_mode(pipe)):
                with suppress(OSError):  # it opens only if it has a reader
                    writer = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
                    try:
                        pipe.unlink()
                    finally:
                        os.close(writer)


def _mode(path: Path) -> int:
    """Zero if nothing is there."""
    try:
        return path.lstat().st_mode
    except OSError:
        return 0
