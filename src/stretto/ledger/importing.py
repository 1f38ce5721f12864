"""Bringing over a ledger of MAC's, in one transaction."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.validation import Shape, parse
from stretto.ledger import agents, leases, quality, submitting
from stretto.ledger.ledger_store import LedgerStore
from stretto.ledger.objects import AgentCard, Conflict, Handoff, Plan, Task
from stretto.ledger.reports import AuditEntry
from stretto.ledger.transfer import located
from stretto.store import mac


def import_mac(ledger_store: LedgerStore, file: Path) -> dict[str, int]:
    """Bring over a ledger of MAC's, whole. The file is only read, and what is here already stays as it is."""
    with mac.opened(file) as source, leases.writing(ledger_store):
        ledger_store.store.records.put(ledger_store.scope, "import", "mac", {"file": str(file)})
        return _Import(ledger_store, source, file).run()


class _Import:
    def __init__(self, ledger_store: LedgerStore, source: mac.MacFile, file: Path) -> None:
        self.ledger_store = ledger_store
        self.source = source
        self.file = file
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
        with located(str(self.file)):
            submitting.refuse_cycles(self.ledger_store, self.new)
        names = ("agents", "plans", "tasks", "handoffs", "quality_results", "conflicts", "audit_entries", "outcomes")
        return dict(zip(names, self.counts.values(), strict=True))

    @contextmanager
    def _row(self, table: str, row: Json) -> Iterator[None]:
        with located(f"{self.file}, {table} {next(iter(row.values()))!r}"):
            try:
                yield
            except Invalid:
                raise
            except (KeyError, TypeError, ValueError) as error:
                raise Invalid(f"It is not as MAC 0.5.0 writes it ({error}); mend or remove the row.") from None

    def _record(self, id: str, record: Shape, subject: str = "") -> bool:
        return not self.ledger_store.get(type(record), id) and bool(self.ledger_store.put(id, record, subject))

    def _agent_cards(self, row: Json) -> bool:
        return self._record(row["agent_id"], parse(AgentCard, row["payload"]))

    def _plans(self, row: Json) -> bool:
        return self._record(row["plan_id"], replace(parse(Plan, row["payload"]), task_ids=[]))

    def _task_transfers(self, row: Json) -> bool:
        task = parse(Task, row["payload"])
        changed = _seconds(row["updated_at"])
        times = self.submitted.get(task.task_id, changed), changed
        holder = self.holders.get(task.task_id) or task.target_agent_id
        if not holder:
            holder = "unknown" if task.status in ("accepted", "running") else ""
        if new := submitting.add(self.ledger_store, task, holder, times)[1]:
            self.new.add(task.task_id)
        return new

    def _handoff_results(self, row: Json) -> bool:
        return self._record(row["task_id"], parse(Handoff, row["payload"]))

    def _quality_results(self, row: Json) -> bool:
        if new := row["task_id"] in self.new:
            quality.keep(self.ledger_store, row["task_id"], row["payload"], "self_reported")
        return new

    def _conflict_records(self, row: Json) -> bool:
        return self._record(row["conflict_id"], parse(Conflict, row["payload"]), row["task_id"] or "")

    def _audit_entries(self, row: Json) -> bool:
        if new := row["task_id"] in self.new:
            entry = parse(AuditEntry, row["payload"])
            data = self.ledger_store.storable(vars(entry))
            self.ledger_store.store.ledgers.journal(
                self.ledger_store.scope, _seconds(row["created_at"]), "audit", entry.trace_id, data
            )
        return new

    def _agent_outcomes(self, row: Json) -> bool:
        id = f"{row['created_at']} {row.pop('id')}"
        if new := not self.ledger_store.store.records.get(self.ledger_store.scope, "outcome", id):
            agents.tally(self.ledger_store, id, row)
        return new


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
