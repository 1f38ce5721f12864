"""mypy, as the project configures it, rejects misspelt reasons, kinds of event, facts and fields of the run object."""

import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from stretto.core.journal import EventKind, JournalEvent

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src/stretto"
# Only what declares the types is read, which keeps this quick.
DECLARING = [*SOURCE.glob("core/*.py"), SOURCE / "runtime/run.py", SOURCE / "store/store.py"]
HEAD = """\
from stretto.core.journal import JournalEvent
from stretto.core.outcomes import Halt
from stretto.core.run_object import RunObject
from stretto.runtime.run import Run
from stretto.store.store import NewRun, RunRow, Store
"""
# A statement with a gap, the name that belongs there, and a misspelling of it.
CASES = [
    ('Halt("NAME", "Why.", "What next.")', "plateau", "platau"),
    ('row.facts["reason"] == "NAME"', "budget", "budgit"),
    ('row.facts.get("reason") in ("error", "NAME")', "budget", "budgit"),
    ('shown["reason"] != "NAME"', "refuted", "refused"),
    ('run.emit("NAME", text="A line.")', "note", "noet"),
    ('run.record_once("NAME", "A line.")', "checked", "chekced"),
    ('run.journal("NAME", None, {"text": "A line."})', "control", "contrl"),
    ('store.events("id", kind="NAME")', "ended", "endde"),
    ('event.kind == "NAME"', "ended", "endde"),
    ('event.kind not in ("ended", "NAME")', "claimed", "claimde"),
    ('run.emit("seat", seat="developer", NAME="digest")', "about", "abuot"),
    ('run.emit("NAME", seat="developer", about="digest")', "seat", "note"),
    ('run.journal("effect", None, {"key": "k", "NAME": "c"})', "call", "cal"),
    ('event.kind == "usage" and event.data["NAME"]', "cost_usd", "cost"),
    ('event.kind == "NAME" and event.data["cost_usd"]', "usage", "turn"),
    ('run.emit("commit", facts={"NAME": "abc"})', "commit", "comit"),
    ('run.record_once("checked", "A line.", NAME=True)', "verified", "verifed"),
    ('run.record_once("checked", "A line.", verified=NAME)', "True", '"yes"'),
    ('run.journal("note", None, {"facts": {"NAME": "none"}})', "sandbox", "sandbx"),
    ('NewRun("id", "loop", "goal", {}, {}, {"NAME": "main"})', "target", "traget"),
    ('NewRun("id", "NAME", "goal", {}, {}, {})', "loop", "lop"),
    ('row.kind == "NAME"', "swarm", "swam"),
    ('row.facts["NAME"]', "branch", "brnach"),
    ('row.facts.get("NAME")', "branch", "brnach"),
    ('"NAME" in row.facts', "branches", "brnaches"),
    ('event.data.get("facts", {}).get("NAME")', "phase", "phaze"),
    ('shown["usage"]["NAME"]', "calls", "cals"),
    ('shown.get("NAME")', "landed", "closed"),
]


@pytest.fixture(scope="module")
def rejected(tmp_path_factory):
    """The statements that mypy rejects, of all the cases in both spellings."""
    folder = tmp_path_factory.mktemp("planted")
    lines = HEAD.splitlines()
    for number, (template, *names) in enumerate(CASES):
        for spelling, name in enumerate(names):
            parameters = "run: Run, row: RunRow, store: Store, event: JournalEvent, shown: RunObject"
            lines.append(f"def case_{number}_{spelling}({parameters}) -> None:")
            lines.append(f"    {template.replace('NAME', name)}")
    planted = folder / "planted.py"
    planted.write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--follow-imports=skip", f"--cache-dir={folder}", planted, *DECLARING]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [line for line in output.splitlines() if "planted.py:" in line and ": error:" in line]
    return {lines[int(error.split(":")[1]) - 1].strip() for error in errors}


def test_mypy_rejects_each_misspelling_and_nothing_else(rejected):
    assert rejected == {template.replace("NAME", wrong) for template, _, wrong in CASES}


def test_each_kind_that_can_be_written_has_its_data_declared():
    written = [kind for literal in get_args(EventKind) for kind in get_args(literal)]
    declared = [kind for event in get_args(JournalEvent) for kind in get_args(get_args(event)[0])]
    assert sorted(written) == sorted(declared)
