"""Two active tasks that touch the same files raise a conflict, one for each pair."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable

from stretto.core.text import listing
from stretto.core.validation import revive
from stretto.ledger.ledger_store import Entry, LedgerStore
from stretto.ledger.objects import Conflict

SOURCE = "file_overlap"
MAX_LISTED = 1000
MAX_PAIRS = 20  # that one file raises for one task


def normal(ledger_store: LedgerStore, path: str) -> str:
    """From the repository's root, however it was typed."""
    path = posixpath.normpath(path.replace("\\", "/"))
    for root in filter(None, (ledger_store.site.checkout, ledger_store.site.project)) if path.startswith("/") else ():
        path = path.removeprefix(f"{root}/")
    return path


def touch(ledger_store: LedgerStore, entry: Entry, agent_id: str, files: Iterable[str]) -> None:
    records = ledger_store.store.records
    task_id = entry.task.task_id
    if not (paths := dict.fromkeys(normal(ledger_store, path) for path in files if path)):
        return
    ledger_store.store.database.one_at_a_time()  # or two claims could each miss the other's files
    known = (records.get(ledger_store.scope, "touched", task_id) or {"files": []})["files"]
    shared = defaultdict(list)
    for path in sorted(paths.keys() - set(known)):
        for other in records.about(ledger_store.scope, "touch", json.dumps(path), MAX_PAIRS):
            shared[other["task"], other["agent"]].append(path)
        touched = {"task": task_id, "agent": agent_id}
        records.put(ledger_store.scope, "touch", json.dumps([task_id, path]), touched, json.dumps(path))
    records.put(ledger_store.scope, "touched", task_id, {"files": list(dict.fromkeys([*known, *paths]))})
    for (other_id, other_agent), common in shared.items():
        _raise(ledger_store, entry, other_id, [other_agent, agent_id], common)


def forget(ledger_store: LedgerStore, entry: Entry) -> None:
    records = ledger_store.store.records
    task_id = entry.task.task_id
    if touched := records.get(ledger_store.scope, "touched", task_id):
        for path in touched["files"]:
            records.remove(ledger_store.scope, "touch", json.dumps([task_id, path]))
        records.remove(ledger_store.scope, "touched", task_id)


def _raise(ledger_store: LedgerStore, entry: Entry, other_id: str, agents: list[str], files: list[str]) -> None:
    task = entry.task
    records = ledger_store.store.records
    pair = json.dumps(sorted([task.task_id, other_id]))
    earlier = records.get(ledger_store.scope, "overlap", pair)
    conflict = ledger_store.get(Conflict, earlier["id"]) if earlier else None
    if not conflict or conflict.resolved:
        conflict = Conflict(plan_id=task.plan_id, task_id=task.task_id, source=SOURCE, description="")
    conflict.involved_agents = list(dict.fromkeys(conflict.involved_agents + agents))
    conflict.involved_files = list(dict.fromkeys(conflict.involved_files + files))[:MAX_LISTED]
    conflict.description = f"Tasks {other_id} and {task.task_id} both touch {listing(conflict.involved_files)}."
    ledger_store.put(conflict.conflict_id, conflict, conflict.task_id or "")
    records.put(ledger_store.scope, "overlap", pair, {"id": conflict.conflict_id}, other_id)
    ledger_store.announce("conflict", "conflict_recorded", conflict_id=conflict.conflict_id)


def conflicts_of(ledger_store: LedgerStore, task_id: str) -> list[Conflict]:
    """Those that name the task, and the overlaps that it is the other side of."""
    records = ledger_store.store.records
    own = [revive(Conflict, data) for data in records.about(ledger_store.scope, Conflict.__name__, task_id)]
    others = (ledger_store.get(Conflict, each["id"]) for each in records.about(ledger_store.scope, "overlap", task_id))
    return own + [each for each in others if each and each not in own]
