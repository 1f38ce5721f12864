"""Path limits: which files an agent may change, judged on the real diff where there is one."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from stretto.core.text import listing
from stretto.ledger import conflicts, overlaps
from stretto.ledger.book import Book, Entry
from stretto.ledger.objects import AgentCard, Conflict
from stretto.store.ledgers import Claim
from stretto.store.tasks import Filter

SOURCE = "path_violation"


class Limits(NamedTuple):
    allowed: Sequence[str]
    forbidden: Sequence[str]

    @classmethod
    def of(cls, book: Book, agent_id: str | None) -> "Limits":
        card, policy = book.get(AgentCard, agent_id or "") or AgentCard(agent_id="", name=""), book.policy
        return cls([*card.allowed_paths, *policy.allowed_paths], [*card.forbidden_paths, *policy.forbidden_paths])

    @property
    def any(self) -> bool:
        return bool(self.allowed or self.forbidden)

    def violations(self, files: Iterable[str]) -> list[str]:
        found = []
        for path in files:
            found += [f"forbidden:{path}:{pattern}" for pattern in self.forbidden if _matches(path, pattern)]
            if self.allowed and (path.startswith("../") or not any(_matches(path, each) for each in self.allowed)):
                found.append(f"not_allowed:{path}")
        return found


class Seen(NamedTuple):
    """`files` are the agent's, as far as can be told. They are this task's too, unless the checkout is `shared`."""

    files: list[str]
    shared: bool = False
    commit: str | None = None


def look(book: Book, entry: Entry, claim: Claim, commit: str | None, *, anyway: bool = False) -> Seen | None:
    """None if there is no real diff. A server's checkout counts for its clients only if it is looked at `anyway`."""
    if not commit and not (book.site.checkout and (anyway or not book.elsewhere)):
        return None
    from stretto.ledger.diffs import observe  # which loads asyncio

    if not (diff := observe(book, claim, commit)):
        return None
    neighbours = _neighbours(book, claim) if diff.files and not commit else set()
    others = [Limits.of(book, agent_id) for agent_id in neighbours - {claim.owner}]
    own = [path for path in diff.files if all(limits.violations([path]) for limits in others)]
    return Seen(own, bool(neighbours), diff.commit)


def judge(book: Book, entry: Entry, agent_id: str, files: Sequence[str]) -> list[str]:
    """Within a transaction. The violations, of which it files a conflict."""
    paths = list(dict.fromkeys(overlaps.normal(book, path) for path in files))
    violations, task = Limits.of(book, agent_id).violations(paths), entry.task
    if violations:
        conflict = Conflict(
            plan_id=task.plan_id,
            task_id=task.task_id,
            source=SOURCE,
            severity="blocking",
            description=f"{agent_id} changed files outside its path limits: {listing(violations)}.",
            involved_agents=[agent_id],
            involved_files=list(files[: overlaps.MAX_LISTED]),
        )
        known = overlaps.conflicts_of(book, task.task_id)
        if not any(each.description == conflict.description and not each.resolved for each in known):
            conflicts.record(book, conflict)
    return violations


def _neighbours(book: Book, claim: Claim) -> set[str]:
    """The agents that have held other tasks in this checkout since the claim began."""
    origin, ledgers = claim.facts["origin"], book.store.ledgers
    changed = book.store.tasks.where(book.scope, Filter(after=origin["position"]))
    ended = [ledgers.claim(row.run_id) for row in list(changed) if row.run_id and row.data["changed"] > origin["at"]]
    return {
        other.owner
        for other in (*ledgers.due(book.scope, float("inf")), *ended)
        if other.facts["task"] != claim.facts["task"] and other.facts["checkout"] == str(book.site.checkout)
        if other.expires_at is not None or other.updated_at > origin["at"]
    }


def _matches(path: str, pattern: str) -> bool:
    """As in MAC, `*` also matches `/`. A folder stands for all that is in it."""
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*")
