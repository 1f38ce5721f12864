"""Many tasks at once: JSON Lines out and in. A load is one transaction, so all or nothing."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import field, replace
from functools import partial
from typing import BinaryIO

from stretto.core.errors import Forbidden, Invalid, NotFound, StateConflict
from stretto.core.events import Json
from stretto.core.validation import MAX_BYTES, Id, Shape, Text, parse, shown
from stretto.ledger import leases, plans, quality, submitting
from stretto.ledger.ledger_store import LedgerStore
from stretto.ledger.objects import Handoff, Plan, Task
from stretto.store.tasks import Filter

MAX_LINE = 8 * MAX_BYTES  # a task, and its history
NOT_TEXT = "It is not UTF-8 text; save the file as UTF-8."
ARRAY = "It is a JSON array; put one task on each line, as `jq -c '.[]'` does."


class History(Shape):
    """What an exported task carries with it, so that its line needs no other."""

    optional = ("plan", "holder", "handoff", "quality_results")

    plan: Plan | None = None
    holder: Id | None = None
    handoff: Handoff | None = None
    quality_results: list[Json] = field(default_factory=list)


class Loaded(Shape):
    submitted: int
    unchanged: int  # they were there already


def export(ledger_store: LedgerStore, plan_id: Text | None = None) -> Iterator[str]:
    """Print every task as a line of JSON, with its plan, handoff and results. `submit --from` reads that back."""
    leases.expire(ledger_store)
    if plan_id is not None:
        plans.bare(ledger_store, plan_id)

    def lines() -> Iterator[str]:
        for entry in ledger_store.entries(Filter(plan=plan_id)):
            task = entry.task
            claim = ledger_store.claim_on(entry)
            plan = ledger_store.get(Plan, task.plan_id or "")
            history = History(
                plan=plan and replace(plan, run=None),
                holder=claim.owner if claim and task.status != "proposed" else None,
                handoff=ledger_store.get(Handoff, task.task_id),
                quality_results=quality.results(ledger_store, task.task_id),
            )
            yield json.dumps(shown(task) | ({"history": history} if shown(history) else {}), default=shown)

    return lines()


def read_lines(file: BinaryIO, name: str) -> Iterator[tuple[int, object]]:
    """A byte that is not UTF-8 gets as far as its line, so that the message can name that."""
    text = io.TextIOWrapper(file, "utf-8", "surrogateescape")
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        with located(f"{name}, line {number}"):
            if len(line) > MAX_LINE:
                raise Invalid(f"It is over {MAX_LINE:,} characters; put each task on a line of its own.")
            if line := _as_text(line).strip():
                value = _decode(line)
        if line:
            yield number, value


def load(ledger_store: LedgerStore, tasks: Iterable[tuple[int, object]], place: str) -> Loaded:
    """`place` and a task's number say where a fault is."""
    loaded = Loaded(submitted=0, unchanged=0)
    dependent = {}
    if ledger_store.store.home.url:  # whose lock nobody may hold while waiting for input
        tasks = list(tasks)
    with leases.writing(ledger_store):
        for number, given in tasks:
            with located(f"{place} {number}"):
                task, new = _load_one(ledger_store, given)
            loaded.submitted = loaded.submitted + new
            loaded.unchanged = loaded.unchanged + (not new)
            if new and task.depends_on:
                dependent[task.task_id] = number
        try:
            submitting.refuse_cycles(ledger_store, dependent)
        except submitting.Cycle as cycle:
            with located(f"{place} {max(dependent.get(id, 0) for id in cycle.ids)}"):
                raise
    return loaded


def _as_text(line: str) -> str:
    """Each line is decoded apart, since any may have a byte-order mark where files were joined."""
    try:
        return line.encode("utf-8", "surrogateescape").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(NOT_TEXT) from None


def _decode(line: str) -> object:
    if "\0" in line:
        raise Invalid(NOT_TEXT)
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        if line == "{" or line.startswith("["):
            raise Invalid(
                ARRAY if line != "{" else "A task begins here and goes on over several lines; `jq -c .` joins them."
            ) from None
        raise Invalid(f"It is not JSON ({error.msg}, at column {error.colno}); put one task on each line.") from None
    except RecursionError:
        raise Invalid("It is nested too deeply; flatten it.") from None
    except ValueError as error:
        raise Invalid(str(error)) from None


def _load_one(ledger_store: LedgerStore, given: object) -> tuple[Task, bool]:
    history = History()
    given = _decode(given) if isinstance(given, str) else given
    if isinstance(given, list):
        raise Invalid(ARRAY)
    if isinstance(given, dict) and "history" in given:
        history = parse(History, (given := dict(given)).pop("history"), "history")
    task = parse(Task, given)
    if history.plan and not ledger_store.get(Plan, history.plan.plan_id):
        plans.add(ledger_store, history.plan)
    task, new = submitting.add(ledger_store, task, history.holder)
    if new and history.handoff:  # this store saw none of it
        ledger_store.put(task.task_id, replace(history.handoff, task_id=task.task_id, observed=[]))
    for result in history.quality_results if new else ():
        quality.keep(ledger_store, task.task_id, result, "self_reported")
    return task, new


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the place of a fault into its message."""
    try:
        yield
    except (Invalid, NotFound, StateConflict, Forbidden) as error:
        kind = next(kind for kind in (Invalid, NotFound, StateConflict, Forbidden) if isinstance(error, kind))
        raise kind(f"{place}: {error} Nothing was loaded.") from None
