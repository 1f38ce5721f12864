"""Which tests a check ran, from what a runner that writes no report prints."""

import re
from pathlib import Path

from stretto.checks.junit import MAX_REPORT_BYTES, State, Tests
from stretto.toolchains.testing import PRINTED_RESULTS

_CUT = re.compile(r"(?<!\|)\|(?!\|)(?!&?\s*(tee|cat)\b)")
_MAX_LINE = 2000
# All of the patterns as one, which most lines fail at once.
_OF_INTEREST = re.compile(
    "|".join(re.sub(r"\?P<\w+>", "?:", pattern) for pair in PRINTED_RESULTS.items() for pattern in pair if pattern)
)


def may_drop_lines(command: str) -> bool:
    """Whether it pipes its output through a filter."""
    return bool(_CUT.search(command))


class PrintedTests:
    """Reads a check's output as it comes, since the log keeps only its start and end.

    Each pattern counts only once the line that it is listed under has been seen. An empty one always has.
    """

    def __init__(self, folder: Path) -> None:
        self._prefix = f"{folder}/"
        self._waiting = {re.compile(opening): re.compile(result) for opening, result in PRINTED_RESULTS.items()}
        self._seen: list[re.Pattern[str]] = []
        self._unfinished = b""
        self._size = 0
        self._tests: Tests = {}

    def feed(self, chunk: bytes) -> None:
        whole, _, unfinished = (self._unfinished + chunk).replace(b"\r", b"\n").rpartition(b"\n")
        self._unfinished = unfinished[:_MAX_LINE]
        lines = whole.decode(errors="replace").split("\n")
        wanted = {line for line in set(lines) if _OF_INTEREST.match(line, 0, _MAX_LINE)}  # a flood repeats itself
        for line in filter(wanted.__contains__, lines):
            self._read(line[:_MAX_LINE])

    def tests(self) -> Tests | None:
        """Once the output has ended."""
        self.feed(b"\n")
        return self._tests or None

    def _read(self, line: str) -> None:
        self._seen += [self._waiting.pop(opening) for opening in list(self._waiting) if opening.match(line)]
        match = next(filter(None, (result.match(line) for result in self._seen)), None)
        if not match:
            return
        name = match["name"].removeprefix(self._prefix)
        state: State = "passed"
        if match["skipped"]:
            state = "skipped"
        elif match["failed"]:
            state = "failed"
        if name not in self._tests:
            self._size += len(name)
            if self._size <= MAX_REPORT_BYTES:
                self._tests[name] = state
        elif self._tests[name] != "failed" and state != "skipped":
            self._tests[name] = state
