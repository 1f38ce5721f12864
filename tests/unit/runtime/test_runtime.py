"""The runtime on a real store: steps, the run tree, the inbox, leases and migrations."""

import asyncio
import subprocess
import sys

import pytest
from support.rig import on_both

from stretto.core.errors import LeaseLost, StrettoError
from stretto.core.limits import Usage
from stretto.runtime import driver, steering
from stretto.runtime.async_store import AsyncStore
from stretto.runtime.scheduler import TaskScheduler
from stretto.runtime.view import describe
from stretto.store.migrations import MIGRATIONS
from stretto.store.redaction import Masker
from stretto.store.store import Entry, NewRun, Store
from stretto.store.tasks import NewTask

pytestmark = on_both


@pytest.fixture
def store(store):
    store.create(NewRun("top", "test", "A goal", {}, {}, {}))
    return store


def drive(store, flow, beside=None):
    """Drive `top`, while `beside` acts on it through a link of its own, as another process would."""

    async def main():
        async with (
            asyncio.timeout(30),
            AsyncStore.open(store) as async_store,
            AsyncStore.open(Store(store.home)) as other,
        ):
            driving = driver.drive(async_store, driver.begin(store, "top"), Masker(), flow)
            await asyncio.gather(driving, *([beside(other)] if beside else []))

    asyncio.run(main())


def test_replay_returns_finished_steps_and_runs_only_the_rest(store):
    ran = []
    seen = []

    async def flow(run):
        async def work(attempt):
            ran.append(attempt.last("mark"))
            run.emit("mark", at=len(ran))
            if len(ran) == 2:
                raise OSError("crash")
            return Usage(len(ran))

        seen.append(await run.receive("note"))
        seen.extend([await run.step("work", Usage, work), await run.step("work", Usage, work)])

    store.inbox.post("top", "note", "early")
    with pytest.raises(OSError, match="crash"):
        drive(store, flow)
    assert describe(store, "top")["status"] == "failed"
    store.inbox.post("top", "note", "late")
    drive(store, flow)
    assert (ran, seen) == ([None, None, {"at": 2}], [["early"], ["early"], Usage(1), Usage(3)])
    assert [message.state for message in store.inbox.of("top", "note")] == ["delivered", "refused"]


def test_a_step_that_changed_is_a_clear_error(store):
    def flow(argument):
        return lambda run: run.step("work", type(None), lambda _: asyncio.sleep(0), argument)

    drive(store, flow("one"))
    with pytest.raises(StrettoError, match="work#1 no longer matches"):
        drive(store, flow("two"))


def test_a_holder_whose_lease_was_taken_writes_nothing(store):
    old = driver.begin(store, "top")
    assert driver.claim(store, "top") is None
    new = store.claim("top", "another", alive=lambda _: False)
    assert new.epoch == old.epoch + 1
    with pytest.raises(LeaseLost):
        store.append(old, [Entry(0, "stale", None, {})], 0)
    store.append(new, [Entry(0, "fresh", None, {})], 0)
    assert [event.kind for event in store.events("top")] == ["claimed", "fresh"]


def test_steering_is_inherited_and_spares_siblings(store):
    steps = []
    heard = {}

    async def leaf(run):
        await run.async_store.until(run.amendments)
        await run.step("work", type(None), lambda _: asyncio.sleep(0))
        steps.append(run.id)
        heard[run.id] = [sent.text for sent in run.amendments()]
        if run.id == "top.asking":
            heard[run.id].append(await run.ask("Which one?"))
        await run.async_store.until(lambda: run.id == "top.asking")

    async def flow(run):
        board = TaskScheduler(run, "leaf", lambda _, child: started(leaf)(child))
        await board.work([NewTask(name, {"goal": ""}) for name in ("asking", "held", "slow")])

    def started(flow):
        async def begin(run):
            await run.unpaused()
            await flow(run)

        return begin

    def statuses():
        return {child["id"]: child["status"] for child in describe(store, "top")["children"]}

    async def steer(async_store):
        def do(operation, *arguments):
            return asyncio.to_thread(operation, async_store.store, *arguments)

        await async_store.until(lambda: len(statuses()) == 3)
        await do(steering.pause, "top")
        await do(steering.pause, "top.held")
        await do(steering.interject, "top", "For all")
        await do(steering.interject, "top.slow", "For one")
        assert set(statuses().values()) == {"paused"} and steps == []
        await do(steering.lift_pause, "top")
        await async_store.until(lambda: describe(store, "top")["status"] == "waiting")
        await do(steering.answer, "top", "That one")
        await async_store.until(lambda: statuses()["top.asking"] == "done" and len(steps) == 2)
        assert statuses() == {"top.asking": "done", "top.held": "paused", "top.slow": "running"}
        await do(steering.request_stop, "top.slow")
        assert statuses() == {"top.asking": "done", "top.held": "paused", "top.slow": "stopped"}
        await do(steering.request_stop, "top")

    drive(store, flow, steer)
    assert (describe(store, "top")["status"], statuses()["top.held"]) == ("stopped", "stopped")
    assert heard == {"top.asking": ["For all", "That one"], "top.slow": ["For all", "For one"]}


def test_a_migration_applies_whole_or_not_at_all(store, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, "later", ("CREATE TABLE later (id TEXT)", "NOT SQL"))
    with pytest.raises(StrettoError):
        Store(store.home)
    with pytest.raises(StrettoError, match="later"):
        store.database.query("SELECT * FROM later")
    monkeypatch.setitem(MIGRATIONS, "later", ("CREATE TABLE later (id TEXT)",))
    upgraded = Store(store.home)
    assert upgraded.database.query("SELECT * FROM later") == [] and upgraded.get("top").goal == "A goal"


WRITER = """
import sys
from stretto.store.home import Home
from stretto.store.store import NewRun, Store
sys.stdin.readline()
store = Store(Home.from_environment())
store.create(NewRun("shared", "test", "", {}, {}, {}))
for n in range(100):
    store.inbox.post("shared", "note", f"{sys.argv[1]}-{n}")
    print(f"{sys.argv[1]}-{n}", flush=True)
"""


def test_many_processes_share_a_new_store_and_lose_no_acknowledged_write(home):
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, str(n)],
            env=home.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for n in range(8)
    ]
    for writer in writers:
        writer.stdin.close()
    acknowledged = [writers[0].stdout.readline().strip()]
    writers[0].kill()
    for writer in writers:
        with writer:
            acknowledged += [line.strip() for line in writer.stdout if line.endswith("\n")]
    assert [writer.returncode for writer in writers[1:]] == [0] * 7
    store = Store(home)
    assert set(acknowledged) <= {message.text for message in store.inbox.of("shared", "note")}
    assert home.url or store.database.query("PRAGMA integrity_check") == [("ok",)]
