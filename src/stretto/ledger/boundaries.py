"""Path limits: which files an agent may change, judged on the real diff where there is one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stretto.core.errors import Invalid, StrettoError
from stretto.core.text import listing
from stretto.ledger import conflicts, overlaps
from stretto.ledger.ledger_store import Entry, LedgerStore
from stretto.ledger.objects import AgentCard, Conflict, Handoff, Severity
from stretto.store.ledgers import Claim
from stretto.store.tasks import Filter

if TYPE_CHECKING:
    from stretto.ledger.diffs import Diff

MAX_SURVEYED = 16  # other agents' checkouts that are looked at for overlaps


class PathLimits(NamedTuple):
    allowed: Sequence[str]
    forbidden: Sequence[str]

    @classmethod
    def of(cls, ledger_store: LedgerStore, agent_id: str | None) -> "PathLimits":
        def globs(*typed: str) -> list[str]:
            parts = (part.strip() for each in typed for part in each.split(","))
            return [overlaps.normal(ledger_store, part).lstrip("/") for part in parts if part]

        card = ledger_store.get(AgentCard, agent_id or "") or AgentCard(agent_id="", name="")
        policy = ledger_store.policy
        return cls(
            globs(*card.allowed_paths, *policy.allowed_paths), globs(*card.forbidden_paths, *policy.forbidden_paths)
        )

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
    """What an agent's checkout shows of its work.

    `files` are the agent's, as far as can be told. They are this task's too, unless the checkout is `shared`.
    """

    files: list[str]
    commit: str | None = None
    shared: bool = False
    unclear: Sequence[str] = ()  # another agent in the checkout may have changed them, but has not said so
    elsewhere: Sequence[tuple[Claim, list[str]]] = ()  # what other active tasks have changed in their own checkouts
    diff: "Diff | None" = None


def look(
    ledger_store: LedgerStore, entry: Entry, claim: Claim, commit: str | None, *, anyway: bool = False
) -> Seen | None:
    """None if there is no real diff. A server's checkout counts for its clients only if it is looked at `anyway`."""
    if not (checkout := ledger_store.site.checkout) and commit:
        raise Invalid(f"{ledger_store.site.project} is no git repository, so no commit can be judged; leave it out.")
    if not checkout or not (commit or anyway or not ledger_store.elsewhere):
        return None
    from stretto.ledger.diffs import observe  # which loads asyncio

    if not (diff := observe(ledger_store, checkout, claim, commit, _upstream(ledger_store, entry))):
        return None
    if not diff.files:
        return Seen([], diff.commit, diff=diff)
    active = ledger_store.store.ledgers.due(ledger_store.scope, float("inf"))
    neighbours = [] if commit else _neighbours(ledger_store, claim, active)
    others = [(each, PathLimits.of(ledger_store, each.owner)) for each in neighbours if each.owner != claim.owner]
    own = [path for path in diff.files if all(limits.violations([path]) for _, limits in others)]
    clear = {*own, *(path for other, _ in others for path in _declared(ledger_store, other))}
    invited = [limits for _, limits in others if limits.allowed]
    unclear = [path for path in diff.files if path not in clear and all(each.violations([path]) for each in invited)]
    return Seen(own, diff.commit, bool(neighbours), unclear, list(_survey(ledger_store, claim, active)), diff)


def _survey(ledger_store: LedgerStore, claim: Claim, active: list[Claim]) -> Iterator[tuple[Claim, list[str]]]:
    """Of the tasks that have a checkout to themselves."""
    from stretto.ledger.diffs import observe

    uses = Counter(each.facts["checkout"] for each in active)
    del uses[None], uses[str(ledger_store.site.checkout)]
    for other in [each for each in active if uses[each.facts["checkout"]] == 1 and each.id != claim.id][:MAX_SURVEYED]:
        with suppress(OSError, StrettoError):  # its checkout may be gone
            upstream = _upstream(ledger_store, ledger_store.entry(other.facts["task"]))
            if diff := observe(ledger_store, Path(other.facts["checkout"] or ""), other, None, upstream):
                yield other, diff.files


def note(ledger_store: LedgerStore, entry: Entry, agent_id: str, seen: Seen) -> None:
    """Within a transaction: file the conflicts that a look has shown, apart from violations."""
    for other, files in seen.elsewhere:
        if ledger_store.store.ledgers.claim(other.id).expires_at is not None:
            overlaps.touch(ledger_store, ledger_store.entry(other.facts["task"]), other.owner, files)
    overlaps.touch(ledger_store, entry, agent_id, () if seen.shared else seen.files)
    if doubtful := [path for path in seen.unclear if PathLimits.of(ledger_store, agent_id).violations([path])]:
        text = (
            f"{listing(doubtful)} changed in a shared checkout. {agent_id} may not do that, and nobody says they did."
        )
        _file(ledger_store, entry, agent_id, "path_unattributed", "non_blocking", text, doubtful)


def judge(ledger_store: LedgerStore, entry: Entry, agent_id: str, files: Sequence[str]) -> list[str]:
    """Within a transaction. The violations, of which it files a conflict."""
    paths = list(dict.fromkeys(overlaps.normal(ledger_store, path) for path in files))
    if violations := PathLimits.of(ledger_store, agent_id).violations(paths):
        text = f"{agent_id} changed files outside its path limits: {listing(violations)}."
        _file(ledger_store, entry, agent_id, "path_violation", "blocking", text, files)
    return violations


def _file(
    ledger_store: LedgerStore,
    entry: Entry,
    agent_id: str,
    source: str,
    severity: Severity,
    text: str,
    files: Sequence[str],
) -> None:
    task = entry.task
    if not any(
        each.description == text and not each.resolved for each in overlaps.conflicts_of(ledger_store, task.task_id)
    ):
        conflict = Conflict(
            plan_id=task.plan_id, task_id=task.task_id, source=source, severity=severity, description=text
        )
        conflict.involved_agents = [agent_id]
        conflict.involved_files = list(files[: overlaps.MAX_LISTED])
        conflicts.record(ledger_store, conflict)


def _upstream(ledger_store: LedgerStore, entry: Entry) -> list[str]:
    dependencies = filter(None, map(ledger_store.find, entry.task.depends_on))
    return [each.notes["commit"] for each in dependencies if each.notes.get("commit")]


def _declared(ledger_store: LedgerStore, claim: Claim) -> list[str]:
    task = ledger_store.entry(claim.facts["task"]).task
    handoff = ledger_store.get(Handoff, claim.facts["task"])
    return [overlaps.normal(ledger_store, path) for path in (*task.files, *(handoff.changed_files if handoff else ()))]


def _neighbours(ledger_store: LedgerStore, claim: Claim, active: list[Claim]) -> list[Claim]:
    """The claims on other tasks that have been held in this checkout since this one began."""
    origin = claim.facts["origin"]
    ledgers = ledger_store.store.ledgers
    changed = list(ledger_store.store.tasks.where(ledger_store.scope, Filter(after=origin["position"])))
    ended = [ledgers.claim(row.run_id) for row in changed if row.run_id and row.data["changed"] > origin["at"]]
    return [
        other
        for other in (*active, *ended)
        if other.facts["task"] != claim.facts["task"] and other.facts["checkout"] == str(ledger_store.site.checkout)
        if other.expires_at is not None or other.updated_at > origin["at"]
    ]


def _matches(path: str, pattern: str) -> bool:
    """As in MAC, `*` also matches `/`. A folder stands for all that is in it, and `**/` may stand for none."""
    globs = {pattern, pattern.replace("**/", "")}
    return pattern == "." or any(fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*") for glob in globs)
