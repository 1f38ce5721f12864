"""A planner's answer as a draft plan, whose tasks nobody can claim until a person activates it."""

import json
import re
from dataclasses import field

from stretto.core.errors import Invalid, StateConflict
from stretto.core.ids import slug
from stretto.core.validation import Id, Shape, Text, parse
from stretto.ledger import leases, plans, submitting
from stretto.ledger.ledger_store import LedgerStore
from stretto.ledger.objects import Payload, Plan, Task, TaskContext

MAX_TASKS = 100


class _Drafted(Shape):
    id: Id
    summary: Text
    depends_on: list[Id] = field(default_factory=list)
    acceptance_criteria: list[Text] = field(default_factory=list)
    files: list[Text] = field(default_factory=list)
    checks: list[Text] = field(default_factory=list)


def tasks_in(ledger_store: LedgerStore, answer: str, plan_id: str, planner: str) -> list[Task]:
    """Raises Invalid, with what to tell the planner."""
    drafted = parse(list[_Drafted], _array_in(answer), "tasks")
    ids = {each.id: f"{plan_id}.{slug(each.id)}" for each in drafted}
    if not 0 < len(drafted) <= MAX_TASKS or len(set(ids.values())) < len(drafted):
        raise Invalid(f"There must be 1 to {MAX_TASKS} tasks, each with an id of its own.")
    for each in drafted:
        submitting.require_runnable(ledger_store, each.checks)
        if unknown := [id for id in each.depends_on if id not in ids]:
            raise Invalid(f"Task {each.id} depends on {unknown[0]}, which is none of the tasks.")
    try:
        submitting.require_acyclic({each.id: each.depends_on for each in drafted})
    except StateConflict as cycle:
        raise Invalid(str(cycle)) from None
    return [
        Task(
            task_id=ids[each.id],
            trace_id=ids[each.id],
            source_agent_id=planner,
            payload=Payload(type="write_code", summary=each.summary, target_files=each.files),
            context=TaskContext(summary=each.summary, acceptance_criteria=each.acceptance_criteria),
            plan_id=plan_id,
            depends_on=[ids[id] for id in each.depends_on],
            checks=each.checks,
        )
        for each in drafted
    ]


def propose(ledger_store: LedgerStore, plan: Plan, tasks: list[Task]) -> None:
    with leases.writing(ledger_store):
        if not ((known := ledger_store.get(Plan, plan.plan_id)) and known.drafted_by == plan.drafted_by):
            plans.add(ledger_store, plan)
            for task in tasks:
                submitting.add(ledger_store, task)


def _array_in(answer: str) -> object:
    """The last array of objects that is not within another, whatever prose or fence is around it."""
    found = None
    end = 0
    for start in [match.start() for match in re.finditer(r"\[\s*\{", answer)][:1000]:
        try:
            if start >= end:
                found, end = json.JSONDecoder().raw_decode(answer, start)
        except (ValueError, RecursionError):
            continue
    if found is None:
        raise Invalid("The answer holds no JSON array of tasks.")
    return found
