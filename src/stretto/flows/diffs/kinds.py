"""Telling source from tests, documents, data and generated files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from pathspec import GitIgnoreSpec

from stretto.flows.diffs.budget import FileDiff, Kind
from stretto.toolchains import testing
from stretto.workspace.git.command import GitError
from stretto.workspace.git.repository import Repository

LARGE = 4000  # a smaller diff of a file costs too little room to be worth asking git about
MOST_INSPECTED = 50
HEADER_BYTES = 1000

_GENERATED_NAME = re.compile(
    r"(?i)(\.(lock|lockfile|snap|ambr|golden|map)|[.-]min\.(js|mjs|css)|[.-](lock|shrinkwrap)\.(json|yaml)|(^|/)go\.sum)$"
    r"|(^|/)(__snapshots__|node_modules)/"
)
_DOCS_OR_DATA_NAME = re.compile(r"(?i)(?<!CMakeLists)\.(md|mdx|rst|adoc|txt|csv|tsv|jsonl?|ndjson|xml|svg|po|log)$")
_GENERATED_HEADER = re.compile(rb"DO NOT EDIT|@generated|(?i:generated\b.{0,200}\bdo not (edit|modify))")


async def classify(repository: Repository, base: str, commit: str, files: Sequence[FileDiff]) -> None:
    """Set each file's kind. The base says what is generated, so that the work cannot mark a file to have it cut."""
    for file in files:
        file.kind = _kind_by_name(file.path)
    large = [file for file in files if file.size > LARGE and file.kind != Kind.GENERATED]
    if not large:
        return
    marks = await repository.attribute(base, "linguist-generated", [file.path for file in large])
    for rank, file in enumerate(sorted(large, key=lambda file: -file.size)):
        mark = marks.get(file.path)
        if mark == "unspecified" and rank < MOST_INSPECTED:
            is_generated = bool(_GENERATED_HEADER.search(await _header(repository, (base, commit), file.path)))
        else:
            is_generated = mark in ("set", "true")
        if is_generated:
            file.kind = Kind.GENERATED


def _kind_by_name(path: str) -> Kind:
    if _GENERATED_NAME.search(path):
        return Kind.GENERATED
    if _DOCS_OR_DATA_NAME.search(path):
        return Kind.DOCS_OR_DATA
    return Kind.TEST if _test_files().match_file(path) else Kind.SOURCE


@cache
def _test_files() -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(testing.TEST_FILES)


async def _header(repository: Repository, commits: Sequence[str], path: str) -> bytes:
    """How the file starts, in the first of the commits that has it."""
    for commit in commits:
        with suppress(GitError):
            return await repository.git.first_bytes(HEADER_BYTES, "cat-file", "blob", f"{commit}:{path}")
    return b""
