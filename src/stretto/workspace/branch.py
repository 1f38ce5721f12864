"""The worktree in which agents write, and the branch that keeps what they wrote."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from stretto.core.errors import StrettoError
from stretto.runtime.tasks import both
from stretto.workspace import git_files
from stretto.workspace.branches import branches_for
from stretto.workspace.git import Git, GitError
from stretto.workspace.processes import Launcher
from stretto.workspace.project import Project
from stretto.workspace.repository import Repository, Snapshot
from stretto.workspace.sandbox import Mounts
from stretto.workspace.worktree import WHOLE, Worktree, as_pattern

# What running the tests leaves behind, in projects that do not ignore it themselves.
LITTER = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".venv/", "node_modules/", ".DS_Store")


def branch_of(run_id: str) -> str:
    return f"stretto/{run_id}"


class BranchWorktree(Worktree):
    keeps_edits = True

    def __init__(self, launcher: Launcher, project: Project) -> None:
        super().__init__(launcher, project, "work")
        self.branch = branch_of(self.run.id)
        self.branches = branches_for(self.run, project)
        self._ref = f"refs/heads/{self.branch}"
        self._excludes = self.scratch / "excludes"
        self._in_use = self.scratch / "in-use"
        self._users_excludes = b""
        self._attached = False
        self._clean_at: str | None = None  # known to be checked out, with no edits
        self.git = Git(self.root, (*WHOLE, f"core.excludesFile={self._excludes}"), busy=self._busy)

    async def attach(self, commit: str) -> None:
        """Be on the branch, which starts at `commit` if it does not exist. Edits and others' commits are kept."""
        if self._attached and self.root.exists():
            self.mend()
            await self.branches.unlock(self.branch)
            return
        await self._await_earlier_git()
        await self.branches.unlock(self.branch)
        await require_free(self.repository, self.branch, self.scratch)
        if not await self.branches.adopt(self.branch):
            await self.remove()
        in_use = self._in_use.exists() and self.root.exists()  # when its last driver died
        if not await self.repository.git.resolve(self._ref):
            await self.repository.git("branch", "--no-track", self.branch, commit)
        await self.open(self._ref)
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        theirs = Path(await self.repository.git.maybe("config", "--path", "core.excludesFile") or default)
        self._users_excludes = theirs.read_bytes() if theirs.is_file() else b""
        self._write_excludes()
        if not in_use:
            ahead = await self.git.contains("HEAD", self._ref)
            await self.git("checkout", "--quiet", *(("-B", self.branch) if ahead else (self.branch, "--")))
            self._in_use.touch()
        self._attached = True

    def let_write(self, mounts: Mounts) -> None:
        super().let_write(mounts)
        for name in ("refs/heads/stretto", "logs/refs/heads/stretto"):
            mounts.writable.append(folder := self._git_dir().parents[1] / name)
            with suppress(NotADirectoryError):
                folder.mkdir(parents=True, exist_ok=True)  # git removes it when it packs the refs

    def lend(self) -> None:
        """An agent is about to work here."""
        self._clean_at = None

    async def snapshot(self, previous: Snapshot, message: str) -> Snapshot:
        """Commit whatever the worktree holds to the branch, on top of the agent's own commits if it made any."""
        await self.attach(previous.commit)
        await self._stage(previous.commit)
        head, on = await self._head(previous)
        found = head.commit
        if head.commit != previous.commit:
            await self._absorb_repositories(previous.commit)
            if not await self._builds_on(head.commit, previous.commit):
                head = previous
        if on != self._ref or head.commit != found:
            await self.git("update-ref", self._ref, head.commit)
            await self.git("symbolic-ref", "HEAD", self._ref)
        try:
            await self.git(
                "commit", "--quiet", "--untracked-files=no", "--cleanup=whitespace", "--file=-", input=message
            )
        except GitError:
            if await self.git("write-tree") != head.tree:  # else there was nothing to commit
                raise
        else:
            head = await self._just_committed()
        self._clean_at = head.commit
        return head

    async def restore(self, commit: str) -> str | None:
        """Go back to `commit`. Anything else that was here is set aside, under the ref that is returned."""
        await self.attach(commit)
        if self._clean_at == commit:
            return None
        aside = None
        status = await self.git.paths("status", "--porcelain=v2", "--branch", "-unormal", "--ignore-submodules")
        if status[:2] != [f"# branch.oid {commit}", f"# branch.head {self.branch}"] or status[-1][0] != "#":
            _, (head, _) = await both(self._stage(commit), self._head())
            saved = await self.git.commit_tree(await self.git("write-tree"), head.commit or commit, "Set aside")
            aside = f"refs/stretto/{self.run.id}/aside-{saved[:7]}"
            await self.git("update-ref", aside, saved)
            await self.git("checkout", "--quiet", "--force", "-B", self.branch, commit)
        self._clean_at = commit
        return aside

    async def advance(self, commit: str) -> Snapshot:
        """Move the branch, which holds no edits, to a commit that was made elsewhere."""
        await self.attach(commit)
        await self.git("checkout", "--quiet", "--force", "-B", self.branch, commit)
        self._clean_at = commit
        return (await self._head())[0]

    async def release(self) -> None:
        """Free the branch, so that the user can check it out."""
        if self._attached and self.root.exists():
            self._in_use.unlink(missing_ok=True)
            self.mend()
            await self.git.maybe("checkout", "--quiet", "--detach")
        self._attached = False

    async def _stage(self, previous: str) -> None:
        self._write_excludes()
        try:
            nested = "embedded git repository" in await self.git.warnings("add", "--all")
        except GitError as error:
            if not (nested := "does not have a commit checked out" in error.output):
                raise
        if nested:
            await self._absorb_repositories(previous)
        if copied := self.project.copied():
            await self.git("reset", "--quiet", previous, "--", *copied)

    async def _absorb_repositories(self, previous: str) -> None:
        """A repository made within the work, as by a scaffolding tool, would be committed as a link to nothing."""
        added = await self.git.paths("diff-index", "--cached", "--name-only", "--diff-filter=A", previous)
        untracked = await self.git.paths("ls-files", "--others", "--exclude-standard")
        if nested := [path for path in added + untracked if (self.root / path / ".git").is_dir()]:
            for path in nested:
                shutil.move(self.root / path / ".git", tempfile.mkdtemp(dir=self.scratch))
            await self.git("update-index", "--force-remove", "--", *(path.rstrip("/") for path in nested))
            await self._stage(previous)

    async def _just_committed(self) -> Snapshot:
        own = self._git_dir()
        found = git_files.head(own, own.parents[1])
        tree = found and git_files.tree_of(own.parents[1], found[0])
        return Snapshot(found[0], tree) if found and tree else (await self._head())[0]

    async def _head(self, expected: Snapshot | None = None) -> tuple[Snapshot, str]:
        """What is checked out, and through which ref. All empty if the agent left HEAD on an unborn branch."""
        own = self._git_dir()
        if expected and expected.tree and git_files.head(own, own.parents[1]) == (expected.commit, self._ref):
            return expected, self._ref
        state = await self.git.maybe("rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD")
        commit, tree, ref = (state or "\n\n").split("\n")
        return Snapshot(commit, tree), ref

    async def _builds_on(self, head: str, previous: str) -> bool:
        """False for commits that rewrote the branch's history, or that hold a copied file such as `.env`."""
        if not await self.git.contains(head, previous):
            return False
        copied = self.project.copied()
        return not (copied and await self.git("rev-list", "--full-history", "-1", f"{previous}..{head}", "--", *copied))

    def _write_excludes(self) -> None:
        ours = [*LITTER, *map(as_pattern, self.installed() + self.project.copied())]
        patterns = self._users_excludes + os.fsencode("\n" + "\n".join(ours) + "\n")
        if not self._excludes.exists() or self._excludes.read_bytes() != patterns:
            self._excludes.write_bytes(patterns)


async def require_free(repository: Repository, branch: str, own: Path) -> None:
    """Moving a branch that the user has checked out would change their checkout."""
    if (holder := await repository.checkout_of(branch)) and not holder.is_relative_to(own):
        raise StrettoError(f"{branch} is checked out in {holder}; switch that checkout to another branch first.")


async def holds_work(root: Path) -> bool:
    """Whether a worktree has edits or commits that no branch has, within its submodules too."""
    if not (root / ".git").is_file():
        return root.exists()
    git = Git(root, (f"core.excludesFile={root.parent.parent / 'excludes'}",))
    edits = await git.maybe("status", "--porcelain", "-unormal", "--ignore-submodules=none")
    return edits != "" or await git.maybe("rev-list", "-1", "HEAD", "--not", "--branches") != ""
