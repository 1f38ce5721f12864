"""One project's ledger in the store: what every operation reads and writes through."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from stretto.core.caller import CALLER
from stretto.core.errors import NotFound
from stretto.core.events import Json
from stretto.core.text import one_line
from stretto.core.validation import Shape, bounded, brief, revive
from stretto.ledger.location import LedgerLocation
from stretto.ledger.objects import Status, Task, stamp
from stretto.store import tasks
from stretto.store.database import EVERY, Page
from stretto.store.ledgers import Claim
from stretto.store.redaction import Masker, users_secrets
from stretto.store.store import Store

if TYPE_CHECKING:
    from stretto.core.journal import LedgerEventKind

S = TypeVar("S", bound=Shape)
WHOLE_FILE = ""  # in place of a project, for a store that holds a single ledger


@dataclass(frozen=True)
class Policy:
    """What a ledger requires before a task counts as completed, and its limits."""

    require_review: bool = False
    require_path_check: bool = False
    require_observed: bool = False
    reviewer_capability: str | None = None
    max_retry_count: int = 3
    allowed_paths: tuple[str, ...] = ()
    forbidden_paths: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()  # the project's own
    allow_commands: bool = False  # from remote clients


class Checked(NamedTuple):
    """What Stretto saw when it ran a task's checks."""

    run: Mapping[str, Any]
    passed: bool
    needs_review: str | None  # why, if they pass only on terms that the work itself changed
    message: str
    ran_nothing: str | None = None  # why, if they pass and verify nothing


@dataclass
class Entry:
    """A task with its row, whose data also has what the ledger knows of it besides."""

    row: tasks.Task
    task: Task

    @classmethod
    def of(cls, row: tasks.Task) -> "Entry":
        return cls(row, revive(Task, row.data["task"]))

    @property
    def notes(self) -> Json:
        return self.row.data


@dataclass
class LedgerStore:
    """The policy is read only when it is needed, since a claim needs none and a configuration is slow to load."""

    store: Store
    scope: str
    site: LedgerLocation
    read_policy: Callable[[], Policy]
    # Runs commands on a commit, or else on the checkout as it stands, held to the tests of a base.
    run_checks: Callable[["LedgerStore", Task, Sequence[str], str, str | None], Checked] | None = None
    say: Callable[[str], object] = str  # progress, for a person who waits
    remote: bool = False  # it serves clients, which may supply no commands
    elsewhere: bool = False  # and they do not work in this checkout

    @cached_property
    def policy(self) -> Policy:
        return self.read_policy()

    @cached_property
    def masker(self) -> Masker:
        return Masker(users_secrets())

    def now(self) -> float:
        """By the store's clock, since the clocks of those who share it may differ."""
        return self.store.database.now()

    # Tasks

    def find(self, task_id: str) -> Entry | None:
        return (row := self.store.tasks.find(self.scope, task_id)) and Entry.of(row)

    def entry(self, task_id: str) -> Entry:
        if entry := self.find(task_id):
            return entry
        raise NotFound(f"There is no task {one_line(task_id)!r} here; `stretto ledger board` lists the tasks.")

    def entries(self, only: tasks.Filter, page: Page = EVERY) -> Iterator[Entry]:
        return map(Entry.of, self.store.tasks.where(self.scope, only, page))

    def claim_on(self, entry: Entry) -> Claim | None:
        """The latest, which may have ended."""
        return self.store.ledgers.claim(entry.row.run_id) if entry.row.run_id else None

    def save(self, entry: Entry, *, lapsed: bool = False) -> Task:
        """A task that has `lapsed` shows as failed, but may be claimed again."""
        task = entry.task
        was = entry.row.status
        task.updated_at = stamp()
        entry.notes["task"] = self.storable(task)
        entry.notes["changed"] = self.now()
        target = task.fallback_agent_id if lapsed else task.target_agent_id
        row = entry.row._replace(status="lapsed" if lapsed else stored(task.status), target=target or "")
        entry.row = self.store.tasks.replace(was, row)
        return Entry.of(entry.row).task

    def move(self, entry: Entry, status: Status, action: str, agent_id: str, message: str = "") -> Task:
        was = entry.task.status
        entry.task.status = status
        self.audit(entry.task, action, agent_id, message, from_status=was, to_status=status)
        return self.save(entry)

    # The journal

    def audit(self, task: Task, action: str, agent_id: str, message: str = "", **more: object) -> None:
        data = {"task_id": task.task_id, "agent_id": agent_id, "action": action, **more}
        data |= self.storable({"message": message}) if message else {}
        self._journal("audit", task.trace_id, data)

    def announce(self, kind: "LedgerEventKind", action: str, **data: object) -> None:
        """What is about no one task, and so on no audit trail."""
        self._journal(kind, None, {"action": action, **data})

    def _journal(self, kind: "LedgerEventKind", trace: str | None, data: Json) -> None:
        by = {"by": caller} if (caller := CALLER.get()) else {}
        self.store.ledgers.journal(self.scope, self.now(), kind, trace, data | by)

    # Records

    def get(self, shape: type[S], id: str) -> S | None:
        data = self.store.records.get(self.scope, shape.__name__, id)
        return None if data is None else revive(shape, data)

    def all(self, shape: type[S]) -> list[S]:
        return [revive(shape, data) for data in self.store.records.all(self.scope, shape.__name__)]

    def put(self, id: str, record: S, subject: str = "") -> S:
        self.store.records.put(self.scope, type(record).__name__, id, data := self.storable(record), subject)
        return revive(type(record), data)

    def storable(self, value: Shape | Json) -> Json:
        """Within the limits, and with its secrets masked."""
        text = bounded(data := brief(value))
        return data if self.masker.text(text) == text else self._masked(data)  # type: ignore[no-any-return]

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            ids = ("task_id", "trace_id", "plan_id", "conflict_id", "depends_on")
            return {key: each if key in ids else self._masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._masked, value))
        return self.masker.text(value) if isinstance(value, str) else value


def scope_of(store: Store, site: LedgerLocation, own_file: bool) -> str:
    """A store has a ledger for each project, unless it was first used as one ledger's `own_file`.

    In a shared store a project is known by its origin, so that its clones have one ledger. One that was begun under
    the project's path, before it had an origin or before the store was shared, becomes that origin's.
    """
    project = site.project
    records = store.records
    path = ascii(str(project))
    origin = store.home.url and site.origin()
    key = ascii(origin) if origin else path

    def find() -> str | None:
        found = (records.get("", "ledger", each) for each in (WHOLE_FILE, key))
        return next((each["scope"] for each in found if each), None)

    if scope := find():
        return scope
    if not project.is_dir():
        raise NotFound(f"The project folder {project} does not exist and has no ledger; check its path.")
    with store.transaction():
        if scope := find():
            return scope
        others = len(list(records.all("", "ledger")))
        if (begun := records.get("", "ledger", path)) and "origin" not in begun:
            records.put("", "ledger", path, begun | {"origin": origin})
            scope = str(begun["scope"])
        else:
            store.ledgers.create(scope := f"ledger:{others + 1}", time.time())
        records.put(
            "", "ledger", WHOLE_FILE if own_file and not others else key, {"scope": scope, "project": str(project)}
        )
    return scope


def stored(status: Status) -> tasks.TaskStatus:
    """In a ledger, what depends on a cancelled task goes on without it."""
    return "waived" if status == "cancelled" else status


def page_of(limit: int | None, offset: int) -> Page:
    return Page(limit or EVERY.limit, offset)


def paged(items: list[S], limit: int | None, offset: int) -> list[S]:
    return items[offset:][:limit]
