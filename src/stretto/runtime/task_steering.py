"""Adding, cancelling and reopening a run's tasks, from any process. Each is called within a transaction."""

from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.kinds import traits_of
from stretto.core.limits import raised
from stretto.core.text import did_you_mean
from stretto.runtime.steering import unfinished
from stretto.store.store import RunRow, Store
from stretto.store.tasks import MET, Task


def cancel(store: Store, run_id: str, name: str) -> Task:
    if (task := _task(store, run_id, name)).status in MET:
        raise StrettoError(f"{name} is already {task.status}, so there is nothing to cancel.")
    withdraw(store, task)
    return task


def withdraw(store: Store, task: Task) -> None:
    store.tasks.set_status(task, "cancelled")
    if task.run_id and task.status != "failed":
        store.set_control(task.run_id, "stop")


def retry(store: Store, run_id: str, name: str) -> None:
    """One that halted goes on from where it was. One that was stopped, or a branch that is done, starts afresh."""
    task = _task(store, run_id, name)
    last = store.get(task.run_id) if task.run_id else None
    if task.status in ("proposed", "running"):
        raise StrettoError(f"{name} has not ended; cancel it first if it should start again.")
    if task.status == "completed" and last and not traits_of(last.kind).repeatable:
        raise StrettoError(f"{name} is merged, so it cannot be done again; interject what should change.")
    if task.status == "waived":
        raise StrettoError(f"Run {run_id} has gone on without {name}; start a new run for it.")
    store.tasks.set_status(task, "proposed")
    if last and last.status in ("halted", "failed"):
        reopen(store, last, {})


def reopen(store: Store, run: RunRow, limits: Json) -> None:
    """Let an attached run go on with new limits, and with it what halted beneath it and what waits above it."""
    if (task := store.tasks.attempted_by(run.id)) and task.status in ("waived", "cancelled"):
        raise StrettoError(f"Run {task.scope} has gone on without {task.id}; start a new run from its branch.")
    _requeue(store, run, limits)
    reopen_beneath(store, run.id, limits)
    while run.parent_id and not run.detached:
        run = store.get(run.parent_id)
        _requeue(store, run, {})


def reopen_beneath(store: Store, run_id: str, limits: Json) -> None:
    limits = {name: value for name, value in limits.items() if not name.startswith("budget")}  # those are inherited
    for task in store.tasks.all(run_id):
        if task.status == "failed" and task.run_id:
            _requeue(store, store.get(task.run_id), limits)
            reopen_beneath(store, task.run_id, limits)


def awaiting_approval(store: Store, run: RunRow) -> RunRow:
    """The run whose halt an approval is for: this one, or the one beneath it that it halted with."""
    for task in store.tasks.all(run.id):
        if task.status == "failed" and task.run_id:
            child = store.get(task.run_id)
            if child.facts.get("awaiting_approval") and _halted_with(run, child):
                return awaiting_approval(store, child)
    return run


def _halted_with(run: RunRow, child: RunRow) -> bool:
    if "halted_with" in run.facts:
        return run.facts["halted_with"] == child.id
    return run.facts["next_step"] == child.facts["next_step"]  # the first releases stored no more than this copy


def _requeue(store: Store, run: RunRow, limits: Json) -> None:
    if run.status in ("halted", "failed") and (top := store.top(run.id)) != run.id:
        store.requeue(run.id, raised(run.limits, limits), store.get(top).owner)
        task = store.tasks.attempted_by(run.id)  # an actor's children have none
        if task and task.status != "running":  # else the scheduler has yet to see it end
            store.tasks.set_status(task, "proposed")


def _task(store: Store, run_id: str, name: str) -> Task:
    unfinished(store, run_id, "cannot be changed")
    if task := store.tasks.find(run_id, name.removeprefix(f"{run_id}.")):
        return task
    advice = did_you_mean(name, (task.id for task in store.tasks.all(run_id)), f"`stretto status {run_id}` lists them.")
    raise StrettoError(f"Run {run_id} has no branch or stage named {name!r}; {advice}")
