"""How check results appear in the journal and the run object."""

from collections.abc import Sequence

from stretto.checks.command import CheckResult
from stretto.checks.gate import Judgement
from stretto.checks.verdict import Verdict
from stretto.core.events import Json
from stretto.core.facts import CheckFact, Facts
from stretto.core.text import listing, one_line

MAX_NAMES = 200


def line(result: CheckResult) -> str:
    if result.hidden:  # agents can be shown the journal, so the details are in the run object alone
        if result.ran_nothing:
            return "a hidden check ran nothing"
        return f"a hidden check {'passed' if result.passed else 'failed'}"
    return f"`{one_line(result.command, 80)}`: {result.summary}"


def lines(results: list[CheckResult], limit: int = 200) -> str:
    return "; ".join(one_line(line(result), limit) for result in results)


def verdict_line(judgement: Judgement) -> str:
    if judgement.weakened:
        files = listing([str(change) for change in judgement.suspects])
        return f"The checks pass only with changed tests: {files}. With the originals, {lines(judgement.failures)}"
    if not judgement.passed:
        return f"Checks failed. {lines(judgement.failures)}"
    if judgement.idle:
        return f"Nothing is verified. {lines(judgement.idle, 300)}"
    also = ", also with the base's own tests" if judgement.restored else ""
    return f"Checks passed{also}. {lines(judgement.results)}" if judgement.results else "There are no checks to run."


def facts(judgement: Judgement) -> Facts:
    return {
        "commit": judgement.commit,
        "verified": judgement.verified,
        "checks": [_fact(result, False) for result in judgement.results]
        + [_fact(result, True) for result in judgement.restored],
    }


def traced(judgement: Judgement, criteria: Sequence[str], verdicts: dict[str, Verdict], passed: bool) -> list[Json]:
    """Each criterion, whether it is met, and who says so on what ground. None for one that was not judged."""
    of_checks = [
        {
            "criterion": "A hidden check passes" if result.hidden else f"`{result.command}` passes",
            "met": None if result.passed and result.ran_nothing else result.passed and not judgement.weakened,
            "evidence": [{"by": "Stretto", "text": result.summary, "commit": judgement.commit, "log": result.log}],
        }
        for result in judgement.results
    ]
    return of_checks + [
        {
            "criterion": criterion,
            "met": passed or None,
            "evidence": [
                {"by": judge, "text": verdict.evidence.get(number, "It passed the work, and cited nothing for this.")}
                for judge, verdict in verdicts.items()
                if number in verdict.evidence or verdict.word == "pass"
            ],
        }
        for number, criterion in enumerate(criteria, 1)
    ]


def _fact(result: CheckResult, restored: bool) -> CheckFact:
    return {
        "command": result.command,
        "hidden": result.hidden,
        "with_base_tests": restored,
        "passed": result.passed,
        "summary": result.summary,
        "exit_code": result.code,
        "failing": result.failing[:MAX_NAMES],
        "not_run": result.missing[:MAX_NAMES],
        "ran_nothing": result.ran_nothing,
        "log": result.log,
    }
