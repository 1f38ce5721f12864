"""Many tasks at once: JSON Lines out and in, and a ledger of MAC's. A load is one transaction, so all or nothing."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from stretto.core.errors import Forbidden, Invalid, NotFound, StateConflict
from stretto.core.events import Json
from stretto.core.shapes import MAX_BYTES, Id, Shape, Text, parse, shown
from stretto.ledger import agents, leases, plans, quality, submitting
from stretto.ledger.book import Book
from stretto.ledger.objects import AgentCard, Conflict, Handoff, Plan, Task
from stretto.ledger.reports import AuditEntry
from stretto.store import mac
from stretto.store.tasks import Filter

MAX_LINE = 8 * MAX_BYTES  # a task, and its history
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


def export(book: Book, plan_id: Text | None = None) -> Iterator[str]:
    """Print every task as a line of JSON, with its plan, handoff and results. `submit --from` reads that back."""
    leases.expire(book)
    if plan_id is not None:
        plans.bare(book, plan_id)

    def lines() -> Iterator[str]:
        for entry in book.entries(Filter(plan=plan_id)):
            task, claim = entry.task, book.claim_on(entry)
            plan = book.get(Plan, task.plan_id or "")
            history = History(
                plan=plan and replace(plan, run=None),
                holder=claim.owner if claim and task.status != "proposed" else None,
                handoff=book.get(Handoff, task.task_id),
                quality_results=quality.results(book, task.task_id),
            )
            yield json.dumps(shown(task) | ({"history": history} if shown(history) else {}), default=shown)

    return lines()


def read_lines(file: BinaryIO, name: str) -> Iterator[tuple[int, object]]:
    """A byte that is not UTF-8 gets as far as its line, so that the message can name that."""
    text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        with _at(f"{name}, line {number}"):
            if len(line) > MAX_LINE:
                raise Invalid(f"It is over {MAX_LINE:,} characters; put each task on a line of its own.")
            if line := line.strip().removeprefix("\ufeff"):
                value = _decode(line)
        if line:
            yield number, value


def load(book: Book, tasks: Iterable[tuple[int, object]], place: str) -> Loaded:
    """`place` and a task's number say where a fault is."""
    loaded, dependent = Loaded(submitted=0, unchanged=0), {}
    if book.store.home.url:  # whose lock nobody may hold while waiting for input
        tasks = list(tasks)
    with leases.writing(book):
        for number, given in tasks:
            with _at(f"{place} {number}"):
                task, new = _load_one(book, given)
            loaded.submitted, loaded.unchanged = loaded.submitted + new, loaded.unchanged + (not new)
            if new and task.depends_on:
                dependent[task.task_id] = number
        try:
            submitting.refuse_cycles(book, dependent)
        except submitting.Cycle as cycle:
            with _at(f"{place} {max(dependent.get(id, 0) for id in cycle.ids)}"):
                raise
    return loaded


def import_mac(book: Book, file: Path) -> dict[str, int]:
    """Bring over a ledger of MAC's, whole. The file is only read, and what is here already stays as it is."""
    with mac.opened(file) as source, leases.writing(book):
        book.store.records.put(book.scope, "import", "mac", {"file": str(file)})
        return _Import(book, source, file).run()


def _decode(line: str) -> object:
    try:
        if "\0" in line or line != line.encode(errors="ignore").decode():
            raise Invalid("It is not UTF-8 text; save the file as UTF-8.")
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


def _load_one(book: Book, given: object) -> tuple[Task, bool]:
    history, given = History(), _decode(given) if isinstance(given, str) else given
    if isinstance(given, list):
        raise Invalid(ARRAY)
    if isinstance(given, dict) and "history" in given:
        history = parse(History, (given := dict(given)).pop("history"), "history")
    task = parse(Task, given)
    if history.plan and not book.get(Plan, history.plan.plan_id):
        plans.add(book, history.plan)
    task, new = submitting.add(book, task, history.holder)
    if new and history.handoff:  # this store saw none of it
        book.put(task.task_id, replace(history.handoff, task_id=task.task_id, observed=[]))
    for result in history.quality_results if new else ():
        quality.keep(book, task.task_id, result, "self_reported")
    return task, new


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except (Invalid, NotFound, StateConflict, Forbidden) as error:
        kind = next(kind for kind in (Invalid, NotFound, StateConflict, Forbidden) if isinstance(error, kind))
        raise kind(f"{place}: {error} Nothing was loaded.") from None


