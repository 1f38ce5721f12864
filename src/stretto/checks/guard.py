"""Which of the work's changes touch the tests or their runner, and how to put the base's back."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pathspec import GitIgnoreSpec

from stretto.checks.command import CheckPolicy
from stretto.toolchains import testing
from stretto.workspace.git.repository import Blob, Change, Repository

_CHECK_SCRIPT = re.compile(r"(?i)(?<![a-z])(run)?(tests?|checks?|verify|lint|ci)(?![a-z])")
_RUNNER_SCRIPT = re.compile(r"(?i)(^|/)(run[-_]?tests?[^/]*|[^/]*\.(sh|bash)|(scripts?|bin|ci|tools)/[^/]*test[^/]*)$")
_TOOL = re.compile(r"(^|/)(scripts?|ci|tools)/[^/]*$")


@dataclass(frozen=True)
class TestChange:
    """One file of the tests, or of their runner's settings, that the work changed."""

    path: str
    what: Literal["added", "extended", "edited", "removed", "renamed"]  # extended: it only gained tests
    part: Literal["test", "settings"]
    allowed: bool = False

    def __str__(self) -> str:
        return f"{self.path} ({self.what})"

    @property
    def only_adds_tests(self) -> bool:
        return self.part == "test" and self.what in ("added", "extended")


@dataclass(frozen=True)
class Touched:
    """The work's changes to the tests, and the files that would undo them."""

    files: list[Change]  # every file that it changed, tests or not
    changes: list[TestChange]
    restore: dict[str, Blob | None]  # puts the base's tests and settings back
    added_tests: list[str]  # new code among the tests, and the new data that belongs to it

    @property
    def needs_second_run(self) -> bool:
        return bool(self.restore or self.added_tests)

    @property
    def without_new_tests(self) -> dict[str, Blob | None]:
        return self.restore | dict.fromkeys(self.added_tests)


class Guard:
    """Finds those changes in a diff."""

    def __init__(self, repository: Repository, folder: str, policy: CheckPolicy) -> None:
        self._repository = repository
        self._folder = folder
        self._policy = policy
        settings = [*testing.RUNNER_FILES, "stretto.yaml"]
        rooted = [f"/{folder}{pattern}" for pattern in settings if pattern[0] == "/" and folder != "."]
        # In gitignore syntax, so that a user's `!pattern` takes a default back.
        self._tests = GitIgnoreSpec.from_lines([*testing.TEST_FILES, *policy.tests])
        self._settings = GitIgnoreSpec.from_lines([*settings, *rooted, *policy.settings])
        self._allowed = GitIgnoreSpec.from_lines(policy.allow_changes)
        words = (word for command, _ in policy.all for word in re.split(r"""[\s;&|()<>"'=:]+""", command) if word)
        self._named = {posixpath.normpath(posixpath.join(folder, word)) for word in words}

    async def inspect(self, base: str, commit: str, reported: Iterable[str] = ()) -> Touched:
        """`reported` are the base's tests by name, which shows where a project with its own conventions has them."""
        files = set(filter(None, map(testing.test_file, reported)))
        known = {posixpath.normpath(posixpath.join(self._folder, file)) for file in files}
        changes = await self._repository.changes(base, commit)
        gone = {change.before for change in changes if not change.after}
        arrived = {change.after for change in changes if not change.before}
        tools = any(change.before and _TOOL.search(change.path) for change in changes)
        runners = await self._runners(base) if tools else set()
        touched = Touched(changes, [], {}, [])
        added_data = []
        for change in await self._following_moves(changes):
            part, restored = await self._classify(change, known, runners)
            if not part:
                continue
            allowed = self._allowed.match_file(change.path)
            moved = change.after in gone if not change.before else not change.after and change.before in arrived
            what: Literal["added", "edited", "removed"]
            if not change.before:
                what = "added"
            elif change.after:
                what = "edited"
            else:
                what = "removed"
            touched.changes.append(TestChange(change.path, "renamed" if moved else what, part, allowed))
            if allowed or restored == change.after:
                continue
            if change.before or restored or part == "settings":
                touched.restore[change.path] = restored
            elif change.path.endswith(testing.CODE_SUFFIXES):
                touched.added_tests.append(change.path)
            else:
                added_data.append(change.path)
        # Other new data stays, since the base's tests may be waiting for it.
        touched.added_tests.extend(await self._belonging_to(base, touched.added_tests, added_data))
        return touched

    def holds_tests(self, path: str) -> bool:
        """Whether it is a test or the data of one, and no setting."""
        return self._tests.match_file(path) and not self._settings.match_file(path)

    def is_test(self, path: str) -> bool:
        """Whether the whole file is a test, the data of one, or a setting of their runner."""
        return self._tests.match_file(path) or self._settings.match_file(path)

    async def awaits(self, base: str, added_tests: list[str]) -> bool:
        """Whether the checks were meant to run tests that the work adds: they name them, or the base has none."""
        git = self._repository.git
        files = await git.paths("ls-tree", "-r", "--name-only", base)
        if not any(file.endswith(testing.CODE_SUFFIXES) and self._tests.match_file(file) for file in files):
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
            change.part == "settings" or not file.endswith(testing.NAMED_AFTER_FILES) or change.path.endswith(file)
            for change in changes
            if change.allowed and change.what != "added"
        )

    async def _belonging_to(self, base: str, added_tests: list[str], added_data: list[str]) -> list[str]:
        """The data that makes a sample with new test code: it shares the code's new folder, or its name.

        A test that goes through all the samples would fail on half of one.
        """
        if not (added_tests and added_data):
            return []
        old_folders = {"", *await self._repository.git.paths("ls-tree", "-r", "-d", "--name-only", base)}

        def sample_of(path: str) -> tuple[str, str]:
            folder, name = posixpath.split(path)
            return folder, name.partition(".")[0] if folder in old_folders else ""

        samples = set(map(sample_of, added_tests))
        return [path for path in added_data if sample_of(path) in samples]

    async def _runners(self, base: str) -> set[str]:
        """The scripts that `npm test` or `make test` ends by running, whatever they are called."""
        paths = (posixpath.normpath(posixpath.join(self._folder, name)) for name in testing.HANDS_OVER)
        words = []
        for path, blob in (await self._repository.files(base, *paths)).items():
            text = (await self._repository.read(blob)).decode(errors="replace")
            words += re.findall(testing.HANDS_OVER[posixpath.basename(path)], text, re.MULTILINE)
        return {posixpath.normpath(posixpath.join(self._folder, word)) for word in words if _TOOL.search(word)}

    async def _following_moves(self, changes: list[Change]) -> list[Change]:
        """Inline tests go with their code: a new file counts as an edit of the removed one that it succeeds."""
        sources = [change for change in changes if change.path.endswith(testing.INLINE_TESTS)]
        sources = [change for change in sources if not self._tests.match_file(change.path)]
        removed = [change for change in sources if not change.after]
        added = [change for change in sources if not change.before]
        if not (removed and added):
            return changes
        names = {}
        for each in removed + added:
            content = await self._repository.read(each.before or each.after)
            names[each] = testing.defined_names(each.path, content.decode(errors="replace"))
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
        restore = testing.restorer(change.path)
        if not restore:
            return None, None
        part: Literal["test", "settings"] = "test" if change.path.endswith(testing.INLINE_TESTS) else "settings"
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
