"""Who did what. A change to a ledger is in that ledger's journal, and every other is a record here."""

import heapq
import os
import time
from collections import deque
from collections.abc import Iterator
from typing import Literal, cast

from stretto.core.caller import CALLER
from stretto.core.events import Event
from stretto.core.validation import Count, Shape, Text
from stretto.store.redaction import Masker, users_secrets
from stretto.store.store import Store

KIND = "change"
BATCH = 1000
Outcome = Literal["begun", "done", "failed"]
SUBJECTS = ("task_id", "plan_id", "conflict_id", "agent_id")  # of a ledger's event, the first that it has


class Change(Shape):
    """One entry of the audit trail.

    `subject` is a token's name, a fork's id, or the id of a task, plan, conflict or agent in a `project`.
    """

    at: float
    by: str
    verb: str
    run: str | None = None
    subject: str | None = None
    project: str | None = None
    outcome: Outcome = "done"


def record(store: Store, verb: str, outcome: Outcome = "done", **about: str | None) -> str:
    """Returns the record's id."""
    named = Masker(users_secrets()).value(about)
    change = Change(at=time.time(), by=CALLER.get() or _user(), verb=verb, outcome=outcome, **named)
    with store.transaction():
        store.records.put("", KIND, id := os.urandom(16).hex(), vars(change))
    return id


def settle(store: Store, id: str, outcome: Outcome, **about: str | None) -> None:
    """Say how a change that was begun has ended."""
    with store.transaction():
        store.records.update("", KIND, id, (store.records.get("", KIND, id) or {}) | about | {"outcome": outcome})


def changes(store: Store, by: Text | None = None, limit: Count | None = None) -> list[Change]:
    """List who changed what over HTTP, and who created and revoked tokens, oldest first. `limit` keeps the last."""
    ledgers = [_of_ledger(store, each["scope"], each["project"]) for each in store.records.all("", "ledger")]
    others = (Change(**each) for each in store.records.all("", KIND))
    every = heapq.merge(others, *ledgers, key=lambda each: each.at)
    return list(deque((each for each in every if by is None or each.by.lower() == by.lower()), limit))


def _of_ledger(store: Store, scope: str, project: str) -> Iterator[Change]:
    after = 0
    while batch := cast(list[Event], store.events(scope, after=after, most=BATCH)):
        after = batch[-1].seq
        for event in batch:
            if by := event.data.get("by"):
                subject = next(filter(None, map(event.data.get, SUBJECTS)), None)
                yield Change(at=event.at, by=by, verb=event.data["action"], subject=subject, project=project)


def _user() -> str:
    """Of this machine, in a form that no token's name can have."""
    import psutil

    return f"local:{psutil.Process().username()}"
