"""A cell's round trip beside ipykernel's, the cost of probes, and the speed and recall of skill search.

`skills.tsv` has a name, a description and a reworded query on each line. It is model-written and model-labelled.
"""

import asyncio
import itertools
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from figures import row
from jupyter_client.manager import start_new_kernel

from stretto.actor.kernel import probes
from stretto.flows.modes.act import cells_alone, open_folder
from stretto.flows.modes.perform import open_pool
from stretto.flows.spec import Spec
from stretto.models.embeddings import embedder
from stretto.records.library import EVERYTHING, Library
from stretto.records.search import words_of
from stretto.records.skill import Skill, id_of
from stretto.runtime import driver
from stretto.runtime.async_store import AsyncStore
from stretto.store.home import Home
from stretto.store.redaction import Masker
from stretto.store.store import NewRun, Store
from stretto.workspace.project import Project
from stretto.workspace.sandbox import Sandbox

LOOPS = {
    "an empty loop": "for i in range(3_000_000): pass",
    "a sum": "t = 0\nfor i in range(3_000_000): t += i",
    "an empty loop in a function": "def f():\n    for i in range(3_000_000): pass\nf()",
    "a comprehension": "[i for i in range(3_000_000)]",
    "calls": "def f(): pass\nfor i in range(3_000_000): f()",
}
ROWS = [line.split("\t") for line in Path(__file__).with_name("skills.tsv").read_text().splitlines()]


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


async def round_trips(folder):
    """Ours is the whole step: journaled, in the sandbox, and watching for messages as it does under a model."""
    manager, kernel = await asyncio.to_thread(start_new_kernel, stderr=subprocess.DEVNULL)
    ours = []
    theirs = []

    async def never(*_):
        raise AssertionError

    async def flow(run):
        spec = Spec(Project(str(folder), sandbox=Sandbox("auto")), {})
        async with open_pool(run, spec) as pool, open_folder(pool) as workdir:
            cells = cells_alone(pool, workdir, "bench", pool.library)
            for turn in range(11):
                for number in range(turn * 100, turn * 100 + 100):
                    began = time.perf_counter()
                    assert (await cells.run(number, "1 + 1", never)).text == "2"
                    ours.append(time.perf_counter() - began)
                batch = (timed(lambda: kernel.execute_interactive("1 + 1", output_hook=id)) for _ in range(100))
                theirs.extend(await asyncio.to_thread(list, batch))
            await cells.close()

    async with AsyncStore.open(store := Store(Home(folder / "cells"))) as async_store:
        await driver.drive(
            async_store, driver.create(store, NewRun("bench", "function", "", {}, {}, {})), Masker(), flow
        )
    manager.shutdown_kernel(now=True)
    ours, theirs = (statistics.median(each[100:]) * 1000 for each in (ours, theirs))
    row("A trivial cell", ours, "ms", "ipykernel", theirs, ratios=[1])


def probe_cost():
    costs = []
    for source in LOOPS.values():
        codes = probes.compiled(source, "<cell>"), compile(source, "<cell>", "exec")
        times = [[timed(lambda code=code: exec(code, {probes.PROBE: None})) for code in codes] for _ in range(7)]
        costs.append([min(each) / 3e6 * 1e9 for each in zip(*times, strict=True)])
    probed, bare = max(costs, key=lambda pair: pair[0] / pair[1])
    row("A pass of a tight loop, with probes", probed, "ns", "Without", bare, ratios=[2])


def filler(number):
    """Other skills, each made of the first half of one description and the second half of another, for some team."""
    halves = [(words[: len(words) // 2], words[len(words) // 2 :]) for words in (each[1].split() for each in ROWS)]
    pairs = list(itertools.permutations(halves, 2)) * 2
    for at, (one, other) in enumerate(random.Random(1).sample(pairs, number)):
        yield f"skill-{at}", f"{' '.join(one[0] + other[1])} for team {at}"


def search(folder):
    embedder("local", download=True)
    library = Library(store := Store(Home(folder / "search")), "local")
    index = library.index

    def add(skills):
        with store.transaction():
            for name, description in skills:
                library.keep(Skill(id_of(name), "guidance", description), None, "")
        index.catch_up(float("inf"))

    def ids(serials):
        return [text.id for text in store.record_index.texts(list(serials)).values()]

    ways = {
        "keyword": lambda query: ids(index.by_words(words_of(query), EVERYTHING, 5)),
        "embedding": lambda query: ids(index.by_meaning(query, EVERYTHING, 5)),
        "joined": lambda query: [entry.skill.id for entry in library.search(query)[0]],
    }
    medians = []
    for size, skills in ((len(ROWS), [each[:2] for each in ROWS]), (10_000, filler(10_000 - len(ROWS)))):
        add(skills)
        recall = {
            way: statistics.mean(id_of(name) in find(query) for name, _, query in ROWS) for way, find in ways.items()
        }
        for way in ("keyword", "embedding"):
            row(f"Recall at 5 among {size:,} skills", recall["joined"], "", f"By {way} alone", recall[way])
        times = [timed(lambda query=query: library.search(query)) * 1000 for *_, query in ROWS * 3]
        medians.append(statistics.median(times))
    row("A search among 10,000 skills", medians[1], "ms", f"Among {len(ROWS)}", medians[0], at_most=20)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(round_trips(Path(scratch)))
        probe_cost()
        search(Path(scratch))
