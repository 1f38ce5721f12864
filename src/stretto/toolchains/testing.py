"""What the toolchains together say about test files and about what test runners report."""

import posixpath
import re
from pathlib import Path

from stretto.toolchains.hooks import Hooks, Launch
from stretto.toolchains.runner_parts import Restore
from stretto.toolchains.subjects import Ran
from stretto.toolchains.table import TOOLCHAINS

CODE_SUFFIXES = tuple(suffix for toolchain in TOOLCHAINS for suffix in toolchain.code_suffixes)
TEST_FILES = tuple(pattern for toolchain in TOOLCHAINS for pattern in toolchain.test_files.split())
RUNNER_FILES = tuple(pattern for toolchain in TOOLCHAINS for pattern in toolchain.runner_files.split())
INLINE_TESTS = tuple(suffix for toolchain in TOOLCHAINS for suffix in toolchain.inline_tests)
HANDS_OVER = {name: pattern for toolchain in TOOLCHAINS for name, pattern in toolchain.hands_over.items()}

NOT_SEARCHED = {".git", *(name for toolchain in TOOLCHAINS for name in toolchain.not_searched)}
NAMED_AFTER_FILES = tuple(suffix for toolchain in TOOLCHAINS for suffix in toolchain.named_after_files)
BUILD_FAILED = "[build failed]"  # the last part of the name that stands for tests that did not compile
DOCTEST = " (doctest)"
LOAD_FAILURE = re.compile(
    "|".join([r"::\[\w+ failed\]$", *(f"(?:{toolchain.load_failure})$" for toolchain in TOOLCHAINS)])
)
BUILD_FAILURES = tuple(toolchain.build_failure for toolchain in TOOLCHAINS)
PRINTED_DOCTESTS = tuple(toolchain.printed_doctest for toolchain in TOOLCHAINS)
MISSING_CODE = re.compile("|".join(toolchain.missing_code for toolchain in TOOLCHAINS), re.MULTILINE)
WRONG_VALUE = re.compile("|".join(toolchain.wrong_value for toolchain in TOOLCHAINS), re.MULTILINE)
CUT_SHORT = re.compile("|".join(toolchain.cut_short for toolchain in TOOLCHAINS), re.MULTILINE)
NOISE = re.compile("(?m)" + "|".join(f"^(?:{toolchain.noise})$\n?" for toolchain in TOOLCHAINS))
PRINTED_RESULTS = {opening: each for toolchain in TOOLCHAINS for opening, each in toolchain.printed_results.items()}


def restorer(path: str) -> Restore | None:
    name = posixpath.basename(path)
    return next(filter(None, (toolchain.restorer(name) for toolchain in TOOLCHAINS)), None)


def defined_names(path: str, text: str) -> set[str]:
    """For a file with one of the suffixes in `INLINE_TESTS`."""
    return next(toolchain for toolchain in TOOLCHAINS if path.endswith(toolchain.inline_tests)).defined_names(text)


def hooks(launch: Launch) -> Hooks:
    together = Hooks()
    for toolchain in TOOLCHAINS:
        together |= toolchain.hooks(launch)
    return together


def selects_through(command: str, reports: list[Path]) -> bool:
    return any(toolchain.selects_through(command, report) for toolchain in TOOLCHAINS for report in reports)


def other_names(test: str) -> list[str]:
    return [name for toolchain in TOOLCHAINS for name in toolchain.other_names(test)]


def test_name(group: str, name: str, file: str) -> str:
    for toolchain in TOOLCHAINS:
        if known := toolchain.test_name(group, name, file):
            return known
    return f"{group}::{name}" if group else name


def test_file(test: str) -> str | None:
    return next(filter(None, (toolchain.test_file(test) for toolchain in TOOLCHAINS)), None)


def evaded(folder: Path, test: str) -> bool:
    return any(toolchain.evaded(folder, test) for toolchain in TOOLCHAINS)


def cannot_start(command: str, output: str) -> re.Match[str] | None:
    return next(filter(None, (toolchain.cannot_start(command, output) for toolchain in TOOLCHAINS)), None)


def cannot_load(output: str) -> bool:
    """Whether a command failed only because something cannot be imported or compiled, or does not exist."""
    return bool(MISSING_CODE.search(output)) and not WRONG_VALUE.search(output)


def ran_tests(ran: Ran) -> bool:
    return any(toolchain.ran_tests(ran) for toolchain in TOOLCHAINS)


def ran_nothing(ran: Ran) -> str | None:
    """Why, if a runner says so. A lint or a build says nothing of the kind."""
    return next(filter(None, (toolchain.ran_nothing(ran) for toolchain in TOOLCHAINS)), None)
