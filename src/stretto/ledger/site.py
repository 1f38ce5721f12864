"""Where a command was given: which project's ledger it means, and which checkout holds the agent's work.

Git's files are read directly, because starting git would cost a claim several times what all the rest does.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PROJECT_FILE = "stretto.yaml"


class Site(NamedTuple):
    project: Path  # the same for every worktree of a repository
    checkout: Path | None = None
    git_dir: Path | None = None
    common_dir: Path | None = None

    @classmethod
    def around(cls, folder: Path) -> "Site":
        line = [folder, *folder.parents]
        if not (checkout := next((each for each in line if _has_git(each)), None)):
            return cls(next((each for each in line if (each / PROJECT_FILE).exists()), folder))
        own = common = checkout / ".git"
        if own.is_file():
            own = common = (checkout / _line(own).removeprefix("gitdir: ")).resolve()
        if not (own / "commondir").exists():
            return cls(checkout, checkout, own, own)
        common = (own / _line(own / "commondir")).resolve()
        return cls(common.parent if common.name == ".git" else common, checkout, own, common)

    def head(self) -> str | None:
        """The commit that is checked out."""
        if not self.git_dir:
            return None
        with suppress(OSError):
            commit = head = _line(f"{self.git_dir}/HEAD")
            if (ref := head.removeprefix("ref: ")) != head:
                try:
                    commit = _line(f"{self.common_dir}/{ref}")
                except FileNotFoundError:
                    packed = f"{_line(f'{self.common_dir}/packed-refs')}\n"
                    commit = packed[: max(packed.find(f" {ref}\n"), 0)].rpartition("\n")[2]
            if re.fullmatch("[0-9a-f]{40,64}", commit):
                return commit
        return self._git("rev-parse", "--verify", "--quiet", "HEAD")  # it is unborn, or the refs are in another format

    def origin(self) -> str | None:
        """Where it was cloned from, the same by SSH and by HTTPS, and without any login."""
        if not (self.git_dir and (url := self._git("config", "--get", "remote.origin.url"))):
            return None
        if url.startswith("file://") or not re.match("[^/]+:", url):
            return str((self.project / url.removeprefix("file://")).resolve()).removesuffix("/.git")
        place = re.sub(r"^\w[\w+]*://([^/]*@)?([^/]*?)(:\d*)?/", r"\2:", url) if "://" in url else url.split("@", 1)[-1]
        return re.sub(":/*", "/", place, count=1).lower().rstrip("/").removesuffix(".git")

    def _git(self, *arguments: str) -> str | None:
        import subprocess

        ask = ["git", f"--git-dir={self.git_dir}", *arguments]
        return subprocess.run(ask, capture_output=True, text=True).stdout.strip() or None


def _has_git(folder: Path) -> bool:
    return (folder / ".git/HEAD").exists() or (folder / ".git").is_file()


def _line(path: Path | str) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return os.fsdecode(file.read()).strip()
