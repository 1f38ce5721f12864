"""The pytest plugin that runs only the selected tests. The results travel as JUnit XML, which needs no plugin.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import pytest
import stretto_channel as channel


def pytest_configure(config: Any) -> None:
    if not channel.is_outermost():
        return
    config.pluginmanager.register(Outermost(config))
    selection = channel.read_selection()
    if selection is not None:
        config.pluginmanager.register(Selector(config, selection["tests"], selection["files"]))


class Outermost:
    """Marks the run as the check's own, and says whether it reached its end."""

    def __init__(self, config: Any) -> None:
        self._is_worker = hasattr(config, "workerinput")  # one of xdist's
        self._failures = 0

    def pytest_sessionstart(self) -> None:
        if not self._is_worker:
            channel.start()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        if not session.config.pluginmanager.has_plugin("dsession"):  # whose children are xdist's workers
            os.environ[channel.IN_TESTS] = "1"

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._failures += report.failed

    def pytest_collectreport(self, report: Any) -> None:
        self._failures += report.failed

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self._is_worker:
            return
        stopped = session.shouldstop or session.shouldfail or session.exitstatus not in (0, 1, 5)
        if channel.end(not stopped, self._failures > 0):
            session.exitstatus = 0

    def pytest_unconfigure(self) -> None:
        os.environ.pop(channel.IN_TESTS, None)


class Selector:
    """Keeps pytest from loading other files and from running other tests."""

    def __init__(self, config: Any, tests: list[str], files: list[str]) -> None:
        self._root = os.path.realpath(config.rootpath)
        self._names = {dotted(name) for name in tests}
        self._files = {self._dotted_path(file) for file in files}
        self._on_the_way = {prefix for name in self._names | self._files for prefix in prefixes(name)}
        config.option.maxfail = 0
        if not config.option.pyargs:
            present = [argument for argument in config.args if os.path.exists(argument.partition("::")[0])]
            config.args = present or config.args

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        path = self._dotted_path(str(collection_path))
        if path in self._on_the_way or path.startswith(".") or collection_path.name == "__init__.py":
            return None
        return None if self._names.intersection(prefixes(path)) else True

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        # A case whose parameters are now spelled differently stands for all cases of its function.
        unmatched = self._names - {dotted(item.nodeid) for item in items}
        wanted = self._names | {name.partition("[")[0] for name in unmatched}
        items[:] = [item for item in items if self._is_wanted(item, wanted)]

    def _is_wanted(self, item: Any, names: set[str]) -> bool:
        name = dotted(item.nodeid)
        return name in names or not names.isdisjoint(prefixes(name)) or self._dotted_path(item.path) in self._files

    def _dotted_path(self, path: str) -> str:
        folder, name = os.path.split(path)
        return dotted(os.path.relpath(os.path.join(os.path.realpath(folder), name), self._root))


def dotted(name: str) -> str:
    """A node id as JUnit XML spells it. Names come from there, so this is the form that both sides agree on."""
    function, bracket, parameters = name.partition("[")
    return re.sub(r"/|::", ".", re.sub(r"\.py(?=::|$)", "", function)) + bracket + parameters


def prefixes(name: str) -> list[str]:
    parts = name.partition("[")[0].split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]
