"""A durable step beside LangGraph's and DBOS's, each on SQLite in WAL mode, at two levels of durability.

.venv/bin/python benchmarks/steps.py
"""

import asyncio
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from figures import row
from peers import PEERS, install_peers

from stretto.runtime import driver
from stretto.runtime.async_store import AsyncStore
from stretto.store.home import Home
from stretto.store.redaction import Masker
from stretto.store.store import NewRun, Store

STEPS = 300
TURNS = 9
LEVELS = {"NORMAL": "that survives `kill -9`", "FULL": "synced to disk before the next"}
# Each peer defines `run(name)`, and answers each line of its input with the seconds that a run took.
PROLOGUE = "import sqlite3, sys, time\nLEVEL, STEPS = sys.argv[1], int(sys.argv[2])\n"
EPILOGUE = """
for name in sys.stdin:
    began = time.perf_counter()
    assert run(name.strip()) == STEPS
    print(time.perf_counter() - began, flush=True)
"""
SCRIPTS = {
    "LangGraph": """
from typing import TypedDict
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

saver = SqliteSaver(connection := sqlite3.connect("langgraph.db", check_same_thread=False))
saver.setup()
connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = {LEVEL}")
graph = StateGraph(TypedDict("State", {"count": int}))
graph.add_node("add", lambda state: {"count": state["count"] + 1})
graph.add_edge(START, "add")
graph.add_conditional_edges("add", lambda state: END if state["count"] == STEPS else "add")
app = graph.compile(checkpointer=saver)
def run(name):
    config = {"configurable": {"thread_id": name}, "recursion_limit": 2 * STEPS}
    return app.invoke({"count": 0}, config, durability="sync")["count"]
""",
    "DBOS": """
import sqlalchemy
from dbos import DBOS

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
def set_durability(connection, _):
    connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = {LEVEL}")
@DBOS.step()
def add(count):
    return count + 1
@DBOS.workflow()
def run(name):
    count = 0
    for _ in range(STEPS):
        count = add(count)
    return count
DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.db", "log_level": "ERROR"})
DBOS.launch()
""",
}


async def ours(async_store, name, synced):
    async def flow(run):
        count = 0
        for _ in range(STEPS):

            async def add(_, count=count):
                return count + 1

            count = await run.step("add", int, add, count)
            if synced:
                await run.flush()
        assert count == STEPS

    began = time.perf_counter()
    await driver.drive(
        async_store, driver.create(async_store.store, NewRun(name, "call", "Count", {}, {}, {})), Masker(), flow
    )
    return time.perf_counter() - began


async def compare(folder, level):
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
        argv = {name: ["-c", PROLOGUE + script + EPILOGUE, level, str(STEPS)] for name, script in SCRIPTS.items()}
        peers = {name: stack.enter_context(subprocess.Popen([PEERS / "python", *argv[name]], **pipes)) for name in argv}
        times = {name: [] for name in ("Stretto", *peers)}
        async with AsyncStore.open(Store(Home(folder))) as async_store:
            for turn in range(1 + TURNS):
                for name, peer in peers.items():
                    print(turn, file=peer.stdin, flush=True)
                    times[name].append(float(peer.stdout.readline()))
                times["Stretto"].append(await ours(async_store, f"run-{turn}", level == "FULL"))
        for peer in peers.values():
            peer.kill()
    cost = {name: statistics.median(taken[1:]) / STEPS * 1000 for name, taken in times.items()}
    for name in peers:
        row(f"A step {LEVELS[level]}", cost["Stretto"], "ms", name, cost[name], ratios=[0.25])


if __name__ == "__main__":
    install_peers()
    for level in LEVELS:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(compare(Path(scratch), level))
