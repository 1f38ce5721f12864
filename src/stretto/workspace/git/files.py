"""What is checked out, read from git's files, where starting git would cost more than all the rest of the work.

None means that only git can say: the branch is unborn, or the refs are kept in another format.
"""

import os
import re
from contextlib import suppress
from os import PathLike

Folder = str | PathLike[str]


def head(git_dir: Folder, common_dir: Folder) -> tuple[str, str] | None:
    """The commit, and the ref that leads to it, which is `HEAD` itself if that is detached."""
    with suppress(OSError):
        commit = line(f"{git_dir}/HEAD")
        ref = "HEAD"
        if commit.startswith("ref: "):
            ref = commit.removeprefix("ref: ")
            try:
                commit = line(f"{common_dir}/{ref}")
            except FileNotFoundError:
                packed = f"{line(f'{common_dir}/packed-refs')}\n"
                commit = packed[: max(packed.find(f" {ref}\n"), 0)].rpartition("\n")[2]
        if re.fullmatch("[0-9a-f]{40,64}", commit):
            return commit, ref
    return None


def line(path: Folder) -> str:
    return os.fsdecode(_read(path)).strip()


def _read(path: Folder) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read()
