"""The dashboard and `status` on a small and a large store, turn about; and how soon an event is on the page.

    .venv/bin/python benchmarks/dashboard.py

It needs `chromium` on PATH.
"""

import re
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from figures import row
from peers import STRETTO, measure, project
from playwright.sync_api import sync_playwright

FEW = 10
MANY = 10_000
EVENTS = 100
TURNS = 15
# Each line of the page's feeds is noted once, when it is first there.
WATCH = """() => { window.seen = {}; new MutationObserver(() => {
  for (const line of document.querySelectorAll('.timeline li[data-key]')) seen[line.dataset.key] ??= Date.now();
}).observe(document.body, {childList: true, subtree: true}) }"""


def filled(folder, runs):
    """Copies of one real run of four rounds, each with its first hundred events. One in ten has halted."""
    folder.mkdir()
    command, options = project(folder, "stretto", 4)
    measure([*command, "--id", "job"], **options)
    with closing(sqlite3.connect(folder / ".stretto/store.db")) as store, store:
        copies = (
            f"(WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {runs - 1}) SELECT i FROM n)"
        )
        changed = {
            "runs": {"id": "'job-' || i", "created_at": "created_at - i", "status": "iif(i % 10, 'done', 'halted')"},
            "specs": {"run_id": "'job-' || i"},
            "events": {"run_id": "'job-' || i"},
            "tallies": {"scope": "'job-' || i"},
        }
        only = {"events": f"seq <= {EVENTS}", "tallies": "scope = 'job'"}
        for table, new in changed.items():
            columns = ", ".join(new.get(name, name) for _, name, *_ in store.execute(f"PRAGMA table_info({table})"))
            store.execute(f"INSERT INTO {table} SELECT {columns} FROM {copies}, {table} WHERE {only.get(table, 1)}")
        store.execute("UPDATE runs SET facts = json_set(facts, '$.reason', 'plateau') WHERE status = 'halted'")
        assert store.execute("SELECT count(*) FROM events").fetchone()[0] >= runs * EVENTS
    return command, options


def served(stack, options):
    server = subprocess.Popen([STRETTO, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True, **options)
    stack.enter_context(server)
    stack.callback(server.terminate)
    return next(found[0] for line in server.stderr if (found := re.search(r"http\S+token=\S+", line)))


def first_page(browser, link):
    with browser.new_context(bypass_csp=True) as context:
        page = context.new_page()
        page.goto(link, wait_until="commit")
        return page.wait_for_function("document.querySelector('.runs tbody tr') && performance.now()").json_value()


def latencies(browser, link, command, options):
    """From the moment that the driver made an event to the moment that its line was in the page."""
    env = options["env"] | {"ROUNDS": "40", "FLOOD": "sleep 1"}
    with subprocess.Popen(
        [*command, "--id", "live"], cwd=options["cwd"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as run:
        run.stderr.readline()
        (page := browser.new_page()).goto(f"{link}#/run/live")
        page.wait_for_selector(".timeline li[data-key]")
        page.evaluate(WATCH)
        since = time.time()
        run.communicate()
    events = page.evaluate("fetch('/runs/live/log?limit=9999').then((r) => r.json())")
    seen = page.evaluate("seen")
    return [
        seen[key] - each["at"] * 1000 for each in events if each["at"] > since and (key := str(each["seq"])) in seen
    ]


def main(folder, stack):
    stores = [filled(folder / name, runs) for name, runs in (("few", FEW), ("many", MANY))]
    links = [served(stack, options) for _, options in stores]
    browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
    for name, sample in (
        ("The dashboard's first page", lambda side: first_page(browser, links[side])),
        ("`status`", lambda side: measure([STRETTO, "status"], **stores[side][1])[0] * 1000),
    ):
        few, many = map(statistics.median, zip(*([sample(0), sample(1)] for _ in range(TURNS)), strict=True))
        row(f"{name}, with {MANY:,} runs and 1,000,000 events", many, "ms", f"With {FEW} runs", few, ratios=[2])
    taken = latencies(browser, links[1], *stores[1])
    row("An event on the page", statistics.quantiles(taken, n=20)[-1], "ms", at_most=100)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as resources:
        main(Path(scratch), resources)
