"""A worktree that comes ready: checked out, with submodules, copied files, a port and its bootstrap done.

Nothing here is remembered by the journal. Each method looks at the disk and does what is missing, so it is
as good after a crash, or after the folder was deleted, as the first time.
"""

import asyncio
import json
import os
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from stretto.core.errors import StrettoError
from stretto.core.text import duration, last_line
from stretto.workspace.environment import for_worktree, relocate, user_environment
from stretto.workspace.finder import Finder
from stretto.workspace.git import Git, git_environment
from stretto.workspace.locks import is_free, locked
from stretto.workspace.place import Place
from stretto.workspace.processes import Finished, Launcher
from stretto.workspace.project import Project
from stretto.workspace.repository import Repository
from stretto.workspace.sandbox import Mounts

WHOLE = ("core.sparseCheckout=false", "index.sparse=false")  # even if the user's own checkout is sparse


class SetupFailed(StrettoError):
    def __init__(self, command: str, result: Finished, timeout: float) -> None:
        self.command, self.result = command, result
        how = f"took more than {duration(timeout)}" if result.code is None else f"exited {result.code}"
        cause = last_line(result.output).rstrip(".")
        super().__init__(f"The set-up command `{command}` {how}{': ' if cause else ''}{cause}.")


class Worktree(Place):
    keeps_edits = False  # whether a submodule that was moved to another commit stays there

    def __init__(self, launcher: Launcher, project: Project, name: str) -> None:
        super().__init__(launcher, project, name)
        self.repository = Repository(Path(project.repository))
        self.root = worktree_root(self.scratch, self.repository)
        self.cwd = self.root / project.folder
        self._busy = self.scratch / "git-busy"
        self.git = Git(self.root, WHOLE, busy=self._busy)
        self.xml_files = Finder(self.root, ".xml")
        self._ready = self.scratch / "ready.json"
        self._link = self.scratch / "git-link"  # a copy of the worktree's `.git` file, made once it is complete
        self._tidy = False

    def environment(self, base: Mapping[str, str], role: str) -> dict[str, str]:
        return super().environment(for_worktree(base, self.project, self.root), role)

    async def shell(self, command: str, log_name: str, env: Mapping[str, str], hidden: bool = False) -> Finished:
        self._tidy = False
        command = relocate(command, self.repository.root, self.root)
        self.cwd.mkdir(parents=True, exist_ok=True)
        argv = self.confined([shutil.which("bash") or "/bin/sh", "-c", command], read_only=False, hidden=hidden)
        return await self.launcher.shell(argv, self.cwd, env, self.run.log(log_name))

    def let_write(self, mounts: Mounts) -> None:
        """The files, and git's state for them. Not what tells git where its configuration is, or what to run."""
        own = self._git_dir()
        (own / "config.worktree").touch()
        mounts.readable.remove(self.root)
        mounts.writable += [self.root, own, own.parents[1] / "objects", own.parents[1] / "lfs"]
        mounts.readable += [own / name for name in ("commondir", "gitdir", "config.worktree", "modules")]

    async def show(self, commit: str) -> None:
        """Hold exactly `commit` and what the bootstrap made for it."""
        await self.open(commit)
        await self._check_out(commit)
        if await self.bootstrap():
            await self._check_out(commit)  # the work's own install scripts may have edited tracked files

    async def open(self, commit: str) -> None:
        """Exist and have a port. A worktree that is already there keeps its files."""
        if self.port and self.root.exists():
            return
        await self._await_earlier_git()
        if not (self.root.exists() and self._link.exists() and (self._git_dir() / "gitdir").is_file()):
            await remove_worktree(self.repository, self.scratch)
            self.shared.mkdir(parents=True)
            add = ("worktree", "add", "--force", "--detach", "--no-checkout", str(self.root), commit)
            async with _worktree_lock(self.repository):
                await Git(self.repository.root, WHOLE)(*add)
            await self.git("reset", "--quiet", "--hard")
            Path(shutil.copyfile(self.root / ".git", self._link.with_suffix(".new"))).replace(self._link)
        self.mend()
        self._copy_files()
        await self.reserve_port()
        self.run.ports[self.name] = self.port
        self.run.emit("worktree", name=self.name, path=str(self.root), facts={"ports": dict(self.run.ports)})

    def mend(self) -> None:
        """Undo what an ended process did to git's own files. Only this run's processes work here."""
        link, ours = self._link.read_bytes(), self.root / ".git"
        # Without its link, git would go looking for a repository in the folders above.
        if not ours.is_file() or ours.read_bytes() != link:
            shutil.rmtree(ours, ignore_errors=True)
            ours.write_bytes(link)
        for lock in ("index.lock", "HEAD.lock"):
            (self._git_dir() / lock).unlink(missing_ok=True)

    async def bootstrap(self) -> bool:
        """Bring submodules and dependencies up to date. True if any command had to run."""
        await self._update_submodules(self.root, self.repository.root)
        commands = self.project.bootstrap(self.root)
        if not commands or self._recorded().get("fingerprint") == self.project.fingerprint(self.root):
            return False
        known = set(await self._untracked()) - set(self.installed())
        self._ready.unlink(missing_ok=True)
        for command in commands:
            self.run.emit("bootstrap", text=f"Setting up the {self.name} worktree: {command}")
            self._require(
                command, await self.shell(command, "bootstrap.log", self.environment(user_environment(), "check"))
            )
        made = [path for path in await self._untracked() if path not in known and "__pycache__" not in path]
        pending = self._ready.with_suffix(".new")
        pending.write_text(json.dumps({"fingerprint": self.project.fingerprint(self.root), "installed": made}))
        pending.replace(self._ready)
        return True

    def installed(self) -> list[str]:
        """The untracked paths that the bootstrap made."""
        return list(self._recorded().get("installed", ()))

    async def remove(self) -> None:
        await remove_worktree(self.repository, self.scratch)
        self.port = 0

    async def tidy(self) -> None:
        """Remove what the bootstrap did not make. `show` does this, unless it was done since the last command."""
        if not (self.port and self.root.exists()):
            return
        self.mend()
        keep = self.installed()
        # Cargo checks its cache against the sources itself, and rebuilding every dependency takes minutes.
        if (self.cwd / "Cargo.toml").exists():
            keep += [f"{folder.relative_to(self.root) / 'target'}/" for folder in self.project.ancestry(self.root)]
        await self.git("clean", "-ffdxq", *(f"--exclude={as_pattern(path)}" for path in keep))
        self._tidy = True

    async def _await_earlier_git(self) -> None:
        """A git outlives the driver that started it, and until it has ended its locks are not stale."""
        if self._busy.exists() and not await is_free(self._busy, 0.5):
            self.run.emit("note", text=f"Waiting for git, which is still at work in {self.root}")
            await is_free(self._busy, self.run.limits.check_timeout)

    async def _check_out(self, commit: str) -> None:
        if not self._tidy:
            await self.tidy()
        await self.git("checkout", "--quiet", "--force", "--detach", commit)
        self._copy_files()

    def _git_dir(self) -> Path:
        return self.root / os.fsdecode(self._link.read_bytes()).removeprefix("gitdir: ").rstrip("\n")

    def _recorded(self) -> Mapping[str, str]:
        return json.loads(self._ready.read_text()) if self._ready.exists() else {}

    async def _untracked(self) -> list[str]:
        return await self.git.paths("ls-files", "--others", "--directory")

    def _copy_files(self) -> None:
        for path in self.project.copied():
            source, copy = self.repository.root / path, self.root / path
            if not (copy.exists() or copy.is_symlink()) and copy.resolve().is_relative_to(self.root):
                copy.parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir():
                    shutil.copytree(source, copy, symlinks=True)
                else:
                    shutil.copy2(source, copy)

    async def _update_submodules(self, folder: Path, source: Path) -> None:
        """Clone from the user's own copy where there is one: it needs no network, and has unpushed commits."""
        if not (folder / ".gitmodules").exists():
            return
        git = Git(folder, ("protocol.file.allow=always",))
        listed = await git.maybe("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        for entry in (listed or "").split("\0")[:-1]:
            key, _, path = entry.partition("\n")
            state = await git.maybe("submodule", "status", "--", path)
            if state and (not (folder / path / ".git").exists() or (state[0] == "+" and not self.keeps_edits)):
                update = ("submodule", "update", "--init", "--checkout", "--force", "--", path)
                local = Git(folder, (*git.settings, f"{key.removesuffix('path')}url={source / path}"))
                if not (source / path / ".git").exists() or await local.maybe(*update) is None:
                    log = self.run.log("submodule.log")
                    result = await self.launcher.shell(git.argv(*update), folder, git_environment(), log)
                    self._require(shlex.join(["git", *update]), result)
            if state:
                await self._update_submodules(folder / path, source / path)

    def _require(self, command: str, result: Finished) -> None:
        if result.code != 0:
            raise SetupFailed(command, result, self.run.limits.check_timeout)


def worktree_root(scratch: Path, repository: Repository) -> Path:
    """Named like the user's checkout, since some projects take their name from their folder."""
    return scratch / "tree" / repository.root.name


def as_pattern(path: str) -> str:
    """The gitignore pattern that matches this path alone."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


async def remove_worktree(repository: Repository, scratch: Path) -> None:
    if not scratch.exists():
        return
    await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)
    if repository.root.exists():
        # Not `git worktree prune`, which would also forget the user's own worktrees on disks that are not mounted.
        async with _worktree_lock(repository):
            await repository.git.maybe(
                "worktree", "remove", "--force", "--force", str(worktree_root(scratch, repository))
            )
    if not any(scratch.parent.iterdir()):
        scratch.parent.rmdir()


@asynccontextmanager
async def _worktree_lock(repository: Repository) -> AsyncIterator[None]:
    """git fails if it reads the list of worktrees while another git adds to it."""
    async with locked(await repository.common_dir() / "stretto.lock"):
        yield
