"""Stretto's own verdict on a commit: the frozen checks, run in a worktree that no agent writes to."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain

from stretto.checks.command import CheckPolicy, CheckResult, run_check
from stretto.checks.guard import Guard, TestChange, Touched
from stretto.checks.junit import Tests, listed, missing
from stretto.runtime.concurrency import both
from stretto.workspace.processes.launcher import Launcher
from stretto.workspace.project import Project
from stretto.workspace.worktrees.worktree import SetupFailed, Worktree


@dataclass(frozen=True)
class Baseline:
    """The checks at the commit whose tests the work is held to: the base, or one that a person approved."""

    commit: str
    results: list[CheckResult]
    tests: list[Tests]


@dataclass(frozen=True)
class Judgement:
    """What the checks showed of one commit."""

    commit: str
    results: list[CheckResult]
    changes: list[TestChange] = field(default_factory=list)
    restored: list[CheckResult] = field(default_factory=list)  # with the base's tests and settings put back

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results + self.restored)

    @property
    def idle(self) -> list[CheckResult]:
        """The checks that ran nothing, unless another was seen to run tests. A lint does not make up for them."""
        if any(result.ran_tests for result in self.results):
            return []
        return [result for result in self.results if result.ran_nothing]

    @property
    def verified(self) -> bool:
        return self.passed and bool(self.results) and not self.idle

    @property
    def weakened(self) -> bool:
        """The work passes only with its changed tests."""
        return not self.passed and all(result.passed for result in self.results)

    @property
    def only_lost_tests(self) -> bool:
        """Nothing failed, but some of the base's tests did not run, as when a function with a doctest is renamed."""
        return not self.passed and all(each.code == 0 and not each.failing for each in self.failures)

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.results + self.restored if not result.passed]

    @property
    def suspects(self) -> list[TestChange]:
        """The changes that were undone for the second run, leaving out new tests if there is anything else."""
        changes = [change for change in self.changes if not change.allowed]
        return [change for change in changes if (change.what, change.part) != ("added", "test")] or changes


class Gate:
    """Runs the checks on a commit, and again with the base's tests if the work changed those."""

    def __init__(self, launcher: Launcher, project: Project, policy: CheckPolicy) -> None:
        self.worktree = Worktree(launcher, project, "check")
        self.guard = Guard(self.worktree.repository, project.folder, policy)
        self.policy = policy

    def require(self, commands: Iterable[str]) -> None:
        """Add checks. A baseline from before no longer fits."""
        self.policy = replace(self.policy, commands=tuple(dict.fromkeys([*self.policy.commands, *commands])))

    async def baseline(self, commit: str) -> Baseline:
        """Raises SetupFailed if the worktree cannot be made ready."""
        if not self.policy.all:
            return Baseline(commit, [], [])
        await self.worktree.show(commit)
        runs = [await run_check(self.worktree, *check, self.policy) for check in self.policy.all]
        return Baseline(commit, [result for result, _ in runs], [tests for _, tests in runs])

    async def check(self, commit: str) -> list[CheckResult]:
        """Each check on its own terms. Work that breaks the bootstrap fails them like any other."""
        return (await self._measure(commit)).results

    async def judge(self, commit: str, base: Baseline) -> Judgement:
        now, touched = await both(self._measure(commit), self.guard.inspect(base.commit, commit, chain(*base.tests)))
        results = self._compare(now, base, touched)
        restored = []
        if results and all(result.passed for result in results) and (touched.restore or touched.added_tests):
            restored = await self._with_base_tests(commit, base, touched)
        edited = any(change.what != "added" and change.path in touched.restore for change in touched.changes)
        if not edited and all(result.passed for result in restored):
            results = [result.requiring_all_tests() for result in results]
        return Judgement(commit, results, touched.changes, restored)

    async def _with_base_tests(self, commit: str, base: Baseline, touched: Touched) -> list[CheckResult]:
        async def run(removed: list[str]) -> list[CheckResult]:
            files = touched.restore | dict.fromkeys(removed)
            variant = await self.worktree.repository.amend(commit, files, "Restore the base's tests")
            now = await self._measure(variant)
            # A check that selects none of the base's tests has nothing to say about them.
            idle = {result.command for result in base.results if result.ran == 0}
            results = self._compare(now, base, touched)
            return [each.requiring_all_tests() for each in results if not (each.ran == 0 and each.command in idle)]

        # New tests are left out, since one could patch the code under test or clash with a restored copy of itself.
        results = await run(touched.added_tests)
        failures = [result for result in results if not result.passed]
        if failures and touched.added_tests:
            # They come back if it was for want of them that a check failed, as with a coverage threshold.
            heard = all(each.ran is not None or each.ran_nothing for each in failures)
            no_test_failed = heard and not any(each.failing or each.missing for each in failures)
            if no_test_failed or await self.guard.awaits(base.commit, touched.added_tests):
                return await run([])
        return results

    def _compare(self, now: Baseline, base: Baseline, touched: Touched) -> list[CheckResult]:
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

    async def _measure(self, commit: str) -> Baseline:
        try:
            return await self.baseline(commit)
        except SetupFailed as error:
            done = error.result
            result = CheckResult(error.command, False, False, "the set-up failed", done.code, done.output, done.log)
            return Baseline(commit, [result], [])
