"""Where a command was given: which project's ledger it means, and which checkout holds the agent's work."""

from pathlib import Path
from typing import NamedTuple

from stretto.workspace.git.files import head, line
from stretto.workspace.git.origins import Origin

PROJECT_FILE = "stretto.yaml"


class LedgerLocation(NamedTuple):
    project: Path  # the same for every worktree of a repository
    checkout: Path | None = None
    git_dir: Path | None = None
    common_dir: Path | None = None

    @classmethod
    def around(cls, folder: Path) -> "LedgerLocation":
        above = [folder, *folder.parents]
        if not (checkout := next((each for each in above if _has_git(each)), None)):
            return cls(next((each for each in above if (each / PROJECT_FILE).exists()), folder))
        own = common = checkout / ".git"
        if own.is_file():
            own = common = (checkout / line(own).removeprefix("gitdir: ")).resolve()
        if not (own / "commondir").exists():
            return cls(checkout, checkout, own, own)
        common = (own / line(own / "commondir")).resolve()
        return cls(common.parent if common.name == ".git" else common, checkout, own, common)

    def head(self) -> str | None:
        """The commit that is checked out."""
        if not (self.git_dir and self.common_dir):
            return None
        found = head(self.git_dir, self.common_dir)
        return found[0] if found else self._git("rev-parse", "--verify", "--quiet", "HEAD")

    def origin(self) -> str | None:
        """Where it was cloned from. The port is left out, so that clones by SSH and by HTTPS share a ledger."""
        url = self.git_dir and self._git("config", "--get", "remote.origin.url")
        return Origin.of(url, self.project).name if url else None

    def _git(self, *arguments: str) -> str | None:
        import subprocess

        ask = ["git", f"--git-dir={self.git_dir}", *arguments]
        return subprocess.run(ask, capture_output=True, text=True).stdout.strip() or None


def _has_git(folder: Path) -> bool:
    return (folder / ".git/HEAD").exists() or (folder / ".git").is_file()
