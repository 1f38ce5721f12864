"""How the hooks in Python's test runners learn what is selected, and tell Stretto what ran."""

from __future__ import annotations

import json
import os
from contextlib import suppress

IN_TESTS = "STRETTO_IN_TESTS"  # set while tests run, so that a runner which they start is left alone
RESULTS = os.environ.get("STRETTO_RESULTS", "")
SELECTION = os.environ.get("STRETTO_SELECTION", "")


def is_outermost() -> bool:
    return IN_TESTS not in os.environ and "PYTEST_CURRENT_TEST" not in os.environ


def send(**event: str) -> None:
    with suppress(OSError), open(RESULTS, "wb", buffering=0) as pipe:
        pipe.write(json.dumps(event).encode() + b"\n")


def read_selection() -> dict[str, list[str]] | None:
    """The names of `tests` and the absolute paths of `files`. None if everything is to run."""
    if not SELECTION:
        return None
    with open(SELECTION, encoding="utf-8") as file:
        selection: dict[str, list[str]] = json.load(file)
    return selection
