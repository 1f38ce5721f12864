"""A change, read from git and taken apart into its code, its tests and their data."""

import asyncio
import posixpath
from collections.abc import Iterable
from functools import cached_property
from typing import Self

from stretto.checks.guard import Guard, Touched
from stretto.syntax.code_names import CodeNames, code_names
from stretto.syntax.definitions import Definition, DefinitionIndex
from stretto.syntax.edits import Edit, compare_tests
from stretto.syntax.source import MAX_SOURCE_BYTES, SUFFIXES, Source, SourceChange
from stretto.toolchains import projects, testing
from stretto.workspace.git.repository import Blob, Change, Repository

MAX_FILES = 2000  # of one change. The rest are checked and reviewed like any other, but are not taken apart


class SplitChange:
    """The work's changed files, by what they are to the tests."""

    def __init__(self, repository: Repository, guard: Guard, touched: Touched, contents: dict[Blob, bytes]) -> None:
        self._repository = repository
        self._guard = guard
        self._touched = touched
        self._parts = {change.path: change.part for change in touched.changes}
        self.code: list[SourceChange] = []
        self.tests: list[SourceChange] = []  # those that can be parsed, helpers and fixtures included
        self.data: list[SourceChange] = []  # snapshots, golden files, and tests in other languages
        self.modes = {change.path: change.after.mode for change in touched.files if change.after}
        for change in touched.files:
            blobs = [blob for blob in (change.before, change.after) if blob]
            if all(blob in contents for blob in blobs):
                before = contents[change.before] if change.before else b""
                after = contents[change.after] if change.after else b""
                self._sort(SourceChange(Source(change.path, before), Source(change.path, after)))

    @classmethod
    async def read(cls, repository: Repository, guard: Guard, touched: Touched) -> Self:
        files = sorted(touched.files, key=lambda change: not change.path.endswith(SUFFIXES))[:MAX_FILES]
        blobs = [blob for change in files for blob in (change.before, change.after) if blob and blob.is_file]
        change = cls(repository, guard, touched, await repository.read_all(blobs, MAX_SOURCE_BYTES))
        if change.tests:
            await asyncio.to_thread(lambda: change.edits)
        return change

    @property
    def changes_tests(self) -> bool:
        return "test" in self._parts.values() or any(edit.how != "same" for edit in self.edits)

    @property
    def changes_code(self) -> bool:
        return any(self._is_code(change.path) for change in self._touched.files)

    @cached_property
    def names(self) -> CodeNames:
        return code_names(self.code)

    @cached_property
    def edits(self) -> list[Edit]:
        """What became of each test in the changed files."""
        return compare_tests(self.tests, self.names) if self.tests else []

    def edit_of_old(self, test: str) -> Edit | None:
        """For a name that the base's checks reported. None if its file is unchanged, or it cannot be found there."""
        definition = self._old_index.find(test)
        return self._edits_by_old[definition] if definition else None

    def edit_of_new(self, test: str) -> Edit | None:
        """The same, for a name that the work's checks reported."""
        definition = self._new_index.find(test)
        return self._edits_by_new[definition] if definition else None

    def files_defining(self, tests: Iterable[str]) -> set[str]:
        return {definition.path for definition in map(self._new_index.find, tests) if definition}

    def only_extended(self) -> set[str]:
        """The files of tests to which tests or assertions were added, and in which nothing else changed."""
        grown = {edit.after.path for edit in self.edits if edit.after and edit.how in ("added", "extended")}
        for edit in self.edits:
            if edit.before and (edit.how not in ("same", "extended") or not edit.after):
                grown.discard(edit.before.path)
        return grown

    async def without_code(self, base: str, commit: str) -> str:
        """A commit with the base's code and the work's tests. It keeps the dependencies that those may need."""
        if not self.changes_tests:
            return base
        files: dict[str, Blob | None] = {}
        for change in self._touched.files:
            if self._has_inline_tests(change.path) and change.before and change.after:
                files[change.path] = await self._with_new_tests(change)
            elif self._is_code(change.path) and not projects.declares_dependencies(change.path):
                files[change.path] = change.before
        return await self._repository.amend(commit, files, "Put the base's code back")

    def _sort(self, change: SourceChange) -> None:
        path = change.after.path
        if self._is_code(path):
            self.code.append(change)
        if path in self._parts or path.endswith(testing.INLINE_TESTS):
            if path.endswith(SUFFIXES):
                self.tests.append(change)
            elif self._parts[path] == "test":
                self.data.append(change)

    def _is_code(self, path: str) -> bool:
        return path not in self._parts or self._has_inline_tests(path) or projects.declares_dependencies(path)

    def _has_inline_tests(self, path: str) -> bool:
        return path in self._parts and path.endswith(testing.INLINE_TESTS) and not self._guard.is_test(path)

    async def _with_new_tests(self, change: Change) -> Blob | None:
        restore = testing.restorer(posixpath.basename(change.path))
        assert restore
        texts = [await self._repository.read(blob) for blob in (change.after, change.before)]
        try:
            mixed = restore(*(text.decode("utf-8-sig") for text in texts))
        except (ValueError, RecursionError):
            return change.before
        return change.before if mixed is None else await self._repository.write(mixed.encode())

    @cached_property
    def _edits_by_old(self) -> dict[Definition, Edit]:
        return {edit.before: edit for edit in self.edits if edit.before}

    @cached_property
    def _edits_by_new(self) -> dict[Definition, Edit]:
        return {edit.after: edit for edit in self.edits if edit.after}

    @cached_property
    def _old_index(self) -> DefinitionIndex:
        return DefinitionIndex(self._edits_by_old)

    @cached_property
    def _new_index(self) -> DefinitionIndex:
        return DefinitionIndex(self._edits_by_new)
