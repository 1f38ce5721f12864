"""Follows a test's names to the helpers that it depends on, in its own file and in others."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from stretto.syntax.imports import module_name
from stretto.syntax.outline import Case, Helper, Outline

_LOADED_FIRST = re.compile(r"setup|preload|bootstrap|global|config|hooks", re.IGNORECASE)  # by a JavaScript runner


class Support:
    """The helpers of some test files."""

    def __init__(self, outlines: Iterable[Outline]) -> None:
        self._named: dict[str, list[Helper]] = defaultdict(list)
        self._implicit: dict[tuple[str, tuple[str, ...]], list[Helper]] = defaultdict(list)  # by path and scope
        self._shared: list[Helper] = []  # set-up that also affects the tests of other files
        for outline in outlines:
            for helper in outline.helpers:
                for name in helper.names:
                    self._named[name].append(helper)
                if helper.is_implicit:
                    self._implicit[helper.source.path, helper.scope].append(helper)
                    is_shared = bool(helper.names) if helper.language == "go" else not outline.cases
                    if is_shared and not helper.scope:
                        self._shared.append(helper)

    def of(self, case: Case, names: Iterable[str] | None = None) -> list[Helper]:
        """Everything that affects the test, in a stable order. `names` stand in for those that it mentions."""
        found: dict[Helper, None] = {}
        pending = [helper for helper in self._shared if _shares_with(helper, case)]
        for depth in range(len(case.scope) + 1):
            pending.extend(self._implicit.get((case.source.path, case.scope[:depth]), ()))
        for name in sorted({case.name, *(case.mentions if names is None else names)}):
            pending.extend(self._resolve(name, case.source.path, case.scope, case))
        while pending:
            helper = pending.pop()
            if helper not in found:
                found[helper] = None
                pending.extend(self._used_by(helper, case))
        return sorted(found, key=lambda helper: (helper.source.path, helper.tokens[0].offset if helper.tokens else 0))

    def _used_by(self, helper: Helper, case: Case) -> list[Helper]:
        path = helper.source.path
        if helper.origin:
            candidates = self._named.get(helper.origin[-1], ())
            return [other for other in candidates if _is_offered(other, path, case) or _passes_on(other, helper)]
        used = list(self._implicit.get((path, helper.scope), ()))
        scope = case.scope if path == case.source.path and helper.language != "javascript" else helper.scope
        for name in helper.mentions:
            used.extend(self._resolve(name, path, max(scope, helper.scope, key=len), case))
        return used

    def _resolve(self, name: str, path: str, scope: tuple[str, ...], case: Case) -> list[Helper]:
        """What the name means in that place. Failing that, what it means in a base class or another file."""
        candidates = self._named.get(name, ())
        in_file = [helper for helper in candidates if helper.source.path == path]
        if visible := [helper for helper in in_file if helper.scope == scope[: len(helper.scope)]]:
            return visible
        if in_file and case.language in ("python", "java"):
            return in_file
        return [helper for helper in candidates if _is_offered(helper, path, case)]


def _is_offered(helper: Helper, to_path: str, case: Case) -> bool:
    if helper.source.path == to_path or helper.language != case.language or helper.origin:
        return False
    if helper.language == "go":
        in_same_package = posixpath.dirname(helper.source.path) == posixpath.dirname(to_path)
        return in_same_package or not helper.source.path.endswith("_test.go")
    return not helper.scope or helper.language in ("python", "java")


def _passes_on(helper: Helper, to_import: Helper) -> bool:
    """Whether the import comes from the helper's file, which may itself have imported the name."""
    is_same_file = helper.source.path == to_import.source.path
    return not is_same_file and module_name(helper.source.path) in to_import.origin[-2:-1]


def _shares_with(helper: Helper, case: Case) -> bool:
    folder, file = posixpath.split(helper.source.path)
    if helper.language != case.language:
        return False
    if helper.language == "go":
        return folder == posixpath.dirname(case.source.path)
    if file in ("conftest.py", "__init__.py"):
        return not folder or case.source.path.startswith(f"{folder}/")
    return helper.language == "javascript" and bool(_LOADED_FIRST.search(helper.source.path))
