"""Finds new code that special-cases the tests, reading from git only what can matter."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from stretto.workspace.git.repository import Repository

_SUFFIXES = (".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx", ".go", ".rs")


@dataclass(frozen=True)
class SpecialCase:
    path: str
    line: int
    text: str  # the line, stripped and clipped
    why: str  # a short clause for a person


async def find_special_cases(
    repository: Repository, base: str, commit: str, goal: str, is_test: Callable[[str], bool]
) -> list[SpecialCase]:
    """`is_test` says whether a path is a test file, test data or a runner's setting."""
    changes = await repository.changes(base, commit)
    changes = [change for change in changes if change.path.endswith(_SUFFIXES) and not is_test(change.path)]
    if not changes:
        return []
    from stretto.syntax.source import Source
    from stretto.syntax.special_cases.branches import branches_in
    from stretto.syntax.special_cases.code import Code
    from stretto.syntax.special_cases.examples import examples_in
    from stretto.syntax.special_cases.matching import why_suspect

    before = [Source(change.path, await repository.read(change.before)) for change in changes]
    after = [Source(change.path, await repository.read(change.after)) for change in changes]
    files = [(path, blob) for path, blob in (await repository.files(commit)).items() if is_test(path)]
    tests = [Source(path, await repository.read(blob)) for path, blob in files[:50] if path.endswith(_SUFFIXES)]

    def search() -> list[SpecialCase]:
        old = {branch.signature for source in before for branch in branches_in(Code(source, False))}
        examples = [example for test in tests for example in examples_in(test)]
        found = []
        for source in after:
            for branch in branches_in(Code(source, False)):
                if branch.signature not in old and (why := why_suspect(branch, examples, goal)):
                    text = source.content.split(b"\n")[branch.line - 1].decode(errors="replace").strip()
                    found.append(SpecialCase(source.path, branch.line, text[:160], why))
        return found

    return await asyncio.to_thread(search)
