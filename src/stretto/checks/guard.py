"""Which of the work's changes touch the tests or their runner, and how to put the base's back."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pathspec import GitIgnoreSpec

from stretto.checks.command import CheckPolicy
from stretto.checks.runner_parts import restorer, rust_names
from stretto.workspace.repository import Blob, Change, Repository

# In gitignore syntax, so that a user's `!pattern` takes a default back.
TESTS = """
    test/ tests/ test_*.py tests_*.py *_test.* *_tests.* tests.py
    *.test.* *.spec.* *-test.js *-test.[cm]js test-*.js test-*.[cm]js test.js test.[cm]js
    __tests__/ __mocks__/ __snapshots__/ __fixtures__/ /spec/ /e2e/ /cypress/
    testdata/ tests.rs *.golden *.snap testutil/ testutils/ test-utils/ testhelper/ testhelpers/
"""
# The third line is what Python would load before, beside or instead of the runner.
SETTINGS = """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py
    .coveragerc mypy.ini .mypy.ini ruff.toml .ruff.toml .flake8 .venv/
    sitecustomize.py usercustomize.py *.dist-info/ *.egg-info/ /pytest.py /pytest/ /_pytest/ /unittest.py /unittest/
    jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.setup.* vitest.workspace.* vite.config.* .mocharc*
    ava.config.* .taprc karma.conf.* playwright.config.* cypress.config.* .nycrc* .c8rc*
    eslint.config.* .eslintrc* .eslintignore .npmrc .yarnrc* node_modules/
    go.work .golangci.* **/.cargo/config* **/.config/nextest.toml
    Makefile makefile GNUmakefile *.mk justfile Justfile stretto.yaml
