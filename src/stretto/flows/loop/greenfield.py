"""A developer's folder that holds only the files that it is to write."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from stretto.agents.agent import Agent
from stretto.core.text import listing
from stretto.flows.spec import Greenfield
from stretto.workspace.open_folder import OpenFolder
from stretto.workspace.policy import matches
from stretto.workspace.worktrees.ignored import LITTER
from stretto.workspace.worktrees.work_worktree import WorkWorktree

NOTE = "GREENFIELD.md"


class GreenfieldDir(OpenFolder):
    def __init__(self, work: WorkWorktree, spec: Greenfield, agents: list[Agent]) -> None:
        super().__init__(work.launcher, work.project, "greenfield")
        self._work = work
        self._spec = spec
        self._listed = [f"/{name}" for name in spec.files]
        self._sown = self.scratch / "sown"
        checkout = work.repository.root
        programs = (sys.prefix, str(Path(__file__).parents[2]), *(agent.binary for agent in agents))
        self.unseen = [checkout]
        self.needed = [path for path in map(Path, programs) if path.is_relative_to(checkout)]

    async def populate(self, base: str, head: str) -> None:
        """With the skeleton and what this run has written. A listed file that is as the run found it stays away."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.root.mkdir(parents=True)
        for name, text in self._spec.skeleton.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, "utf-8")
        (self.root / NOTE).write_text(f"Only these files are kept: {', '.join(self._spec.files)}.\n", "utf-8")
        changed = {self._work.root / change.path for change in await self._work.repository.changes(base, head)}
        for name in (sown := [name for name in self._ours(self._work.cwd) if self._work.cwd / name in changed]):
            _copy(self._work.cwd / name, self.root / name)
        await self.prepare()
        self._sown.write_text("\0".join(sown), "utf-8")

    def collect(self) -> None:
        """Bring the listed files to the worktree, and drop everything else."""
        if not (self._sown.exists() and self._work.cwd.exists()):
            return
        grown = set(self._ours(self.root)) - {NOTE}
        for name in set(self._sown.read_text("utf-8").split("\0")) - grown - {""}:
            (self._work.cwd / name).unlink(missing_ok=True)
        for name in grown:
            _copy(self.root / name, self._work.cwd / name)
        others = set(_files(self.root)) - grown - {NOTE, *self._spec.skeleton}
        if others:
            self.run.emit(
                "note", text=f"Left out, as `greenfield.files` does not list them: {listing(sorted(others))}."
            )
        self._sown.unlink()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _ours(self, folder: Path) -> list[str]:
        return [name for name in _files(folder) if matches(name, self._listed)]


def _files(folder: Path, within: str = "") -> Iterator[str]:
    for path in (folder / within).iterdir():
        name = f"{within}{path.name}"
        if path.is_symlink() or path.name == ".git" or f"{path.name}/" in LITTER:
            continue
        if path.is_dir():
            yield from _files(folder, f"{name}/")
        elif path.is_file():
            yield name


def _copy(source: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    shutil.copy(source, copy)
