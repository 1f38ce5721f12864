"""The time from a goal to its landing, beside a bare loop of an agent, the suite and a reviewer.

.venv/bin/python benchmarks/goal_to_landing.py [--suite SECONDS] [--agent SECONDS]

Stretto's side is `stretto run --land` with default settings, in a new repository and a new home. Both sides get the
same two scripts as agents, and a pytest suite whose time is spread evenly over its tests. Agents and tests sleep, so
all of the runs go side by side.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from figures import row

from stretto.store.home import Home

BIN = Path(sys.executable).parent
TESTS = 100
LAST_OF_THE_REST = "The rest of the suite has run."
ENV = {name: value for name, value in os.environ.items() if not name.startswith("STRETTO_")} | {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    **{f"GIT_{who}_{what}": "benchmark" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}
CONFTEST = """import time

import pytest


@pytest.fixture(autouse=True)
def slow():
    time.sleep({seconds})
"""
THE_REST = f"""import pytest


@pytest.mark.parametrize("number", range({TESTS - 1}))
def test_the_rest(number, capsys):
    if number == {TESTS - 2}:
        with capsys.disabled():
            print("{LAST_OF_THE_REST}")
"""
CODE = "def show(amount):\n    return f'${amount}'\n"
TEST = "from money import show\n\n\ndef test_show():\n    assert show(3) == '$3'\n"


@dataclass(frozen=True)
class Change:
    title: str
    goal: str
    code: str
    test: str


CHANGES = (
    Change(
        "a fix with a new test",
        "Put the minus sign before the dollar sign",
        "def show(amount):\n    sign = '-' if amount < 0 else ''\n    return f'{sign}${abs(amount)}'\n",
        f"{TEST}\n\ndef test_debt():\n    assert show(-2) == '-$2'\n",
    ),
    Change(
        "a change of behaviour with a changed test",
        "Show cents",
        "def show(amount):\n    return f'${amount:.2f}'\n",
        TEST.replace("$3", "$3.00"),
    ),
)


def shell(script, folder, env=ENV):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, input="", capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"`{script}` exited {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def make_project(folder, suite_seconds):
    files = {
        ".gitignore": "__pycache__/\n",
        "money.py": CODE,
        "tests/conftest.py": CONFTEST.format(seconds=suite_seconds / TESTS),
        "tests/test_money.py": TEST,
        "tests/test_the_rest.py": THE_REST,
    }
    project = folder / "project"
    (project / "tests").mkdir(parents=True)
    for path, text in files.items():
        (project / path).write_text(text)
    shell("git init -q -b main; git add -A; git commit -qm Base", project)
    return project


def agent_scripts(change, seconds):
    turn = f"cat > /dev/null; sleep {seconds}"
    edits = (
        f"printf %s {shlex.quote(change.code)} > money.py; printf %s {shlex.quote(change.test)} > tests/test_money.py"
    )
    return {
        "developer": f"{turn}; {edits}; echo Done.",
        "reviewer": f"{turn}; echo 'TESTS: justified'; echo 'VERDICT: pass'",
    }


def bare_loop(change, folder, options):
    project = make_project(folder, options.suite)
    scripts = agent_scripts(change, options.agent)
    began = time.perf_counter()
    for step in (scripts["developer"], "python -m pytest -q", scripts["reviewer"], "git commit -qam Work"):
        shell(step, project)
    return time.perf_counter() - began


def through_stretto(change, folder, options):
    """The time, and how often the whole suite ran."""
    project = make_project(folder, options.suite)
    agents = {
        role: {"role": role, "runtime": "custom", "binary": "sh", "cli_flags": ["-c", script]}
        for role, script in agent_scripts(change, options.agent).items()
    }
    (folder / "pipeline.yaml").write_text(json.dumps({"project_root": "project", "agents": agents}))
    command = shlex.join(["stretto", "run", change.goal, "--pipeline", "../pipeline.yaml", "--land", "--json"])
    began = time.perf_counter()
    run = json.loads(shell(command, project, ENV | {"STRETTO_HOME": str(folder / "home")}))
    seconds = time.perf_counter() - began
    assert run["proof"]["level"] == "proven", run
    assert shell("git show main:money.py", project) == change.code, run
    logs = Home(folder / "home").logs(run["id"]).parent.rglob("*-check.log")  # the landing's too
    return seconds, sum(LAST_OF_THE_REST in log.read_text() for log in logs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--suite", type=float, default=30, metavar="SECONDS", help="default: 30")
    parser.add_argument("--agent", type=float, default=60, metavar="SECONDS", help="for each turn (default: 60)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2 * len(CHANGES)) as pool:
        sides = []
        for number, change in enumerate(CHANGES):
            ours = pool.submit(through_stretto, change, Path(scratch, f"stretto-{number}"), options)
            theirs = pool.submit(bare_loop, change, Path(scratch, f"bare-{number}"), options)
            sides.append((change, ours, theirs))
        for change, ours, theirs in sides:
            seconds, whole_runs = ours.result()
            row(f"From goal to landing, for {change.title}", seconds, "s", "A bare loop", theirs.result(), ratios=[1.3])
            row("Its whole runs of the suite", whole_runs, "", at_most=3)


if __name__ == "__main__":
    main()
