"""How the hooks in test runners learn what is selected, and tell Stretto what ran."""

from __future__ import annotations

import json
import os
from contextlib import suppress

IN_TESTS = "STRETTO_IN_TESTS"  # set while tests run, so that a runner which they start is left alone
RESULTS = os.environ.get("STRETTO_RESULTS", "")
SELECTION = os.environ.get("STRETTO_SELECTION", "")
PROJECT = os.environ.get("STRETTO_PROJECT_FOLDER", "")
KEEP_GOING = "STRETTO_KEEP_GOING" in os.environ


def is_outermost() -> bool:
    return IN_TESTS not in os.environ and "PYTEST_CURRENT_TEST" not in os.environ


def read_selection() -> dict[str, list[str]] | None:
    """The names of `tests` and the absolute paths of `files`. None if everything is to run."""
    if not SELECTION:
        return None
    with open(SELECTION, encoding="utf-8") as file:
        selection: dict[str, list[str]] = json.load(file)
    return selection


def in_project(path: str) -> str:
    """A file's path as it begins the names of its tests."""
    return os.path.relpath(os.path.realpath(path), PROJECT)


def start() -> None:
    _send(event="start")


def report(name: str, state: str, error: str = "") -> None:
    _send(event="test", name=name, state=state, error=error[:300])


def end(whole: bool, failed: bool) -> bool:
    """Whether the runner is to exit 0, so that the rest of the check runs.

    `whole` says that it reached its end, and that nothing went wrong but the tests that it reported as failed.
    """
    forgiven = KEEP_GOING and whole and failed
    _send(event="end", whole=whole, forgiven=forgiven)
    return forgiven or bool(SELECTION)


def _send(**event: object) -> None:
    # Opened for reading too, which never waits for a listener.
    with suppress(OSError), open(RESULTS, "r+b", buffering=0) as pipe:
        pipe.write(json.dumps(event).encode() + b"\n")