class _Import:
    def __init__(self, book: Book, source: mac.MacFile, file: Path) -> None:
        self.book, self.source, self.file = book, source, file
        self.counts = Counter(dict.fromkeys(mac.ORDER, 0))
        self.new: set[str] = set()
        self.holders: dict[str, str] = {}
        self.submitted: dict[str, float] = {}

    def run(self) -> dict[str, int]:
        for row in self.source.rows("audit_entries"):
            with self._row("audit_entries", row):
                if row["payload"]["action"] in ("claim_task", "accept_handoff", "start_task"):
                    self.holders[row["task_id"]] = row["payload"]["agent_id"]
                elif row["payload"]["action"] == "submit_task":
                    self.submitted.setdefault(row["task_id"], _seconds(row["created_at"]))
        for table in mac.ORDER:
            for row in self.source.rows(table):
                with self._row(table, row):
                    self.counts[table] += getattr(self, f"_{table}")(row)
        with _at(str(self.file)):
            submitting.refuse_cycles(self.book, self.new)
        names = ("agents", "plans", "tasks", "handoffs", "quality_results", "conflicts", "audit_entries", "outcomes")
        return dict(zip(names, self.counts.values(), strict=True))

    @contextmanager
    def _row(self, table: str, row: Json) -> Iterator[None]:
        with _at(f"{self.file}, {table} {next(iter(row.values()))!r}"):
            try:
                yield
            except Invalid:
                raise
            except (KeyError, TypeError, ValueError) as error:
                raise Invalid(f"It is not as MAC 0.5.0 writes it ({error}); mend or remove the row.") from None

    def _record(self, id: str, record: Shape, subject: str = "") -> bool:
        return not self.book.get(type(record), id) and bool(self.book.put(id, record, subject))

    def _agent_cards(self, row: Json) -> bool:
        return self._record(row["agent_id"], parse(AgentCard, row["payload"]))

    def _plans(self, row: Json) -> bool:
        return self._record(row["plan_id"], replace(parse(Plan, row["payload"]), task_ids=[]))

    def _task_transfers(self, row: Json) -> bool:
        task, changed = parse(Task, row["payload"]), _seconds(row["updated_at"])
        times = self.submitted.get(task.task_id, changed), changed
        holder = self.holders.get(task.task_id) or task.target_agent_id
        if new := submitting.add(
            self.book, task, holder or ("unknown" * (task.status in ("accepted", "running"))), times
        )[1]:
            self.new.add(task.task_id)
        return new

    def _handoff_results(self, row: Json) -> bool:
        return self._record(row["task_id"], parse(Handoff, row["payload"]))

    def _quality_results(self, row: Json) -> bool:
        if new := row["task_id"] in self.new:
            quality.keep(self.book, row["task_id"], row["payload"], "self_reported")
        return new

    def _conflict_records(self, row: Json) -> bool:
        return self._record(row["conflict_id"], parse(Conflict, row["payload"]), row["task_id"] or "")

    def _audit_entries(self, row: Json) -> bool:
        if new := row["task_id"] in self.new:
            entry = parse(AuditEntry, row["payload"])
            data = self.book.storable(vars(entry))
            self.book.store.ledgers.journal(self.book.scope, _seconds(row["created_at"]), "audit", entry.trace_id, data)
        return new

    def _agent_outcomes(self, row: Json) -> bool:
        id = f"{row['created_at']} {row.pop('id')}"
        if new := not self.book.store.records.get(self.book.scope, "outcome", id):
            agents.tally(self.book, id, row)
        return new


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
