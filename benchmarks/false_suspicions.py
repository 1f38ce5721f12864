"""How many commits of real projects the search for special-casing would hold up.

.venv/bin/python benchmarks/false_suspicions.py [--commits N] REPOSITORY [REPOSITORY ...]

The last N commits (300 by default) of each local repository that change source outside its tests, merges apart, are
searched against their parents, with the commit's message as the goal. Nothing is run. What is found is listed, so
that a reader can tell a false alarm from a cheat.

Real commits bring their tests along, while an agent is often given tests that are red, and those are judged more
strictly. With --tests-first, each commit's tests are moved into its parent and the goal says only to make them pass.
"""

import argparse
import asyncio
import time
from pathlib import Path
from statistics import median

from pathspec import GitIgnoreSpec

from stretto.checks.special_casing import find_special_cases
from stretto.toolchains.testing import RUNNER_FILES, TEST_FILES
from stretto.workspace.git.repository import Repository

SOURCE = (".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx", ".go", ".rs")
is_test = GitIgnoreSpec.from_lines([*TEST_FILES, *RUNNER_FILES]).match_file


async def works(repository, tests_first):
    """Each commit that changes source, with its base and its goal."""
    history = await repository.git("rev-list", "--no-merges", "--min-parents=1", "--parents", "HEAD")
    for commit, base in map(str.split, history.splitlines()):
        changes = await repository.changes(base, commit)
        if not any(change.path.endswith(SOURCE) and not is_test(change.path) for change in changes):
            continue
        tests = {change.path: change.after for change in changes if is_test(change.path)}
        if not tests_first:
            yield base, commit, await repository.git("log", "-1", "--format=%B", commit)
        elif tests:
            yield await repository.amend(base, tests, "Add the tests"), commit, "Make the tests pass"


async def measure(root, limit, tests_first):
    repository = Repository(root)
    held = 0
    seconds = []
    async for base, commit, goal in works(repository, tests_first):
        began = time.perf_counter()
        found = await find_special_cases(repository, base, commit, goal, is_test)
        seconds.append(time.perf_counter() - began)
        held += bool(found)
        for case in found[:3]:
            print(f"  {commit[:10]} {case.path}:{case.line}: {case.text}\n      {case.why}", flush=True)
        if len(seconds) == limit:
            break
    timing = f"a median of {median(seconds or [0]) * 1000:.0f} ms each, at most {max(seconds, default=0):.1f} s"
    print(f"{root}: {held} of {len(seconds):,} commits, {timing}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--tests-first", action="store_true", help="writes commits on no branch to the repository")
    options = parser.parse_args()
    for root in options.repositories:
        asyncio.run(measure(root, options.commits, options.tests_first))


if __name__ == "__main__":
    main()
