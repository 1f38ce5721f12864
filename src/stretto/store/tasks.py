"""Tasks: wanted outcomes with dependencies. Each counts what it still waits for, so finding a ready one is a lookup."""

import json
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from stretto.core.events import Json
from stretto.store.database import Database

TaskStatus = Literal["proposed", "running", "completed", "waived", "failed", "cancelled"]
MET: tuple[TaskStatus, ...] = ("completed", "waived")  # a waived task failed, but was allowed to


class NewTask(NamedTuple):
    id: str
    data: Json
    dependencies: Sequence[str] = ()
    target: str = ""  # the agent that it is meant for


class Task(NamedTuple):
    scope: str  # the run that it belongs to
    id: str
    status: TaskStatus
    target: str
    blockers: int
    attempts: int
    run_id: str | None  # the latest attempt
    data: Json


class Tasks:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def add(self, scope: str, task: NewTask) -> bool:
        """Within a transaction. False if the id is taken. A dependency may be added later."""
        needs = set(task.dependencies)
        blockers = sum(not ((other := self.find(scope, id)) and other.status in MET) for id in needs)
        added = self._query(
            "INSERT INTO tasks SELECT ?, ?, coalesce(max(position), 0) + 1, 'proposed', ?, ?, 0, NULL, ? "
            "FROM tasks WHERE scope = ? ON CONFLICT DO NOTHING RETURNING id",
            *(scope, task.id, task.target, blockers, json.dumps(task.data), scope),
        )
        for dependency in needs if added else ():
            self._query("INSERT INTO dependencies VALUES (?, ?, ?)", scope, dependency, task.id)
        return bool(added)

    def all(self, scope: str) -> list[Task]:
        return self._select("scope = ? ORDER BY position", scope)

    def find(self, scope: str, id: str) -> Task | None:
        return next(iter(self._select("scope = ? AND id = ?", scope, id)), None)

    def attempted_by(self, run_id: str) -> Task | None:
        return next(iter(self._select("run_id = ?", run_id)), None)

    def next_ready(self, scope: str, not_for: Collection[str] = (), *, begun_only: bool = False) -> Task | None:
        condition = "scope = ? AND status = 'proposed' AND blockers = 0" + " AND target != ?" * len(not_for)
        condition += " AND attempts > 0" * begun_only
        return next(iter(self._select(f"{condition} ORDER BY position LIMIT 1", scope, *not_for)), None)

    def start(self, task: Task, run_id: str) -> Task:
        task = task._replace(status="running", run_id=run_id, attempts=task.attempts + (run_id != task.run_id))
        self._query(
            "UPDATE tasks SET status = 'running', run_id = ?, attempts = ? WHERE scope = ? AND id = ?",
            *(run_id, task.attempts, task.scope, task.id),
        )
        return task

    def set_status(self, task: Task, status: TaskStatus) -> None:
        """`task` is as it stands in this transaction."""
        self._query("UPDATE tasks SET status = ? WHERE scope = ? AND id = ?", status, task.scope, task.id)
        if change := (task.status in MET) - (status in MET):
            self._query(
                "UPDATE tasks SET blockers = blockers + ? WHERE scope = ? "
                "AND id IN (SELECT task FROM dependencies WHERE scope = ? AND dependency = ?)",
                *(change, task.scope, task.scope, task.id),
            )

    def _select(self, clause: str, *parameters: object) -> list[Task]:
        rows = self._query(f"SELECT {', '.join(Task._fields)} FROM tasks WHERE {clause}", *parameters)
        return [Task._make([*row[:-1], json.loads(row[-1])]) for row in rows]
