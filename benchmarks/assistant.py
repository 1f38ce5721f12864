"""From a message to the model's request, and that request's size, with 20 actions running and more or less stored."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import row

from stretto.memory import transcripts
from stretto.memory.managers import open_tables
from stretto.store.home import Home
from stretto.store.store import Store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model_server import ModelServer

ACTIONS = 20
TURNS = 60
FACTS = 500
IDLE_SECONDS = 10
WORDS = Path(__file__).with_name("skills.tsv").read_text().split()
CHAT = "a colleague of"
WORK = "import time\nwhile True:\n    await primitives.user.tell('Still going')\n    time.sleep(1)"


def until(condition):
    while not condition():
        time.sleep(0.001)


def fill(home, messages):
    tables = open_tables(store := Store(Home(home)), embeddings="local")
    words = random.Random(1)
    with store.transaction():
        for number in range(messages):
            transcripts.log(tables, ("user", "assistant")[number % 2], " ".join(words.choices(WORDS, k=20)))
        for _ in range(FACTS):
            tables.add("facts", {"fact": " ".join(words.choices(WORDS, k=8))})
        for reader in ("assistant", "consolidation"):
            transcripts.advance(tables, reader, 0, messages)
    tables.index("knowledge").catch_up(FACTS)
    (home / "config.yaml").write_text("assistant: {consolidate_every: 200}")
    return store


def measure(messages):
    start = {"calls": [["act", json.dumps({"request": f"Job {n}"})] for n in range(ACTIONS)], "match": CHAT}
    script = [
        start,
        {"text": "Yes.", "match": CHAT, "times": -1},
        {"tool": "python", "args": {"code": WORK}, "times": -1},
    ]
    with tempfile.TemporaryDirectory() as folder, ModelServer(script) as server:
        store = fill(home := Path(folder, "home"), messages)
        env = os.environ | {"STRETTO_HOME": str(home), "OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "none"}
        command = [Path(sys.executable).with_name("stretto"), "chat", "--id", "talk", "--model", "openai:gpt-5.5"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env=env, text=True, bufsize=1, **pipes) as chat:
            chat.stdin.write("Start\n")
            until(lambda: sum("progress" in child.facts for child in store.children("talk")) == ACTIONS)
            times = []
            sizes = []
            words = random.Random(2)
            for _ in range(TURNS):
                time.sleep(words.uniform(0.1, 0.3))
                began = time.time()
                chat.stdin.write(" ".join(words.choices(WORDS, k=20)) + "\n")
                chat.stdout.readline()
                times.append((server.requests[-1]["time"] - began) * 1000)
                sizes.append(len(json.dumps(server.requests[-1]["body"])))
            calls = len(server.requests)
            time.sleep(IDLE_SECONDS)
            idle = len(server.requests) - calls
            chat.terminate()
    return statistics.median(times), statistics.median(sizes), idle


if __name__ == "__main__":
    few = measure(1000)
    many = measure(100_000)
    asked = "A message, until the model's request, with 20 actions and 100,000 messages"
    row(asked, many[0], "ms", "With 1,000", few[0], ratios=[2], at_most=50)
    row("That request's size", many[1], "bytes", "With 1,000", few[1], ratios=[2])
    row(f"Calls by an idle assistant in {2 * IDLE_SECONDS} s", few[2] + many[2], "", at_most=0)
