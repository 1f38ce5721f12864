"""Makes unittest's text runner, which Django's uses too, report each test and run only the selected ones."""

from __future__ import annotations

import os
import re
import sys
import unittest
from collections.abc import Iterator
from typing import Any

import stretto_channel as channel

# The methods of a result, and the state that each stands for. pytest too counts an expected failure as skipped.
OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def attach() -> None:
    if not channel.is_outermost():
        return
    selection = channel.read_selection()
    selected = None if selection is None else Selected(selection["tests"], selection["files"])
    runner_class: Any = unittest.TextTestRunner
    loader_class: Any = unittest.TestLoader
    run = runner_class.run
    match_path = loader_class._match_path

    def run_and_report(runner: Any, suite: Any) -> Any:
        if not channel.is_outermost():
            return run(runner, suite)
        if selected:
            selected.prune(suite)
            runner.failfast = False
        observer = Observer(runner, suite)
        channel.start()
        os.environ[channel.IN_TESTS] = "1"
        try:
            result = run(runner, suite)
        finally:
            os.environ.pop(channel.IN_TESTS, None)
        if channel.end(not result.shouldStop, observer.failed):
            result.wasSuccessful = lambda: True
            result.testsRun = result.testsRun or 1  # or unittest would exit 5
        return result

    def match_selected_path(loader: Any, name: str, path: str, pattern: str) -> bool:
        if selected and channel.is_outermost() and not selected.needs_file(path):
            return False
        return bool(match_path(loader, name, path, pattern))

    runner_class.run = run_and_report
    loader_class._match_path = match_selected_path


class Selected:
    """The tests that are to run."""

    def __init__(self, tests: list[str], files: list[str]) -> None:
        self._names = {*tests, *map(channel.in_project, files)}
        self._files = {name.partition("::")[0] for name in self._names}

    def needs_file(self, path: str) -> bool:
        """A doctest is named after its source, and any file of tests may be the one that loads it."""
        return channel.in_project(path) in self._files or any(name.endswith(" (doctest)") for name in self._names)

    def prune(self, suite: Any) -> None:
        if isinstance(suite, unittest.TestSuite):
            for test in suite:
                self.prune(test)
            kept: list[Any] = [test for test in suite if isinstance(test, unittest.TestSuite) or self._wants(test)]
            suite._tests[:] = kept

    def _wants(self, test: Any) -> bool:
        name = name_of(test)
        return name in self._names or name.partition("::")[0] in self._names or "::" not in name


class Observer:
    """Passes on what a runner's result is told."""

    def __init__(self, runner: Any, suite: Any) -> None:
        self.failed = False
        # Noted now, since a suite forgets each test as it runs it.
        self._owners = [
            (f"{type(test).__module__}.{type(test).__qualname__}", name_of(test))
            for test in cases(suite)
            if not is_marked(test)
        ]
        make_result = runner._makeResult

        def make_observed_result() -> Any:
            result = make_result()
            for method, state in OUTCOMES.items():
                self._observe(result, method, state)
            return result

        runner._makeResult = make_observed_result

    def _observe(self, result: Any, method: str, state: str) -> None:
        original = getattr(result, method, None)
        if original is None:
            return

        def observed(test: Any, *details: Any, **named: Any) -> Any:
            error = details[-1] if details else None
            if method != "addSubTest" or error is not None:
                self._report(test, state, error)
            return original(test, *details, **named)

        setattr(result, method, observed)

    def _report(self, test: Any, state: str, error: Any) -> None:
        self.failed |= state == "failed"
        message = ""
        if isinstance(error, tuple):
            try:
                message = f"{error[0].__name__}: {error[1]}"
            except Exception as unprintable:  # whatever the exception's own `__str__` raises
                message = f"{error[0].__name__}, whose text raised {type(unprintable).__name__}"
        for name in self._names(test):
            channel.report(name, state, message)

    def _names(self, test: Any) -> list[str]:
        if type(test).__name__ == "_SubTest":
            return [name_of(test.test_case)]
        if isinstance(test, unittest.TestCase):
            return [name_of(test)]
        # The set-up of a class or module, described as `setUpClass (module.Class)`, stands for all of its tests.
        scope = re.sub(r".*\((.*)\)", r"\1", test.id())
        return [name for owner, name in self._owners if scope in (owner, owner.rpartition(".")[0])] or [test.id()]


def cases(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for test in suite:
            yield from cases(test)
    elif isinstance(suite, unittest.TestCase):
        yield suite


def is_marked(test: Any) -> bool:
    """Whether it would count as skipped even if its set-up worked."""
    method = getattr(test, test._testMethodName, None)
    return any(getattr(method, mark, False) for mark in ("__unittest_skip__", "__unittest_expecting_failure__"))


def name_of(test: Any) -> str:
    """What pytest would call it."""
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # in place of a module that failed or was skipped as it loaded
        return file_of(test._testMethodName)
    if kind.__module__ == "doctest":
        doctest = test._dt_test
        return f"{channel.in_project(doctest.filename or doctest.name)}::{doctest.name} (doctest)"
    if not isinstance(test, unittest.TestCase) or isinstance(test, unittest.FunctionTestCase):
        return f"{kind.__name__}::{test.id() if hasattr(test, 'id') else ''}"
    return f"{file_of(kind.__module__)}::{kind.__name__}::{test._testMethodName}"


def file_of(module: str) -> str:
    loaded = getattr(sys.modules.get(module), "__file__", None)
    if loaded:
        return str(channel.in_project(loaded))
    stem = module.replace(".", os.sep)
    # Of a module that the command names, unittest keeps only the last part.
    named = [word.replace(".py", "").replace(".", os.sep) for word in sys.argv[1:] if not word.startswith("-")]
    for each in (*(word for word in named if word.endswith(os.sep + stem)), stem):
        for folder in sys.path:
            for path in (os.path.join(folder, f"{each}.py"), os.path.join(folder, each, "__init__.py")):
                if os.path.isfile(path):
                    return str(channel.in_project(path))
    return f"{stem}.py"
