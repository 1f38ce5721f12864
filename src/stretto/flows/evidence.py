"""How check results appear in the journal and the run object."""

from stretto.checks.command import CheckResult
from stretto.checks.gate import Judgement
from stretto.core.events import Json
from stretto.core.text import listing, one_line

MAX_NAMES = 200


def line(result: CheckResult) -> str:
    if result.hidden:  # agents can be shown the journal, so the details are in the run object alone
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
    also = ", also with the base's own tests" if judgement.restored else ""
    return f"Checks passed{also}. {lines(judgement.results)}" if judgement.results else "There are no checks to run."


def facts(judgement: Judgement) -> Json:
    return {
        "commit": judgement.commit,
        "verified": judgement.passed and bool(judgement.results),
        "checks": [_fact(result, False) for result in judgement.results]
        + [_fact(result, True) for result in judgement.restored],
    }


def _fact(result: CheckResult, restored: bool) -> Json:
    return {
        "command": result.command,
        "hidden": result.hidden,
        "with_base_tests": restored,
        "passed": result.passed,
        "summary": result.summary,
        "exit_code": result.code,
        "failing": result.failing[:MAX_NAMES],
        "not_run": result.missing[:MAX_NAMES],
        "log": result.log,
    }
