"""A round, memory and the light commands, beside Unison, MAC and a bare Python.

    .venv/bin/python benchmarks/peers.py

It installs the peers into .tools/peers with uv, on Python 3.12. Every agent is a shell script that answers at once.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import row

TOOLS = Path(__file__).parents[1] / ".tools"
PEERS = TOOLS / "peers/bin"
STRETTO = Path(sys.executable).with_name("stretto")
FEW = 1
MANY = 41
REPEATS = 7

COUNT = 'n=$(($(cat "$COUNTER" 2>/dev/null) + 1)); echo $n > "$COUNTER"'
# Each round's finding is unlike the last, or both programs would stop early.
DEVELOPER = '[ "$1" = --version ] && exit; echo $RANDOM$RANDOM >> work.txt; eval "$FLOOD"'
REVIEWER = f"""[ "$1" = --version ] && exit; {COUNT}; mkdir -p reviews
verdict=PASS findings=' []'
if ((n < ROUNDS)); then verdict=REQUEST_CHANGES findings="\\n  - $RANDOM $RANDOM $RANDOM"; fi
printf -- "---\\nverdict: $verdict\\nsummary: Round $n\\nfindings:$findings\\n---\\n" > reviews/iter-$n.md"""
FLOOD = "yes 'The quick brown fox jumps over the lazy dog, again and again and again and again.' | head -c 200000000"


def project(folder, program, rounds, flood=""):
    """A repository with both agents, and the command and environment that run `program` in it."""
    repository = folder / "repository"
    scripts = folder / "bin"
    agents = {}
    for role, name, script in (("developer", "claude", DEVELOPER), ("reviewer", "codex", REVIEWER)):
        scripts.mkdir(exist_ok=True)
        (scripts / name).write_text(f"#!/bin/bash\n{script}\n")
        (scripts / name).chmod(0o755)
        passed = {name: f"${{{name}}}" for name in ("COUNTER", "ROUNDS", "FLOOD")}
        ours = {"runtime": "custom", "binary": name, "env": passed}
        theirs = {"runtime": name, "model": "m", "system_prompt_path": "prompts/agent.md"}
        agents[role] = {"role": role, **(theirs if program == "unison" else ours)}
    pipeline = {
        "version": "2.0",
        "project_root": ".",
        "agents": agents,
        "project": {"test_command": "true", "max_iterations": 100},
        "webui": {"auto_start": False},
        "self_heal": {"auto_fix_unison": False},
        "sandbox": {"mode": "required", "write": [str(folder)]} if program == "sandboxed" else "none",
    }
    files = dict.fromkeys(("prd/PRD.md", "prd/tech-design.md", "prompts/agent.md"), "Do the work.")
    for name, text in (files | {"pipeline.yaml": json.dumps(pipeline)}).items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    env = {"PATH": f"{scripts}:/usr/bin:/bin", "HOME": str(folder), "LANG": "C.UTF-8"}
    env |= {"COUNTER": str(folder / "counter"), "ROUNDS": str(rounds), "FLOOD": flood}
    setup = "git init -q && git add . && git -c user.name=b -c user.email=b@example.invalid commit -qm Start"
    subprocess.run(setup, shell=True, cwd=repository, env=env, check=True)
    binary = PEERS / "unison" if program == "unison" else STRETTO
    return [binary, "run", "--pipeline", "pipeline.yaml", "--json"], {"cwd": repository, "env": env}


def measure(command, **options):
    """Seconds, and the peak memory in MB of the largest process."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def loop(program, rounds, flood=""):
    with tempfile.TemporaryDirectory() as folder:
        command, options = project(Path(folder), program, rounds, flood)
        figures = measure(command, **options)
        assert Path(folder, "counter").read_text().strip() == str(rounds), f"{program} ran another number of rounds"
        return figures


def extra_round(ours="stretto"):
    samples = {ours: [], "unison": []}
    for _ in range(REPEATS):
        for program, taken in samples.items():
            taken.append((loop(program, MANY)[0] - loop(program, FEW)[0]) / (MANY - FEW) * 1000)
    return map(statistics.median, samples.values())


def status():
    with tempfile.TemporaryDirectory() as folder:
        command, options = project(Path(folder), "stretto", 5)
        measure([*command, "--id", "job"], **options)
        task = ["--task-id", "job"]
        measure(
            [PEERS / "mac-agent", "submit", *task, "--source-agent-id", "a", "--type", "t", "--summary", "s"], **options
        )
        commands = [STRETTO, "status", "job"], [PEERS / "mac-agent", "status", *task]
        pairs = [[measure(command, **options)[0] * 1000 for command in commands] for _ in range(40)]
    return map(statistics.median, zip(*pairs, strict=True))


def light_commands():
    """On a run whose agent is at work."""
    with tempfile.TemporaryDirectory() as folder:
        command, options = project(Path(folder), "stretto", 1, 'touch "$COUNTER"; sleep 600')
        commands = {
            "floor": [sys.executable, "-c", "import click, sqlite3"],
            "status": [STRETTO, "status", "job"],
            "interject": [STRETTO, "interject", "job", "Go on"],
            "pause": [STRETTO, "pause", "job"],
            "resume": [STRETTO, "resume", "job"],
        }
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, "--id", "job"], **quiet, **options) as run:
            while not Path(folder, "counter").exists():
                time.sleep(0.05)
            turns = [[measure(argv, **options)[0] * 1000 for argv in commands.values()] for _ in range(40)]
            run.terminate()
    return dict(zip(commands, map(statistics.median, zip(*turns, strict=True)), strict=True))


def install_peers():
    uv = shutil.which("uv", path=f"{TOOLS / 'bin'}:{os.environ['PATH']}")
    if not (PEERS / "dbos").exists():
        subprocess.run(
            [uv, "venv", "--quiet", "--clear", "--python", os.environ.get("PEER_PYTHON", "3.12"), PEERS.parent],
            check=True,
        )
        peers = ["unison-wanwuyixin==0.6.1", "mac-agent==0.5.0", "dbos==3.9.0"]
        peers += ["langgraph==1.3.6", "langgraph-checkpoint-sqlite"]
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", PEERS / "python", *peers], check=True
        )


if __name__ == "__main__":
    install_peers()
    loop("stretto", FEW)  # so that its bytecode is cached, like the peers'
    ours, theirs = extra_round()
    row("An extra round", ours, "ms", "Unison", theirs, ratios=[1, 0.5])
    ours, theirs = extra_round("sandboxed")
    row("The same, sandboxed", ours, "ms", "Unison", theirs)
    ours, theirs = (loop(each, 1, FLOOD)[1] for each in ("stretto", "unison"))
    row("Peak memory while an agent prints 200 MB", ours, "MB", "Unison", theirs, at_most=120)
    ours, theirs = status()
    row("`status` of a finished run", ours, "ms", "MAC", theirs, ratios=[1 / 3])
    times = light_commands()
    for name in ("status", "interject", "pause"):
        row(
            f"`{name}` on a run at work",
            times[name],
            "ms",
            "Importing click and sqlite3",
            times["floor"],
            ratios=[1.25],
        )
