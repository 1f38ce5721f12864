"""Asking a few tests or checks about another version of the work: without its code, or with a line broken."""

from collections.abc import Collection
from dataclasses import dataclass, field

from stretto.checks.command import CheckResult
from stretto.checks.gate import Work
from stretto.checks.junit import Tests
from stretto.checks.runner import CheckRunner, with_builds
from stretto.checks.selection import Selection
from stretto.toolchains import testing
from stretto.workspace.git.repository import Blob
from stretto.workspace.worktrees.worktree import SetupFailed

# A broken line can loop for ever. So a trial gets this many times what the slowest took, and a few seconds more.
PATIENCE = 5
SPARE_SECONDS = 10


@dataclass(frozen=True)
class Trial:
    """What the witnesses said. One that is in neither set could not import or compile, or was not reached."""

    passed: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    timed_out: bool = False


class Trials:
    """Runs witnesses. A witness is a test that passes on the work, or a whole check that does, by its `label`."""

    def __init__(self, runner: CheckRunner, work: Work) -> None:
        self._runner = runner
        self._work = work
        self._whole = {self.label(index): index for index in range(len(work.now.results))}
        self._needs_builds = False
        self._slowest = 0.0

    def label(self, index: int) -> str:
        result = self._work.now.results[index]
        if not result.hidden:
            return result.command
        return f"hidden check {index - len(self._runner.policy.commands) + 1}"

    async def passing_alone(self, tests: Collection[str]) -> set[str]:
        """Those that pass on the work without the rest of the suite.

        If none does, it may be for want of what an earlier check builds. Those checks then run in every trial.
        """
        commit = self._work.commit
        passed = (await self.run(commit, tests)).passed
        if not (passed or self._needs_builds) and self.may_need_builds:
            self._needs_builds = True
            passed = (await self.run(commit, tests)).passed
        return passed

    @property
    def may_need_builds(self) -> bool:
        now = self._work.now
        reporting = {index for index, result in enumerate(now.results) if now.tests[index] and not result.hidden}
        return with_builds(reporting, now) != reporting

    async def run_with(self, path: str, mode: str, content: bytes, witnesses: Collection[str]) -> Trial:
        """On the work, with one file replaced."""
        repository = self._runner.worktree.repository
        blob = Blob(mode, (await repository.write(content)).id)
        return await self.run(await repository.amend(self._work.commit, {path: blob}, "Break the work"), witnesses)

    async def run(self, commit: str, witnesses: Collection[str]) -> Trial:
        clock = self._runner.run.clock
        began = clock.elapsed
        try:
            async with clock.timeout(PATIENCE * (self._slowest or self._work.now.seconds) + SPARE_SECONDS):
                tests = await self._run_tests(commit, {name for name in witnesses if name not in self._whole})
                checks = await self._run_checks(
                    commit, {self._whole[name] for name in witnesses if name in self._whole}
                )
        except TimeoutError:
            return Trial(timed_out=True)
        except SetupFailed:
            return Trial()
        trial = Trial(tests.passed | checks.passed, tests.failed | checks.failed)
        if commit != self._work.commit and (trial.passed or trial.failed):  # so it had to be built, and was
            self._slowest = max(self._slowest, clock.elapsed - began)
        return trial

    async def _run_tests(self, commit: str, names: set[str]) -> Trial:
        now = self._work.now
        checks = {
            index
            for index, tests in enumerate(now.tests)
            if tests and not now.results[index].hidden and not names.isdisjoint(tests)
        }
        if not checks:
            return Trial()
        selection = Selection(tuple(sorted(names)))
        runs = await self._runner.run_some(
            commit, with_builds(checks, now) if self._needs_builds else checks, selection
        )
        passed: set[str] = set()
        failed: set[str] = set()
        for result, tests in runs.values():
            passed |= {name for name, state in tests.items() if state == "passed"}
            failed |= really_failed(result, tests)
        return Trial(passed & names - failed, failed & names)

    async def _run_checks(self, commit: str, checks: set[int]) -> Trial:
        trial = Trial()
        if checks:
            runs = await self._runner.run_some(commit, with_builds(checks, self._work.now))
            for index in checks:
                result, tests = runs[index]
                if result.passed:
                    trial.passed.add(self.label(index))
                elif is_real_failure(result, tests):
                    trial.failed.add(self.label(index))
        return trial


def really_failed(result: CheckResult, tests: Tests) -> set[str]:
    """The tests that failed for another reason than that they could not import or compile."""
    return {name for name, state in tests.items() if state == "failed"} - set(result.unloadable)


def is_real_failure(result: CheckResult, tests: Tests) -> bool:
    """The same, for a whole check that did not pass."""
    if "failed" in tests.values():
        return bool(really_failed(result, tests))
    return not testing.cannot_load(result.output)
