"""Which tests a check ran, from the JUnit XML that it wrote."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from junitparser import JUnitXml, JUnitXmlError, TestCase

from stretto.toolchains import testing
from stretto.workspace.processes.launcher import DRAIN_SECONDS, pump
from stretto.workspace.worktrees.worktree import Worktree

State = Literal["passed", "failed", "skipped", "evaded"]  # evaded: skipped, though nothing in its file says to
RAN = ("passed", "failed")
Tests = dict[str, State]

MAX_REPORT_BYTES = 256 * 2**20
# pytest expands variables in the path, and sets this one only within a test. So a pytest that the project's own
# tests start writes elsewhere, and its deliberate failures are not taken for the project's.
PIPE_NAME = "pytest$PYTEST_CURRENT_TEST"


@dataclass
class Report:
    env: dict[str, str]  # makes pytest report
    tests: Tests | None = None  # after the check, unless nothing was reported
    _piped: bytearray = field(default_factory=bytearray)

    def receive(self, chunk: bytes) -> None:
        if len(self._piped) < MAX_REPORT_BYTES:
            self._piped += chunk

    def documents(self) -> list[bytes]:
        return re.split(rb"(?=<\?xml )", self._piped)[1:]


@asynccontextmanager
async def reporting(worktree: Worktree, command: str) -> AsyncIterator[Report]:
    """pytest reports into a named pipe, so each of several calls in one check is heard. Others write files."""
    pipe = worktree.shared / PIPE_NAME
    pipe.unlink(missing_ok=True)
    os.mkfifo(pipe)
    report = Report(testing.report_variables(os.environ, command, pipe))
    before = await asyncio.to_thread(_xml_files, worktree, command)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    async with pump(reader, report.receive) as pumping:
        with pipe.open("wb"):  # held open, so that the first pytest to finish does not end the stream
            yield report
        await asyncio.wait([pumping], timeout=DRAIN_SECONDS)

    def read() -> Tests | None:
        written = [path for path, stamp in _xml_files(worktree, command).items() if before.get(path) != stamp]
        tests = parse([*report.documents(), *filter(None, map(_read_report, sorted(written)))])
        for name, state in (tests or {}).items():
            if tests and state == "skipped" and testing.evaded(worktree.cwd, name):
                tests[name] = "evaded"
        return tests

    tests = await asyncio.to_thread(read)
    report.tests = tests and {worktree.run.masker.text(name): state for name, state in tests.items()}


def parse(documents: Iterable[bytes]) -> Tests | None:
    """A later document overrides an earlier one, as when failed tests are run again."""
    tests: Tests | None = None
    for document in documents:
        with suppress(SyntaxError, JUnitXmlError, ValueError, RecursionError):
            found: Tests = {}
            for case in _cases(JUnitXml.fromstring(bytes(document))):
                name = testing.test_name(case.classname or "", case.name or "", str(case._elem.get("file", "")))
                if name and found.get(name) != "failed":  # one name twice: a failure is never hidden
                    if case.is_skipped:
                        found[name] = "skipped"
                    else:
                        found[name] = "passed" if case.is_passed else "failed"
            tests = (tests or {}) | found
    return tests


def missing(base: Tests, now: Tests) -> list[str]:
    """The tests that ran at the base and did not now. Parameters and modules may be renamed, so cases are counted."""
    ran = {name for name, state in now.items() if state in RAN}
    new = ran - base.keys()
    spare = Counter(_lasting(name) for name in new)
    gone = []
    for name, state in base.items():
        if state not in RAN or name in ran:
            continue
        if state == "failed" and testing.LOAD_FAILURE.search(name):
            if not any(test.startswith(f"{name}::") or not name.endswith(testing.NAMED_AFTER_FILES) for test in new):
                gone.append(name)
            gone += [test for test in now if now[test] == "evaded" and test.startswith(f"{name}::")]
        elif name not in now and spare[_lasting(name)] > 0:
            spare[_lasting(name)] -= 1
        else:
            gone.append(name)
    return gone


def listed(test: str, patterns: Iterable[str]) -> bool:
    """A pattern is a test's full name, its last part, its file or class, or a glob."""
    path = f"::{_function(test)}::"
    return any(
        pattern == test or f"::{pattern.removeprefix('./')}::" in path or fnmatchcase(test, pattern)
        or test.endswith(f"::{pattern}")
        for pattern in patterns
    )  # fmt: skip


def _function(test: str) -> str:
    return test.partition("[")[0] if test.endswith("]") else test


def _lasting(test: str) -> str:
    """The part of a name that stays when the code is moved. Some runners name tests after their own files."""
    if any(f"{suffix}::" in test for suffix in testing.NAMED_AFTER_FILES):
        return _function(test)
    return _function(test).rpartition("::")[2]


def _cases(report: JUnitXml) -> Iterator[TestCase]:
    # Node's runner puts top-level tests in no suite.
    yield from report.iterchildren(TestCase)  # type: ignore[no-untyped-call]
    for suite in report:
        yield from suite


def _xml_files(worktree: Worktree, command: str) -> dict[Path, tuple[int, int]]:
    """Each XML file in the worktree or named by the command, with a stamp that changes when it is written."""
    paths = [worktree.cwd / word for word in re.split(r"[\s=\"']", command) if word.endswith(".xml")]
    paths += map(Path, worktree.xml_files.find(testing.NOT_SEARCHED))
    return {path: (stat.st_mtime_ns, stat.st_size) for path in paths if path.is_file() and (stat := path.stat())}


def _read_report(path: Path) -> bytes | None:
    with path.open("rb") as file:
        head = file.read(4096)
        return head + file.read(MAX_REPORT_BYTES) if b"<testsuite" in head else None
