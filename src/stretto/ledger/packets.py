"""Markdown briefs for whoever does a task, and for whoever reviews it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from stretto.core.events import Json
from stretto.core.text import fence, one_line, plain
from stretto.core.validation import MAX_BYTES, Id
from stretto.ledger import leases, overlaps, quality
from stretto.ledger.boundaries import PathLimits
from stretto.ledger.ledger_store import Entry, LedgerStore
from stretto.ledger.objects import AgentCard, Conflict, Handoff


def worker_packet(ledger_store: LedgerStore, task_id: Id, agent_id: Id | None = None) -> str:
    """Brief the agent that does a task: goal, path limits, what its dependencies left, and how it is judged."""
    leases.expire(ledger_store)
    entry = ledger_store.entry(task_id)
    bounded = agent_id and (ledger_store.get(AgentCard, agent_id) or PathLimits.of(ledger_store, agent_id).any)
    return _render("worker", **_of_work(ledger_store, entry, agent_id), agent_id=agent_id if bounded else None)


def review_packet(ledger_store: LedgerStore, task_id: Id) -> str:
    """Brief a reviewer: the task, its handoff, its evidence and its open conflicts."""
    leases.expire(ledger_store)
    task = (entry := ledger_store.entry(task_id)).task
    of_plan = [each for each in ledger_store.all(Conflict) if not each.task_id and each.plan_id == task.plan_id]
    conflicts = overlaps.conflicts_of(ledger_store, task_id) + (of_plan if task.plan_id else [])
    return _render(
        "review",
        task=task,
        notes=entry.notes,
        handoff=ledger_store.get(Handoff, task_id),
        results=quality.results(ledger_store, task_id),
        conflicts=[each for each in conflicts if not each.resolved],
    )


def goal_of(ledger_store: LedgerStore, entry: Entry, agent_id: str) -> str:
    """For the verified loop, which has its own words for criteria, checks and handoffs."""
    return _render("goal", **_of_work(ledger_store, entry, agent_id)).strip()


def _of_work(ledger_store: LedgerStore, entry: Entry, agent_id: str | None) -> Json:
    task = entry.task
    noted = entry.task.metadata.get("checkpoints")
    return {
        "task": task,
        "lease": leases.lease_on(ledger_store, entry),
        "limits": PathLimits.of(ledger_store, agent_id),
        "checks": quality.checks_of(ledger_store, task),
        "checkpoints": [each for each in noted if isinstance(each, dict)] if isinstance(noted, list) else [],
        "rejections": [
            each for each in overlaps.conflicts_of(ledger_store, task.task_id) if each.source == "reject_review"
        ],
        "dependencies": [(id, ledger_store.find(id), ledger_store.get(Handoff, id)) for id in task.depends_on],
    }


def _render(name: str, **variables: object) -> str:
    return str(_environment().get_template(f"{name}.md.j2").render(variables)).strip() + "\n"


@cache
def _environment() -> Any:
    """Whatever is inserted stays on its line, or within a fence, so that it cannot pose as a section."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    class Block(str):
        pass

    def block(text: str) -> str:
        text = plain(text).strip()
        return Block(fence(text) if "\n" in text or text.startswith(("#", "`", "~", "-")) else text)

    def each(values: Sequence[object]) -> str:
        return ", ".join(map(str, values)) or "None"

    environment = Environment(
        loader=PackageLoader("stretto.ledger"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Block) else one_line(str(value), MAX_BYTES),
    )
    environment.filters |= {"block": block, "each": each, "verbatim": lambda text: Block(plain(text))}
    return environment
