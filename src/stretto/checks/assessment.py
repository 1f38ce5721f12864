"""All that Stretto finds out about a commit by itself, before any reviewer is asked."""

from dataclasses import replace

from stretto.checks.changed_tests import ChangedTests
from stretto.checks.gate import Gate, Work
from stretto.checks.guard import TestChange
from stretto.checks.judgement import Judgement, Measurement, Proof
from stretto.checks.proof import Prover
from stretto.checks.selection import Selection
from stretto.checks.special_casing import find_special_cases, unsearched_notes
from stretto.checks.split_change import SplitChange
from stretto.runtime.concurrency import both
from stretto.workspace.worktrees.worktree import SetupFailed

SLOW_SECONDS = 10  # a suite that takes this long is worth running beside the review


async def assess(
    gate: Gate, commit: str, base: Measurement, held_to: Measurement, goal: str, *, review_follows: bool
) -> Judgement:
    """`held_to` is the commit whose tests the work must pass: the base, or one whose changed tests were accepted.

    If a `review_follows`, the judgement may be provisional, and is then to be completed by `confirm` meanwhile.
    """
    work = await gate.try_work(commit, held_to)
    if not work.now.passed:
        return replace(await gate.judge(work), proof=Proof(notes=["The checks do not pass."]))
    change, special_cases = await both(
        SplitChange.read(gate.repository, gate.guard, work.touched),
        find_special_cases(gate.repository, base.commit, commit, goal, gate.guard.is_test),
    )
    prover = Prover(gate.runner, work, change)

    async def examined(judgement: Judgement) -> Judgement:
        if not judgement.weakened:
            return judgement
        return replace(judgement, changed_tests=await ChangedTests(gate, work, change, prover, judgement).examine())

    judgement = None
    if review_follows and (provisional := await _judge_provisionally(gate, work, change)):
        judgement = await examined(provisional)
    if not (judgement and judgement.may_be_accepted):
        judgement = await examined(await gate.judge(work))
    judgement = replace(judgement, special_cases=special_cases, changes=_labelled(judgement, change))

    if not judgement.may_be_accepted:
        return replace(judgement, proof=Proof(notes=["The checks do not pass with the base's tests."]))
    since_base = work
    if held_to.commit != base.commit:
        since_base = Work(work.now, base, await gate.inspect(commit, base))
        whole_change = await SplitChange.read(gate.repository, gate.guard, since_base.touched)
        prover = Prover(gate.runner, since_base, whole_change)
    noting = unsearched_notes(gate.repository, since_base.touched.files, gate.guard.is_test)
    proof, unsearched = await both(prover.prove(), noting)
    return replace(judgement, proof=replace(proof, notes=proof.notes + unsearched))


async def confirm(gate: Gate, provisional: Judgement, held_to: Measurement) -> Judgement | None:
    """Run all of the base's tests. None if they show more than the few that the judgement rests on."""
    work = await gate.try_work(provisional.commit, held_to)
    whole = await gate.judge(work)
    failing_checks = [[result.command for result in each.failures] for each in (whole, provisional)]
    if whole.broken_tests != provisional.broken_tests or failing_checks[0] != failing_checks[1]:
        return None
    return replace(provisional, restored=whole.restored, flaky=whole.flaky, provisional=False)


async def _judge_provisionally(gate: Gate, work: Work, change: SplitChange) -> Judgement | None:
    """By the base's tests that were changed or were red. None where only all of them can tell."""
    touched = work.touched
    reporting = {index for index, tests in enumerate(work.now.tests) if tests}
    selects = all(work.now.results[index].selects for index in reporting)
    if not (touched.needs_second_run and reporting and selects) or work.now.seconds < SLOW_SECONDS:
        return None
    if not change.files_defining(work.now.visible_tests()).issuperset(touched.restore):
        return None  # a helper, a snapshot or a setting can bear on any test

    def may_fail(test: str, state: str) -> bool:
        edit = change.edit_of_old(test)
        return state == "failed" or (edit is not None and edit.how not in ("same", "extended"))

    tests = tuple(test for test, state in work.base.visible_tests().items() if may_fail(test, state))
    restored = Measurement(work.commit)
    if tests:
        variant = await gate.repository.amend(work.commit, touched.without_new_tests, "Restore the base's tests")
        try:
            runs = await gate.runner.run_some(variant, reporting, Selection(tests))
        except SetupFailed:
            return None
        reported = {test for _, each in runs.values() for test in each}
        if not reported.issuperset(tests) or any(result.unloadable for result, _ in runs.values()):
            return None
        restored = Measurement(variant, [result for result, _ in runs.values() if result.failing])
    return replace(gate.judgement_of(work, restored), provisional=True)


def _labelled(judgement: Judgement, change: SplitChange) -> list[TestChange]:
    """A file that only gained tests is told apart, unless one of its tests has stopped running."""
    stopped = filter(None, (change.edit_of_old(test) for result in judgement.results for test in result.missing))
    faulted = {test.path for test in judgement.changed_tests} | {edit.before.path for edit in stopped if edit.before}
    extended = change.only_extended() - faulted
    return [
        replace(each, what="extended") if each.what == "edited" and each.path in extended else each
        for each in judgement.changes
    ]
