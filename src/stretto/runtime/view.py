"""The run object: what every surface shows of a run. Reading it changes nothing."""

from stretto.core.events import Json
from stretto.core.outcomes import LIVE, Status, total_usage
from stretto.runtime.identity import alive
from stretto.store.store import RunRow, Store

_DEFAULT_FACTS: Json = {
    **dict.fromkeys(("reason", "message", "next_step", "branch", "commit", "answer")),
    "rounds": 0,
    "verified": False,
}


def status_of(store: Store, run: RunRow) -> Status:
    if run.status not in LIVE:
        return run.status
    if not (run.owner and alive(run.owner)):
        return "interrupted"
    return "paused" if store.control(run.id) == "pause" else run.status


def describe(store: Store, run_id: str) -> Json:
    run = store.get(run_id)
    status = status_of(store, run)
    if status == "interrupted":  # its process may instead have ended the run, and exited, since the row was read
        run = store.get(run_id)
        status = status_of(store, run)
    children = store.children(run.id)
    facts = _DEFAULT_FACTS | run.facts
    for child in children:
        facts |= child.facts.get("of_parent", {})  # what a child did to its parent's work, such as landing it
    facts.pop("of_parent", None)
    if status == "interrupted":
        facts |= {
            "message": "The process that drove this run ended before the run did.",
            "next_step": f"`stretto resume {run.id}` goes on from the last finished step.",
        }
    return {
        "id": run.id,
        "kind": run.kind,
        "goal": run.goal,
        "status": status,
        **facts,
        "amendments": [{"text": sent.text, "state": sent.state} for sent in store.messages(run.id, "interjection")],
        "usage": total_usage(store.spend(run.id)),
        "children": [{"id": child.id, "kind": child.kind, "status": status_of(store, child)} for child in children],
        "parent": run.parent_id,
        "limits": run.limits,
        "elapsed": round(run.elapsed, 3),
        "created_at": run.created_at,
        "logs": str(store.home.logs(run.id)),
    }
