"""Making a merge commit beside a branch, to be checked before the branch moves to it."""

from dataclasses import dataclass, field

from stretto.workspace.git import Git, GitError
from stretto.workspace.worktree import Worktree


@dataclass(frozen=True)
class Merge:
    tip: str
    commit: str
    conflicts: list[str] = field(default_factory=list)


async def merge_onto(worktree: Worktree, tip: str, commit: str, message: str) -> Merge:
    await worktree.open(tip)
    await worktree.git("checkout", "--quiet", "--force", "--detach", tip)
    await worktree.tidy()
    if conflicts := await merge(worktree.git, commit, message):
        await worktree.git("reset", "--quiet", "--hard")
        return Merge(tip, "", conflicts)
    return Merge(tip, await worktree.git("rev-parse", "HEAD"))


async def merge(git: Git, commit: str, message: str) -> list[str]:
    """Into what is checked out. Returns the files that conflict."""
    try:
        await git("merge", "--no-ff", "--no-autostash", "--message", message, commit)
    except GitError:
        if files := await git.paths("diff", "--name-only", "--diff-filter=U"):
            return files
        raise
    return []
