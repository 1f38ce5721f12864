"""The runtime on a real store: steps, the run tree, the inbox, leases and migrations."""

import asyncio
import subprocess
import sys

import pytest

from stretto.core.errors import LeaseLost, StrettoError
from stretto.core.outcomes import Usage
from stretto.runtime import driver
from stretto.runtime.handle import Handle
from stretto.runtime.link import Link
from stretto.runtime.view import describe
from stretto.store.home import Home
from stretto.store.migrations import MIGRATIONS
from stretto.store.redaction import Masker
from stretto.store.store import Entry, NewRun, Store


@pytest.fixture
def store(tmp_path):
    store = Store(Home(tmp_path))
    store.create(NewRun("top", "test", "A goal", {}, {}, {}))
    yield store
    store.database.close()


def drive(store, flow, beside=None):
    """Drive `top`, while `beside` acts on it through a link of its own, as another process would."""

    async def main():
        async with asyncio.timeout(30), Link.open(store) as link, Link.open(Store(store.home)) as other:
            driving = driver.drive(link, driver.begin(store, "top"), Masker(), flow)
            await asyncio.gather(driving, *([beside(other)] if beside else []))

    asyncio.run(main())


def test_replay_returns_finished_steps_and_runs_only_the_rest(store):
    ran, seen = [], []

    async def flow(run):
        async def work(attempt):
            ran.append(attempt.last("mark"))
            run.emit("mark", at=len(ran))
            if len(ran) == 2:
                raise OSError("crash")
            return Usage(len(ran))

        seen.append(await run.receive("note"))
        seen.extend([await run.step("work", Usage, work), await run.step("work", Usage, work)])

    store.post("top", "note", "early")
    with pytest.raises(OSError, match="crash"):
        drive(store, flow)
    assert describe(store, "top")["status"] == "failed"
    store.post("top", "note", "late")
    drive(store, flow)
    assert (ran, seen) == ([None, None, {"at": 2}], [["early"], ["early"], Usage(1), Usage(3)])
    assert [message.state for message in store.messages("top", "note")] == ["delivered", "refused"]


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


def test_pause_and_stop_are_inherited_and_spare_siblings(store):
    steps = []

    async def leaf(run):
        await run.link.until(lambda: store.messages("top", "go"))
        await run.step("spend", type(None), lambda _: asyncio.sleep(0))
        run.emit("usage", **vars(Usage(1, 1, 0.5, "billed")))
        steps.append(run.id)
        await run.link.until(lambda: run.id == "top.free")

    async def flow(run):
        await asyncio.gather(*(driver.drive_child(run, name, "leaf", "", leaf) for name in ("free", "held", "slow")))

    def statuses():
        return {child["id"]: child["status"] for child in describe(store, "top")["children"]}

    async def steer(link):
        top = Handle(link, "top")
        await link.until(lambda: len(statuses()) == 3)
        await top.control("pause")
        await Handle(link, "top.held").control("pause")
        await top.post("go", "")
        assert set(statuses().values()) == {"paused"} and steps == []
        await top.control(None)
        await link.until(
            lambda: statuses()["top.free"] == "done" and len(store.events("top.slow", kind="step_finished"))
        )
        assert statuses() == {"top.free": "done", "top.held": "paused", "top.slow": "running"}
        await top.control("stop")
        assert [event.kind async for event in top.events()][-1] == "ended"
        with pytest.raises(StrettoError, match="takes no more messages"):
            await top.post("go", "")

    drive(store, flow, steer)
    assert statuses() == {"top.free": "done", "top.held": "stopped", "top.slow": "stopped"}
    assert (describe(store, "top")["status"], describe(store, "top")["usage"]["cost_usd"]) == ("stopped", 1.0)


def test_a_migration_applies_whole_or_not_at_all(store, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, "later", ("CREATE TABLE later (id TEXT)", "NOT SQL"))
    with pytest.raises(StrettoError):
        Store(store.home)
    assert store.database.query("SELECT name FROM sqlite_master WHERE name = 'later'") == []
    monkeypatch.setitem(MIGRATIONS, "later", ("CREATE TABLE later (id TEXT)",))
    upgraded = Store(store.home)
    assert upgraded.database.query("SELECT * FROM later") == [] and upgraded.get("top").goal == "A goal"


WRITER = """
import pathlib, sys
from stretto.store.home import Home
from stretto.store.store import NewRun, Store
sys.stdin.readline()
store = Store(Home(pathlib.Path(sys.argv[1])))
store.create(NewRun("shared", "test", "", {}, {}, {}))
for n in range(100):
    store.post("shared", "note", f"{sys.argv[2]}-{n}")
    print(f"{sys.argv[2]}-{n}", flush=True)
"""


def test_many_processes_share_a_new_store_and_lose_no_acknowledged_write(tmp_path):
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, tmp_path, str(n)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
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
    store = Store(Home(tmp_path))
    assert set(acknowledged) <= {message.text for message in store.messages("shared", "note")}
    assert store.database.query("PRAGMA integrity_check") == [("ok",)]
