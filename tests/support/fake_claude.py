"""A scripted program that speaks Claude Code's stream format."""

import json
import sys

# Speaks Claude Code's protocol, for what the real CLI cannot be made to do on demand.
CLAUDE = """#!{python}
import json, os, pathlib, subprocess, sys, time
if "--version" in sys.argv: sys.exit(print("9.9.9 (Claude Code)"))
prompt = json.loads(sys.stdin.readline())["message"]["content"]
with open({log!r}, "a") as log:
    print(json.dumps({{"argv": sys.argv, "prompt": prompt, "env": dict(os.environ)}}), file=log)
resumed = "--resume" in sys.argv
def emit(**event): print(json.dumps(event), flush=True)
def start(): emit(type="system", subtype="init", session_id=str(os.getpid()))
def fix(): pathlib.Path("calc.py").write_text(f"# a + b {{os.getpid()}}")
def hear(): emit(**json.loads(sys.stdin.readline()), isReplay=True)
def result(text="Done.", **more): emit(type="result", subtype="success", result=text, **more)
{script}
"""


def fake_claude(rig, script, **fields):
    log = rig.notes / "claude.jsonl"
    (rig.bin / "claude").write_text(CLAUDE.format(python=sys.executable, log=str(log), script=script))
    (rig.bin / "claude").chmod(0o755)
    rig.agents["developer"] = {"role": "developer", "runtime": "claude", **fields}
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]
