"""Two active tasks that touch the same files raise a conflict, one for each pair."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable

from stretto.core.text import listing
from stretto.core.validation import revive
from stretto.ledger.ledger_store import Book, Entry
from stretto.ledger.objects import Conflict

SOURCE = "file_overlap"
MAX_LISTED = 1000
MAX_PAIRS = 20  # that one file raises for one task


def normal(book: Book, path: str) -> str:
    """From the repository's root, however it was typed."""
    path = posixpath.normpath(path.replace("\\", "/"))
    for root in filter(None, (book.site.checkout, book.site.project)) if path.startswith("/") else ():
        path = path.removeprefix(f"{root}/")
    return path


def touch(book: Book, entry: Entry, agent_id: str, files: Iterable[str]) -> None:
    records, task_id = book.store.records, entry.task.task_id
    if not (paths := dict.fromkeys(normal(book, path) for path in files if path)):
        return
    book.store.database.one_at_a_time()  # or two claims could each miss the other's files
    known = (records.get(book.scope, "touched", task_id) or {"files": []})["files"]
    shared = defaultdict(list)
    for path in sorted(paths.keys() - set(known)):
        for other in records.about(book.scope, "touch", json.dumps(path), MAX_PAIRS):
            shared[other["task"], other["agent"]].append(path)
        touched = {"task": task_id, "agent": agent_id}
        records.put(book.scope, "touch", json.dumps([task_id, path]), touched, json.dumps(path))
    records.put(book.scope, "touched", task_id, {"files": list(dict.fromkeys([*known, *paths]))})
    for (other_id, other_agent), common in shared.items():
        _raise(book, entry, other_id, [other_agent, agent_id], common)


def forget(book: Book, entry: Entry) -> None:
    records, task_id = book.store.records, entry.task.task_id
    if touched := records.get(book.scope, "touched", task_id):
        for path in touched["files"]:
            records.remove(book.scope, "touch", json.dumps([task_id, path]))
        records.remove(book.scope, "touched", task_id)


def _raise(book: Book, entry: Entry, other_id: str, agents: list[str], files: list[str]) -> None:
    task, records = entry.task, book.store.records
    pair = json.dumps(sorted([task.task_id, other_id]))
    earlier = records.get(book.scope, "overlap", pair)
    conflict = book.get(Conflict, earlier["id"]) if earlier else None
    if not conflict or conflict.resolved:
        conflict = Conflict(plan_id=task.plan_id, task_id=task.task_id, source=SOURCE, description="")
    conflict.involved_agents = list(dict.fromkeys(conflict.involved_agents + agents))
    conflict.involved_files = list(dict.fromkeys(conflict.involved_files + files))[:MAX_LISTED]
    conflict.description = f"Tasks {other_id} and {task.task_id} both touch {listing(conflict.involved_files)}."
    book.put(conflict.conflict_id, conflict, conflict.task_id or "")
    records.put(book.scope, "overlap", pair, {"id": conflict.conflict_id}, other_id)
    book.announce("conflict", "conflict_recorded", conflict_id=conflict.conflict_id)


def conflicts_of(book: Book, task_id: str) -> list[Conflict]:
    """Those that name the task, and the overlaps that it is the other side of."""
    records = book.store.records
    own = [revive(Conflict, data) for data in records.about(book.scope, Conflict.__name__, task_id)]
    others = (book.get(Conflict, each["id"]) for each in records.about(book.scope, "overlap", task_id))
    return own + [each for each in others if each and each not in own]
