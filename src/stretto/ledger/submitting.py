"""Adding tasks."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from stretto.core.errors import Forbidden, Invalid, StateConflict
from stretto.core.secret_shapes import holds_key
from stretto.core.text import listing
from stretto.core.validation import revive
from stretto.ledger import leases, plans
from stretto.ledger.ledger_store import LedgerStore, stored
from stretto.ledger.objects import Task
from stretto.store.tasks import NewTask

# What makes a task the same task. The rest changes as it is worked on, or differs each time that it is made.
DEFINITION = (
    "payload",
    "context",
    "test_contract",
    "checks",
    "priority",
    "plan_id",
    "depends_on",
    "ttl_seconds",
    "title",
    "description",
    "project_context",
)
Times = tuple[float, float]  # when it was submitted, and last changed


class Cycle(StateConflict):
    """The tasks would depend on each other."""

    def __init__(self, ids: Sequence[str]) -> None:
        chain = listing(ids, 12, " -> ")
        super().__init__(f"circular_dependency: the tasks would wait for each other ({chain}); remove one dependency.")
        self.ids = ids


def submit(ledger_store: LedgerStore, task: Task) -> Task:
    """Add a task. The same one again changes nothing, and another under its id is refused."""
    with leases.writing(ledger_store, task.source_agent_id):
        task, new = add(ledger_store, task)
        refuse_cycles(ledger_store, [task.task_id] if new and task.depends_on else [])
        return task


def add(
    ledger_store: LedgerStore, task: Task, holder: str | None = None, times: Times | None = None
) -> tuple[Task, bool]:
    """The task as it stands, and whether it is new. One with `times` is imported, and brings its own audit trail."""
    require_runnable(ledger_store, task.checks)
    needs = list(task.depends_on)
    if task.plan_id and plans.bare(ledger_store, task.plan_id).awaits_approval:
        needs.append(plans.approval_of(task.plan_id))
    data = ledger_store.storable(task)
    now = ledger_store.now()
    submitted, changed = times or (now, now)
    row = NewTask(
        task.task_id,
        {"task": data, "submitted": submitted, "changed": changed},
        needs,
        target=task.target_agent_id or "",
        capability=task.capability,
        priority=task.priority,
        context=task.project_context or "",
        plan=task.plan_id or "",
        status=stored(task.status),
    )
    if not ledger_store.store.tasks.add(ledger_store.scope, row):
        return _same(ledger_store.entry(task.task_id).task, revive(Task, data)), False
    if not times:
        ledger_store.audit(task, "submit_task", task.source_agent_id or "")
    if task.status != "proposed" and (holder := holder or task.target_agent_id):
        entry = ledger_store.entry(task.task_id)
        leases.take(ledger_store, entry, holder)
        if task.status not in ("accepted", "running"):
            leases.release(ledger_store, entry, "done" if task.status == "review_ready" else "halted")
        ledger_store.store.tasks.replace(entry.row.status, entry.row)
    elif task.status in ("accepted", "running"):
        raise Invalid(f"Task {task.task_id!r} is {task.status}, but nobody holds it; give it a target_agent_id.")
    return revive(Task, data), True


def require_runnable(ledger_store: LedgerStore, commands: Sequence[str]) -> None:
    for command in commands:
        if not command.strip() or "\0" in command:
            raise Invalid("A check is empty or holds a null character; give it a command or leave it out.")
        if holds_key(command):
            raise Invalid(
                f"`{ledger_store.masker.text(command)}` holds a key, and checks are stored; pass it in a variable."
            )
        if ledger_store.remote and not ledger_store.policy.allow_commands and command not in ledger_store.policy.checks:
            raise Forbidden(
                "This server runs no commands that its clients supply; leave out `checks`, name only the project's "
                "own, or set `server: {allow_commands: true}` in its configuration."
            )


def refuse_cycles(ledger_store: LedgerStore, added: Iterable[str]) -> None:
    """A cycle lies both upstream and downstream of a new task, so the side that ends first is the one to search."""
    tasks = ledger_store.store.tasks

    def dependencies(id: str) -> Collection[str]:
        return row.data["task"].get("depends_on", ()) if (row := tasks.find(ledger_store.scope, id)) else ()

    def dependents(id: str) -> Collection[str]:
        return tasks.dependents(ledger_store.scope, id)

    starts = list(added)
    sides = [(dict[str, Collection[str]](), starts[:], step) for step in (dependents, dependencies)]
    while starts:
        for graph, pending, step in sides:
            if not pending:
                return require_acyclic(graph, reverse=step is dependencies)
            if (id := pending.pop()) not in graph:
                graph[id] = step(id)
                pending += graph[id]
    return None


def require_acyclic(graph: Mapping[str, Collection[str]], reverse: bool = True) -> None:
    from graphlib import CycleError, TopologicalSorter

    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        raise Cycle(error.args[1][:: -1 if reverse else 1]) from None


def _same(known: Task, again: Task) -> Task:
    fields = list(DEFINITION)
    if known.status == again.status == "proposed" and not known.retry_count:
        fields.append("target_agent_id")
    if differing := [name for name in fields if getattr(known, name) != getattr(again, name)]:
        raise StateConflict(
            f"Task {known.task_id!r} already exists with another {listing(differing)}, and stays as it is; "
            "choose another id."
        )
    return known
