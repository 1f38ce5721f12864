"""Stretto's own verdict on a commit: its checks, and the same checks with the base's tests put back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from stretto.checks.command import CheckPolicy, CheckResult
from stretto.checks.guard import Guard, Touched
from stretto.checks.judgement import Judgement, Measurement
from stretto.checks.junit import listed, missing
from stretto.checks.runner import CheckRunner
from stretto.checks.split_change import SplitChange
from stretto.runtime.concurrency import both
from stretto.workspace.git.repository import Blob
from stretto.workspace.processes.launcher import Launcher
from stretto.workspace.project import Project


@dataclass(frozen=True)
class Work:
    """A commit whose checks have run, beside the commit that it is compared with."""

    now: Measurement
    base: Measurement
    touched: Touched

    @property
    def commit(self) -> str:
        return self.now.commit


class Gate:
    """Runs the checks on a commit, and again with the base's tests if the work changed those."""

    def __init__(self, launcher: Launcher, project: Project, policy: CheckPolicy, reuse: bool = True) -> None:
        self.runner = CheckRunner(launcher, project, policy, reuse)
        self.worktree = self.runner.worktree
        self.repository = self.worktree.repository
        self.guard = Guard(self.repository, project.folder, policy)

    @property
    def policy(self) -> CheckPolicy:
        return self.runner.policy

    def require(self, commands: Iterable[str]) -> None:
        """Add checks. A measurement from before no longer fits."""
        self.runner.policy = replace(self.policy, commands=tuple(dict.fromkeys([*self.policy.commands, *commands])))

    def excuse(self, tests: Iterable[str]) -> None:
        """From now on, the failure of these tests does not count."""
        self.runner.policy = replace(self.policy, excused=tuple(dict.fromkeys([*self.policy.excused, *tests])))

    async def check(self, commit: str) -> Judgement:
        """Each check on its own terms, with no base to compare with."""
        now = await self.runner.measure(commit, None)
        return Judgement(commit, now.results, flaky=now.flaky)

    async def try_work(self, commit: str, base: Measurement) -> Work:
        now, touched = await both(self.runner.measure(commit, base), self.inspect(commit, base))
        return Work(replace(now, results=self._compare(now, base, touched)), base, touched)

    async def inspect(self, commit: str, base: Measurement) -> Touched:
        return await self.guard.inspect(base.commit, commit, chain(*base.tests))

    async def judge(self, work: Work) -> Judgement:
        restored = Measurement(work.commit)
        if work.now.results and work.now.passed and work.touched.needs_second_run:
            restored = await self._with_base_tests(work)
        return self.judgement_of(work, restored)

    def judgement_of(self, work: Work, restored: Measurement) -> Judgement:
        """`restored` is what the base's tests showed."""
        touched = work.touched
        results = work.now.results
        edited = any(change.what != "added" and change.path in touched.restore for change in touched.changes)
        if not edited and restored.passed:
            results = [result.requiring_all_tests() for result in results]
        flaky = list(dict.fromkeys(work.now.flaky + restored.flaky))
        return Judgement(work.commit, results, touched.changes, restored.results, flaky=flaky)

    async def measure_with(self, work: Work, files: Mapping[str, Blob | None]) -> Measurement:
        """The checks on the work, with these files as they were at the base."""
        variant = await self.repository.amend(work.commit, files, "Restore the base's tests")
        now = await self.runner.measure(variant, work.base)
        return replace(now, results=self._compare(now, work.base, work.touched))

    async def _with_base_tests(self, work: Work) -> Measurement:
        touched = work.touched

        async def run(files: Mapping[str, Blob | None]) -> Measurement:
            now = await self.measure_with(work, files)
            # A check that selects none of the base's tests has nothing to say about them.
            idle = {result.command for result in work.base.results if result.ran == 0}
            results = [each for each in now.results if not (each.ran == 0 and each.command in idle)]
            return replace(now, results=[result.requiring_all_tests() for result in results])

        # New tests are left out, since one could patch the code under test or clash with a restored copy of itself.
        restored = await run(touched.without_new_tests)
        if restored.passed:
            return restored
        failures = [result for result in restored.results if not result.passed]
        heard = all(each.ran is not None or each.ran_nothing for each in failures)
        if heard and not any(each.failing or each.missing for each in failures):
            # Every test of the base passed, so a check failed for want of the new ones, as with a coverage threshold.
            change = await SplitChange.read(self.repository, self.guard, touched)
            suites = change.files_defining(work.now.visible_tests())
            files = {path: blob for path, blob in touched.restore.items() if path not in suites}
            if files != touched.without_new_tests:
                return await run(files)
        elif touched.added_tests and await self.guard.awaits(work.base.commit, touched.added_tests):
            return await run(touched.restore)
        return restored

    def _compare(self, now: Measurement, base: Measurement, touched: Touched) -> list[CheckResult]:
        if not now.tests:
            return now.results

        def counts(test: str) -> bool:
            return not listed(test, self.policy.excused) and not self.guard.may_hold(test, touched.changes)

        allowed = any(change.allowed and change.what != "added" for change in touched.changes)
        compared = []
        for result, earlier, before, tests in zip(now.results, base.results, base.tests, now.tests, strict=True):
            silenced = bool(result.ran_nothing) and not (earlier.ran_nothing or earlier.ran == 0 or allowed)
            compared.append(replace(result, missing=list(filter(counts, missing(before, tests))), silenced=silenced))
        return compared
