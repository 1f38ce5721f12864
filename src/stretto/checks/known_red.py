"""Excusing tests that were red before the work."""

from collections.abc import Collection, Iterable

from stretto.checks.command import CheckPolicy, CheckResult
from stretto.checks.judgement import Measurement
from stretto.checks.junit import listed
from stretto.core.errors import StrettoError
from stretto.core.text import did_you_mean, listing

MAX_RED = 2000  # names in the run object


def red_tests_named(entries: Iterable[str], red: Collection[str]) -> list[str]:
    """What `--known-red` stands for. An entry may name a whole file, but excuses only what was red in it."""
    patterns = [entry.strip() for entry in entries]
    return [test for test in red if listed(test, patterns)]


def require_red(entries: Iterable[str], red: list[str]) -> None:
    for entry in entries:
        if not red:
            raise StrettoError(
                f"--known-red {entry} cannot apply, because no single test was seen to fail at the base; leave it out."
            )
        if not red_tests_named([entry], red):
            advice = did_you_mean(entry, red, f"red there: {listing(red)}.")
            raise StrettoError(f"--known-red {entry} names no test that was red at the base; {advice}")


def require_applicable(policy: CheckPolicy, base: Measurement) -> None:
    """An entry that names no test would excuse nothing, without a word."""
    require_red(policy.known_red, base.red_tests())
    tests = [test for reported in base.tests for test in reported]
    for entry in policy.must_match:
        if not tests:
            raise StrettoError(
                f"`{entry}` in `checks.known_red` or `checks.flaky` cannot apply, because Stretto sees no single tests "
                "under these checks; remove it, or have the check write JUnit XML."
            )
        if not any(listed(test, [entry]) for test in tests):
            advice = did_you_mean(entry, base.visible_tests(), "correct it or remove it.")
            raise StrettoError(f"`{entry}` in `checks.known_red` or `checks.flaky` names no test; {advice}")


def red_already(failures: list[CheckResult], base: Measurement) -> list[str]:
    """The failing tests, if every one was red at the base and nothing else is wrong."""
    red = set(base.red_tests())
    if all(each.failing and red.issuperset(each.failing) and not (each.missing or each.hidden) for each in failures):
        return list(dict.fromkeys(test for each in failures for test in each.failing))
    return []
