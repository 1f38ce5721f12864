"""Reading the diff of two commits, with no more of it in memory than will be shown."""

import asyncio
from collections.abc import Iterator

from stretto.core.text import plain
from stretto.flows.diffs.budget import MAX_DIFF, Diff, FileDiff, shares
from stretto.flows.diffs.kinds import classify
from stretto.workspace.git.command import Git
from stretto.workspace.git.repository import DIFF, Repository

HEADER = "diff --git "
RENAMED = "rename to "
MAX_LISTED = 200


async def read_diff(repository: Repository, base: str, commit: str, limit: int = MAX_DIFF) -> Diff:
    """A diff that is too long is read twice: once for its files' sizes, and once for their shares."""
    files = await asyncio.to_thread(_measure, _lines(repository.git, base, commit), limit)
    await classify(repository, base, commit, files)
    if sum(file.size for file in files) > limit:
        await asyncio.to_thread(_keep_shares, _lines(repository.git, base, commit), files, limit)
    return Diff.of(files, f"git diff {base[:12]} {commit[:12]}", limit)


async def list_files(repository: Repository, base: str, commit: str) -> str:
    """Each changed file, with the number of its changed lines."""
    return plain(await repository.git(*DIFF, "--stat=200", f"--stat-count={MAX_LISTED}", base, commit))


def _lines(git: Git, base: str, commit: str) -> Iterator[tuple[int, str]]:
    """Each line, with the number of its file. A very long line comes in pieces."""
    number = -1
    header = ""
    starts_line = True
    for raw in git.stream(*DIFF, "--submodule=short", base, commit):
        line = raw.decode(errors="replace")
        if starts_line and line.startswith(HEADER) and line != header:  # a file that changes type has it twice
            header = line
            number += 1
        starts_line = line.endswith("\n")
        yield number, plain(line)


def _measure(lines: Iterator[tuple[int, str]], limit: int) -> list[FileDiff]:
    """The files, with their text for as long as the whole stays within `limit`."""
    files: list[FileDiff] = []
    total = 0
    for number, line in lines:
        if number == len(files):
            both_names = line.removeprefix(HEADER).rstrip("\n")
            files.append(FileDiff(both_names[len(both_names) // 2 + 1 :].replace("b/", "", 1)))
        file = files[number]
        if line.startswith(RENAMED):
            file.path = line.removeprefix(RENAMED).rstrip("\n")
        file.size += len(line)
        total += len(line)
        if total <= limit:
            file.text += line
    return files


def _keep_shares(lines: Iterator[tuple[int, str]], files: list[FileDiff], limit: int) -> None:
    allowed = shares(files, limit)
    for file in files:
        file.text = ""
    for number, line in lines:
        file = files[number]
        if len(file.text) < allowed[number]:
            file.text += line[: allowed[number] - len(file.text)]