"""
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|sh|bats|rb|java|kt)$")
_CHECK_SCRIPT = re.compile(r"(?i)(?<![a-z])(run)?(tests?|checks?|verify|lint|ci)(?![a-z])")
_RUNNER_SCRIPT = re.compile(r"(?i)(^|/)(run[-_]?tests?[^/]*|[^/]*\.(sh|bash)|(scripts?|bin|ci|tools)/[^/]*test[^/]*)$")
_TOOL = re.compile(r"(^|/)(scripts?|ci|tools)/[^/]*$")
# The last word of npm's `test` script, or of the recipe for `make test` or `make check`.
_HANDS_OVER = re.compile(r'"test"\s*:\s*"(?:[^"]* )?([^" ]+)"|^(?:test|check)\s*:.*(?:\n\t.*)*\s@?(\S+)$', re.MULTILINE)
# Not doctests or linters' plugins, whose "tests" are the source files themselves.
_TEST_NAME = re.compile(r"(?i)\.py::(\w+::)*(test|it_|should_|check_|spec_)\w*(\[|$)")


@dataclass(frozen=True)
class TestChange:
    path: str
    what: Literal["added", "edited", "removed", "renamed"]
    part: Literal["test", "settings"]
    allowed: bool = False

    def __str__(self) -> str:
        return f"{self.path} ({self.what})"


@dataclass(frozen=True)
class Touched:
    changes: list[TestChange]
    restore: dict[str, Blob | None]  # puts the base's tests and settings back
    added_tests: list[str]


class Guard:
    def __init__(self, repository: Repository, folder: str, policy: CheckPolicy) -> None:
        self._repository, self._folder, self._policy = repository, folder, policy
        rooted = [f"/{folder}{pattern}" for pattern in SETTINGS.split() if pattern[0] == "/" and folder != "."]
        self._tests = GitIgnoreSpec.from_lines([*TESTS.split(), *policy.tests])
        self._settings = GitIgnoreSpec.from_lines([*SETTINGS.split(), *rooted, *policy.settings])
        self._allowed = GitIgnoreSpec.from_lines(policy.allow_changes)
        words = (word for command, _ in policy.all for word in re.split(r"""[\s;&|()<>"'=:]+""", command) if word)
        self._named = {posixpath.normpath(posixpath.join(folder, word)) for word in words}

    async def inspect(self, base: str, commit: str, reported: Iterable[str] = ()) -> Touched:
        """`reported` are the base's tests by name, which shows where a project with its own conventions has them."""
        files = {name.partition("::")[0] for name in reported if _TEST_NAME.search(name)}
        known = {posixpath.normpath(posixpath.join(self._folder, file)) for file in files}
        changes = await self._repository.changes(base, commit)
        gone = {change.before for change in changes if not change.after}
        arrived = {change.after for change in changes if not change.before}
        tools = any(change.before and _TOOL.search(change.path) for change in changes)
        runners = await self._runners(base) if tools else set()
        touched = Touched([], {}, [])
        for change in await self._following_moves(changes):
            part, restored = await self._classify(change, known, runners)
            if not part:
                continue
            allowed = self._allowed.match_file(change.path)
            moved = change.after in gone if not change.before else not change.after and change.before in arrived
            what: Literal["added", "edited", "removed"]
            what = "added" if not change.before else "edited" if change.after else "removed"
            touched.changes.append(TestChange(change.path, "renamed" if moved else what, part, allowed))
            if allowed or restored == change.after:
                continue
            if change.before or restored or part == "settings":
                touched.restore[change.path] = restored
            elif _CODE.search(change.path):  # new data stays, since the base's tests may be waiting for it
                touched.added_tests.append(change.path)
        return touched

    async def awaits(self, base: str, added_tests: list[str]) -> bool:
        """Whether the checks were meant to run tests that the work adds: they name them, or the base has none."""
        git = self._repository.git
        files = await git.paths("ls-tree", "-r", "--name-only", base)
        if not any(_CODE.search(file) and self._tests.match_file(file) for file in files):
            return True
        new = [name for name in self._named if not any(f"{file}/".startswith(f"{name}/") for file in files)]
        if any(f"{path}/".startswith(f"{name}/") for path in added_tests for name in new):
            return True
        names = [part for path in added_tests[:100] for part in ("-e", posixpath.relpath(path, self._folder))]
        return await git.maybe("grep", "--quiet", "--fixed-strings", *names, base) is not None

    def may_hold(self, test: str, changes: list[TestChange]) -> bool:
        """Whether a change that the configuration allows accounts for a test's absence."""
        file = test.partition("::")[0]
        return any(
            change.part == "settings" or not file.endswith(".py") or change.path.endswith(file)
            for change in changes
            if change.allowed and change.what != "added"
        )

    async def _runners(self, base: str) -> set[str]:
        """The scripts that `npm test` or `make test` ends by running, whatever they are called."""
        paths = (posixpath.join(self._folder, name) for name in ("package.json", "Makefile"))
        blobs = await self._repository.files(base, *map(posixpath.normpath, paths))
        texts = [(await self._repository.read(blob)).decode(errors="replace") for blob in blobs.values()]
        words = (match[1] or match[2] for text in texts for match in _HANDS_OVER.finditer(text))
        return {posixpath.normpath(posixpath.join(self._folder, word)) for word in words if _TOOL.search(word)}

    async def _following_moves(self, changes: list[Change]) -> list[Change]:
        """A Rust file's tests go with its code: a new file counts as an edit of the removed one that it succeeds."""
        rust = [change for change in changes if change.path.endswith(".rs") and not self._tests.match_file(change.path)]
        removed, added = ([each for each in rust if not getattr(each, side)] for side in ("after", "before"))
        if not (removed and added):
            return changes
        names = {
            each: rust_names((await self._repository.read(each.before or each.after)).decode(errors="replace"))
            for each in removed + added
        }
        heirs: dict[Change, Change] = {}
        for old in removed:
            shared = {new: len(names[old] & names[new]) for new in added if new not in heirs}
            if shared and 2 * shared[heir := max(shared, key=shared.__getitem__)] > len(names[old]):
                heirs[heir] = heir._replace(before=old.before)
        return [heirs.get(change, change) for change in changes]

    async def _classify(
        self, change: Change, known: set[str], runners: set[str]
    ) -> tuple[Literal["test", "settings"] | None, Blob | None]:
        """What the file is to the runner, if anything, and what it would be with the base's part restored."""
        script = (
            change.before
            and (change.path in self._named or _RUNNER_SCRIPT.search(change.path))
            and _CHECK_SCRIPT.search(posixpath.basename(change.path))
        )
        if self._settings.match_file(change.path):
            return "settings", change.before
        if self._tests.match_file(change.path):
            return "test", change.before
        if change.path in known:
            return "test", change.before
        if script or change.path in runners:
            return "settings", change.before
        restore = restorer(change.path)
        if not restore:
            return None, None
        part: Literal["test", "settings"] = "test" if change.path.endswith(".rs") else "settings"
        texts = [await self._repository.read(blob) for blob in (change.before, change.after)]
        try:
            restored = restore(*(text.decode("utf-8-sig") for text in texts))
        except (ValueError, RecursionError):
            return part, change.before
        if restored is None or (part == "test" and not change.before):
            return None, None
        if not change.after:  # tests in a deleted source file have no code left to run against
            return part, None if part == "test" else change.before
        return part, await self._repository.write(restored.encode())
