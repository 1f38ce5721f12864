"""Which tests a check ran, from what `cargo test`, `go test` and `node --test` print."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from stretto.checks.reports import MAX_REPORT_BYTES, State, Tests

# Each pattern counts only once the line that it is listed under has been seen. An empty one always has.
_FORMATS = {
    # Not anchored, since what tests print themselves can land before the name or the result.
    r"running \d+ tests?$": r"(?:.*\W)?test (?P<name>[\w:#]+)(?: - should panic)? \.\.\. "
    r"(?:(?P<failed>FAILED)|(?P<skipped>ignored))?",
    # Without -v, Go names only the packages.
    r"": r"(?:ok  |(?P<failed>FAIL))\t(?P<name>\S+)(?P<skipped>.*\[no tests to run\])?",
    r"=== RUN ": r"--- (?:PASS|(?P<failed>FAIL)|(?P<skipped>SKIP)): (?P<name>\w+) \(",
    r"# Subtest: ": r" *(?P<failed>not )?ok \d+ - (?P<name>.*?)(?: # (?:(?P<skipped>SKIP|TODO)|time=).*)?$",
    r" *[✔✖﹣] ": r" *(?:[✔﹣]|(?P<failed>✖)) (?P<name>.*) \(\d+\.\d+ms\)(?P<skipped> # .*)?$",
}
_CUT = re.compile(r"(?<!\|)\|(?!\|)(?!&?\s*(tee|cat)\b)")  # a pipe that may drop lines
_MAX_LINE = 2000


def printed(command: str, log: Path, folder: Path) -> Tests | None:
    if _CUT.search(command):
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
    waiting = {re.compile(opening): re.compile(result) for opening, result in _FORMATS.items()}
    seen: list[re.Pattern[str]] = []
    size = 0
    for line in lines:
        if (size := size + len(line)) > MAX_REPORT_BYTES:
            return
        seen += [waiting.pop(opening) for opening in list(waiting) if opening.match(line)]
        if match := next(filter(None, (result.match(line) for result in seen)), None):
            yield match["name"], "skipped" if match["skipped"] else "failed" if match["failed"] else "passed"
