"""When the scheduler starts a task, and what it does about occurrences that it missed."""

import asyncio

import pytest
from support.schedules import marking, with_mark

from stretto.assistant.scheduler import Scheduler
from stretto.memory import schedule
from stretto.runtime.async_store import AsyncStore
from stretto.store.store import NewRun

HOUR = 3600


class Starter:
    """Plans a run that nothing drives."""

    async def plan(self, task, id, context):
        return NewRun(id, "function", "Note a word", {}, {}, {})

    async def launch(self, run_id):
        pass


def tick(tables, task):
    """Returns the task as it is afterwards."""

    async def main():
        async with AsyncStore.open(tables.store) as async_store:
            await Scheduler(async_store, tables, Starter()).tick()

    asyncio.run(main())
    return tables.get("schedule", task["id"])


def test_a_task_starts_when_it_is_due_and_only_once(tables, clock):
    task = marking(with_mark(tables), "once", at="in 1h")
    clock.advance(HOUR - 2)
    assert tick(tables, task)["runs"] == 0
    clock.advance(4)
    assert [tick(tables, task)["runs"] for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("rule, runs", [({}, 1), ({"missed": "skip"}, 0)], ids=["caught up", "skipped"])
def test_missed_occurrences_are_caught_up_once_or_skipped(tables, clock, rule, runs):
    task = marking(with_mark(tables), "hourly", at="in 1h", timezone="UTC", repeat="FREQ=HOURLY", **rule)
    clock.advance(6.5 * HOUR)
    task = tick(tables, task)
    assert task["runs"] == runs
    assert schedule.seconds(task["due"]) - clock.now == pytest.approx(HOUR / 2, abs=1)
