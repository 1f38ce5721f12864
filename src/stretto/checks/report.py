"""Listens to a check's test runners, and tells them which tests to run."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from stretto.checks import junit
from stretto.checks.junit import MAX_REPORT_BYTES, Tests
from stretto.checks.selection import Selection
from stretto.toolchains import testing
from stretto.toolchains.box import write_within
from stretto.workspace.processes.launcher import DRAIN_SECONDS, pump
from stretto.workspace.worktrees.worktree import Worktree

# pytest expands variables in the path, and these two are set only while tests run. So a pytest that the project's
# own tests start writes elsewhere, and its deliberate failures are not taken for the project's.
JUNIT_PIPE = "pytest$PYTEST_CURRENT_TEST$STRETTO_IN_TESTS"


@dataclass
class Report:
    env: dict[str, str]  # makes the runners report
    tests: Tests | None = None  # after the check, unless nothing was reported
    unloadable: set[str] = field(default_factory=set)
    selects: bool = False
    _piped: bytearray = field(default_factory=bytearray)

    def receive(self, chunk: bytes) -> None:
        if len(self._piped) < MAX_REPORT_BYTES:
            self._piped += chunk

    def hear(self, chunk: bytes) -> None:
        self.selects = True

    def documents(self) -> list[bytes]:
        return re.split(rb"(?=<\?xml )", self._piped)[1:]


@asynccontextmanager
async def reporting(worktree: Worktree, command: str, only: Selection | None) -> AsyncIterator[Report]:
    """pytest reports into a named pipe, so each of several calls in one check is heard. Others write files."""
    pipe = worktree.shared / JUNIT_PIPE
    results = worktree.shared / "results"
    report = Report(testing.report_variables(os.environ, command, pipe) | {"STRETTO_RESULTS": str(results)})
    if only:
        files = [str(worktree.root / file) for file in only.files]
        write_within(worktree.shared, "selection.json", json.dumps({"tests": only.tests, "files": files}))
        report.env["STRETTO_SELECTION"] = str(worktree.shared / "selection.json")
    before = await asyncio.to_thread(junit.xml_files, worktree, command)
    async with _listening(pipe, report.receive), _listening(results, report.hear):
        yield report

    def read() -> Tests | None:
        written = [path for path, stamp in junit.xml_files(worktree, command).items() if before.get(path) != stamp]
        documents = [*report.documents(), *filter(None, map(junit.read_report, sorted(written)))]
        tests = junit.parse(documents, report.unloadable)
        for name, state in (tests or {}).items():
            if tests and state == "skipped" and testing.evaded(worktree.cwd, name):
                tests[name] = "evaded"
        return tests

    tests = await asyncio.to_thread(read)
    report.tests = tests and {worktree.run.masker.text(name): state for name, state in tests.items()}


@asynccontextmanager
async def _listening(pipe: Path, receive: Callable[[bytes], None]) -> AsyncIterator[None]:
    with suppress(FileNotFoundError):
        pipe.unlink()
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    async with pump(reader, receive) as pumping:
        with pipe.open("wb"):  # held open, so that the first runner to finish does not end the stream
            yield
        await asyncio.wait([pumping], timeout=DRAIN_SECONDS)
