"""Which tests a check ran, from the JUnit XML that it wrote."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from junitparser import JUnitXml, JUnitXmlError, TestCase

from stretto.toolchains import testing
from stretto.workspace.worktrees.worktree import Worktree

State = Literal["passed", "failed", "skipped", "evaded"]  # evaded: skipped, though nothing in its file says to
RAN = ("passed", "failed")
Tests = dict[str, State]

MAX_REPORT_BYTES = 256 * 2**20


def parse(documents: Iterable[bytes], unloadable: set[str] | None = None) -> Tests | None:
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
                    messages = [result.message or "" for result in case.result]
                    if unloadable is not None and messages and all(map(testing.MISSING_CODE.match, messages)):
                        unloadable.add(name)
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


def xml_files(worktree: Worktree, command: str) -> dict[Path, tuple[int, int]]:
    """Each XML file in the worktree or named by the command, with a stamp that changes when it is written."""
    paths = [worktree.cwd / word for word in re.split(r"[\s=\"']", command) if word.endswith(".xml")]
    paths += map(Path, worktree.xml_files.find(testing.NOT_SEARCHED))
    return {path: (stat.st_mtime_ns, stat.st_size) for path in paths if path.is_file() and (stat := path.stat())}


def read_report(path: Path) -> bytes | None:
    with path.open("rb") as file:
        head = file.read(4096)
        return head + file.read(MAX_REPORT_BYTES) if b"<testsuite" in head else None
