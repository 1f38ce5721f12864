"""Which tests a check ran, from what a runner that writes no report prints."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from stretto.checks.reports import MAX_REPORT_BYTES, State, Tests
from stretto.toolchains.testing import PRINTED_RESULTS

_CUT = re.compile(r"(?<!\|)\|(?!\|)(?!&?\s*(tee|cat)\b)")
_MAX_LINE = 2000


def may_drop_lines(command: str) -> bool:
    """Whether it pipes its output through a filter."""
    return bool(_CUT.search(command))


def printed(command: str, log: Path, folder: Path) -> Tests | None:
    if may_drop_lines(command):
        return None
    with log.open(errors="replace", encoding="utf-8") as file:
        lines = iter(partial(file.readline, _MAX_LINE), "")
        tests: Tests = {}
        for name, state in _results(lines):
            name = name.removeprefix(f"{folder}/")
            if tests.get(name) != "failed" and not (name in tests and state == "skipped"):
                tests[name] = state
    return tests or None


def _results(lines: Iterable[str]) -> Iterator[tuple[str, State]]:
    """Each pattern counts only once the line that it is listed under has been seen. An empty one always has."""
    waiting = {re.compile(opening): re.compile(result) for opening, result in PRINTED_RESULTS.items()}
    seen: list[re.Pattern[str]] = []
    size = 0
    for line in lines:
        if (size := size + len(line)) > MAX_REPORT_BYTES:
            return
        seen += [waiting.pop(opening) for opening in list(waiting) if opening.match(line)]
        if match := next(filter(None, (result.match(line) for result in seen)), None):
            yield match["name"], "skipped" if match["skipped"] else "failed" if match["failed"] else "passed"
