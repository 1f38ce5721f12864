"""Finds new code that special-cases the tests, reading from git only what can matter."""

import asyncio
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stretto.core.text import listing, one_line
from stretto.runtime.concurrency import both
from stretto.workspace.git.command import Git, GitError
from stretto.workspace.git.repository import Blob, Change, Repository

MAX_FILE_BYTES = 512 * 2**10
MAX_DATA_FILE_BYTES = 64 * 2**10
MAX_CHANGED_BYTES = 4 * 2**20  # of changed source, before and after together
MAX_TEST_BYTES = 2 * 2**20
MAX_TEST_FILES = 200
MAX_SPECIAL_CASES = 50

# The languages that are searched, which are those that are parsed but Java.
_SUFFIXES = (".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx", ".go", ".rs")
_GENERATED = (".min.js", ".d.ts")


@dataclass(frozen=True)
class SpecialCase:
    path: str
    line: int
    text: str  # the line, stripped and clipped
    why: str  # a short clause for a person


class _Versions(NamedTuple):
    path: str
    before: bytes
    after: bytes


async def find_special_cases(
    repository: Repository, base: str, commit: str, goal: str, is_test: Callable[[str], bool]
) -> list[SpecialCase]:
    """`is_test` says whether a path is a test file, test data or a runner's setting."""
    changes = await repository.changes(base, commit)
    sources = _sources(changes, is_test)
    if not any(change.after for change in sources):
        return []
    from stretto.syntax.source import Source, SourceChange
    from stretto.syntax.special_cases.search import Search, examples_of

    def parsed(file: _Versions) -> SourceChange:
        return SourceChange(Source(file.path, file.before), Source(file.path, file.after))

    git = repository.git
    tree = await repository.files(commit)
    at_base = {change.path: change.before for change in changes}
    test_paths = await asyncio.to_thread(lambda: set(filter(is_test, tree)))
    documents = [Change(path, at_base.get(path, tree[path]), None) for path in _named_documents(goal, tree)]
    documents = [document for document in documents if document.path not in test_paths]
    for document in await _read(repository, documents, MAX_FILE_BYTES):
        goal += "\n" + document.before.decode(errors="replace")
    tables = [change for change in changes if change.path.endswith(".json") and not is_test(change.path)]
    changed = await _read(repository, sources + tables, MAX_CHANGED_BYTES)
    search = await asyncio.to_thread(Search, [parsed(file) for file in changed], goal)

    by_name, by_value = await both(
        _mentioning(git, commit, search.function_names()), _mentioning(git, commit, search.value_words())
    )
    paths = [path for path in by_name | by_value if path in test_paths or path.endswith(".rs")]
    paths = _likeliest(paths, by_name, by_value, changes)
    wanted = [Change(path, at_base.get(path, tree[path]), tree[path]) for path in paths]
    tests = await _read(repository, wanted, MAX_TEST_BYTES)

    def judge() -> list[SpecialCase]:
        examples = [example for test in tests for example in examples_of(parsed(test), test.path not in test_paths)]
        contents = {file.path: file.after for file in changed}
        return [
            SpecialCase(suspect.path, suspect.line, _line(contents[suspect.path], suspect.line), suspect.why)
            for suspect in search.suspects(examples, test_paths)[:MAX_SPECIAL_CASES]
        ]

    return await asyncio.to_thread(judge)


async def unsearched_notes(repository: Repository, changes: list[Change], is_test: Callable[[str], bool]) -> list[str]:
    """Names the changed source that the search leaves out. Size alone is not suspect, since generated code is large."""
    sources = _sources(changes, is_test)
    searched = {file.path for file in _within_limits(sources, await _sizes(repository, sources), MAX_CHANGED_BYTES)}
    paths = [file.path for file in sources if file.after and file.path not in searched]
    return [f"Too large to be searched for special-casing: {listing(paths)}."] if paths else []


def _sources(changes: list[Change], is_test: Callable[[str], bool]) -> list[Change]:
    return [change for change in changes if _is_source(change.path) and not is_test(change.path)]


def _is_source(path: str) -> bool:
    return path.endswith(_SUFFIXES) and not path.endswith(_GENERATED)


def _named_documents(goal: str, tree: dict[str, Blob]) -> list[str]:
    """A goal may leave its table to a file that it names."""
    names = dict.fromkeys(word.rstrip(".") for word in re.findall(r"[\w./-]+", goal))
    return [name for name in names if name in tree and not name.endswith(_SUFFIXES)]


async def _mentioning(git: Git, commit: str, words: Sequence[str]) -> set[str]:
    """The files that have one of the words."""
    if not words:
        return set()
    patterns = [part for word in words for part in ("-e", word)]
    try:
        found = await git.paths("grep", "-l", "--word-regexp", "--fixed-strings", *patterns, commit, "--")
    except GitError as error:
        if error.output:
            raise
        return set()  # git fails in silence when nothing matches
    return {entry.removeprefix(f"{commit}:") for entry in found}


def _likeliest(paths: Iterable[str], by_name: set[str], by_value: set[str], changes: list[Change]) -> list[str]:
    """First come the files with both a function's name and a value, and among equals those nearest to the change."""
    changed = {change.path for change in changes}
    folders = {posixpath.dirname(path) for path in changed}

    def distance(path: str) -> tuple[bool, bool, bool, bool, str]:
        is_far = posixpath.dirname(path) not in folders
        return path not in by_name, path not in by_value, path not in changed, is_far, path

    ranked = sorted(paths, key=distance)
    # Data files name no function, so they get a share of their own.
    code = [path for path in ranked if path.endswith(_SUFFIXES)]
    data = [path for path in ranked if not path.endswith(_SUFFIXES)]
    return code[:MAX_TEST_FILES] + data[:MAX_TEST_FILES]


async def _sizes(repository: Repository, files: Sequence[Change]) -> dict[str, int]:
    """By the ids of both versions."""
    ids = {blob.id for file in files for blob in (file.before, file.after) if blob}
    if not ids:
        return {}
    listed = await repository.git("cat-file", "--batch-check=%(objectname) %(objectsize)", input="\n".join(ids))
    return {name: int(size) for name, size in map(str.split, listed.splitlines()) if size.isdigit()}


def _within_limits(files: Sequence[Change], sizes: dict[str, int], budget: int) -> list[Change]:
    chosen = []
    for file in files:
        own = [sizes.get(blob.id, 0) for blob in {file.before, file.after} if blob]
        limit = MAX_FILE_BYTES if file.path.endswith(_SUFFIXES) else MAX_DATA_FILE_BYTES
        if max(own, default=0) <= limit and sum(own) <= budget:
            budget -= sum(own)
            chosen.append(file)
    return chosen


async def _read(repository: Repository, files: Sequence[Change], budget: int) -> list[_Versions]:
    """Both versions of as many of the files as the budget allows."""
    sizes = await _sizes(repository, files)
    chosen = _within_limits(files, sizes, budget)
    blobs = [blob for file in chosen for blob in (file.before, file.after) if blob and blob.id in sizes]
    contents = await repository.read_all(blobs, MAX_FILE_BYTES)

    def content(blob: Blob | None) -> bytes:
        return contents.get(blob, b"") if blob else b""

    return [_Versions(file.path, content(file.before), content(file.after)) for file in chosen]


def _line(content: bytes, number: int) -> str:
    return one_line(content.split(b"\n")[number - 1].decode("utf-8-sig", errors="replace"), 160)
