"""What an outside agent really changed: its checkout, or a commit that it names, against where its claim began."""

from pathlib import Path
from typing import NamedTuple

from stretto.core.errors import Invalid
from stretto.ledger.book import Book
from stretto.runtime.tasks import blocking
from stretto.store.ledgers import Claim
from stretto.workspace.branch import LITTER
from stretto.workspace.git import Git

CLOCK_LAG = 0.02  # of the clock that dates files


class Diff(NamedTuple):
    files: list[str]
    commit: str | None  # the one that was named, in full


def observe(book: Book, claim: Claim, commit: str | None) -> Diff | None:
    """None where there is no repository that has the claim's base."""
    if not (book.site.checkout and claim.facts["origin"]["base"]):
        if commit:
            raise Invalid("The task was claimed outside a git repository, so no commit can be judged; leave it out.")
        return None
    return blocking(_observe(book, Git(book.site.checkout), claim, commit))


async def _observe(book: Book, git: Git, claim: Claim, named: str | None) -> Diff | None:
    origin = claim.facts["origin"]
    commit = await git.resolve(named) if named and not named.startswith("-") else None
    if named and not commit:
        raise Invalid(f"{git.folder} has no commit {named!r}; push it there, or name another.")
    if not await git.resolve(origin["base"]):
        return None
    start = await git.maybe("merge-base", origin["base"], commit or "HEAD") or origin["base"]
    files = await git.paths(
        "diff", "--name-only", "--no-renames", "--no-ext-diff", start, *filter(None, [commit]), "--"
    )
    if not commit:
        files += await git.paths(
            "ls-files", "--others", "--exclude-standard", *(f"--exclude={each}" for each in LITTER)
        )
        ours = set(own_files(book))
        files = [
            path for path in files if path not in ours and _changed_at(git.folder / path) > origin["at"] - CLOCK_LAG
        ]
    return Diff([path.encode(errors="replace").decode() for path in dict.fromkeys(files)], commit)


def own_files(book: Book) -> list[str]:
    """The store's, if it lies in the checkout."""
    database, checkout = book.store.home.database, book.site.checkout
    inside = checkout and database.is_relative_to(checkout)
    return [f"{database.relative_to(checkout)}{end}" for end in ("", "-wal", "-shm")] if checkout and inside else []


def _changed_at(path: Path) -> float:
    """What was uncommitted before the claim is not the agent's. Unlike the time of modification, this cannot be set."""
    try:
        return path.lstat().st_ctime
    except OSError:  # it was deleted, which changed its folder
        return _changed_at(path.parent)
