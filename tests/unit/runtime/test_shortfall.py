"""A result that lacks parts, or a confirmed answer, says so wherever it is shown."""

import pytest

from stretto.app.notify import messages
from stretto.app.views import dashboard, reports, run_details
from stretto.assistant.actions import ending
from stretto.cli.output import render
from stretto.core.events import Event
from stretto.runtime import driver, steering
from stretto.runtime.shortfall import shortfall_of
from stretto.runtime.view import describe
from stretto.store.store import NewRun
from stretto.store.tasks import NewTask
from stretto.tui import cockpit

WORK = {
    "branch": "stretto/job",
    "base": "a" * 40,
    "commit": "b" * 40,
    "verified": True,
    "phases": ["dev"],
    "check_commands": ["make test"],
    "hidden_checks": 0,
    "passed_before": False,
    "self_reviewed": False,
}
SWARM = {"branches": [], "answer": "It is 42."}


def finished(store, id, kind, facts, parent=None, spec=None):
    store.release(driver.create(store, NewRun(id, kind, "A goal", spec or {}, {}, facts, parent)))
    assert steering.end_undriven(store, store.get(id), "done", "Done.", {})
    return store.get(id)


def add_part(store, run_id, name, status, facts=None, needs=()):
    """With `facts`, it has been attempted."""
    store.tasks.add(run_id, NewTask(name, {"goal": name}, needs))
    task = store.tasks.find(run_id, name)
    if facts is not None:
        task = store.tasks.start(task, finished(store, f"{run_id}.{name}", "stage", facts, run_id).id)
    store.tasks.set_status(task, status)


def surfaces(store, row):
    """The first line of each, and the whole."""
    run = describe(store, row.id)
    receipt = reports.receipt(store, row.id)
    notice = messages.notice_of(row, Event(1, 0, "ended", None, {"status": "done"}), shortfall_of(store, row))
    line = dashboard.line(store, row)
    return {
        "summary": render.summary(run),
        "receipt": reports.render(receipt, "md"),
        "page": reports.render(receipt, "html").partition("<h1>")[2],
        "notification": f"{notice.headline}\n{notice.body}",
        "assistant": ending(store, row.id, row),
        "cockpit": f"{cockpit._cells(line)[1]}\n{line['shortfall']}",
    }


def test_a_graph_that_lacks_stages_is_headed_as_incomplete(store):
    row = finished(store, "job", "pipeline", WORK)
    add_part(store, "job", "api", "completed", {})
    add_part(store, "job", "db", "cancelled")
    add_part(store, "job", "ui", "proposed", needs=["db"])
    add_part(store, "job", "docs", "waived", {})
    lacks = "The result lacks 3 of its 4 stages: db (cancelled), ui (blocked), docs (failed)."
    for name, text in surfaces(store, row).items():
        assert "done, incomplete" in text.splitlines()[0], name
        assert lacks in text.replace("\\", ""), name
        assert "Verified." not in text, name
    assert "done, incomplete" in render.table(run_details.recent(store, 5))
    assert describe(store, "job")["incomplete"] is True


def test_a_whole_graph_says_nothing_of_the_kind(store):
    row = finished(store, "job", "pipeline", WORK)
    add_part(store, "job", "api", "completed", {})
    assert not any("incomplete" in text.lower() for text in surfaces(store, row).values())
    assert "**Verified.**" in surfaces(store, row)["receipt"]


@pytest.mark.parametrize(
    "verdicts, label",
    [
        (["confirmed", "unverifiable"], None),
        (["unverifiable", "unverifiable"], "unverified"),
        ([None], "unverified"),
        (["confirmed", "cancelled"], "incomplete"),
        (["cancelled", "cancelled"], "incomplete, unverified"),
    ],
)
def test_a_swarm_is_headed_by_what_it_lacks(store, verdicts, label):
    row = finished(store, "job", "swarm", SWARM)
    for number, verdict in enumerate(verdicts):
        status = "cancelled" if verdict == "cancelled" else "completed"
        add_part(store, "job", f"q{number}", status, {"verdict": verdict})
    assert describe(store, "job")["label"] == label
    for name, text in surfaces(store, row).items():
        assert ("done, " in text.splitlines()[0]) == bool(label), name


def test_a_chain_answers_for_the_graph_within_it(store):
    row = finished(store, "job", "pipeline", WORK | {"mode": "chain"})
    add_part(store, "job", "build", "completed", {})
    add_part(store, "job.build", "db", "cancelled")
    assert shortfall_of(store, row).text.startswith("Stage build is incomplete. The result lacks 1 of its 1 stage: db")


def test_a_plan_with_tasks_left_to_others_is_incomplete(store):
    row = finished(store, "job", "pipeline", WORK | {"plan": "p", "left_to_others": "Left to others: docs."})
    assert shortfall_of(store, row).fields() == {
        "incomplete": True,
        "label": "incomplete",
        "shortfall": "Left to others: docs.",
        "proof_label": None,
    }


@pytest.mark.parametrize(
    "pick, text", [("first", ""), ("judge", "The winner was chosen without slow, which did not finish.")]
)
def test_the_losers_of_a_race_leave_its_result_whole(store, pick, text):
    row = finished(store, "job", "pipeline", WORK | {"winner": "quick"}, spec={"race": pick})
    add_part(store, "job", "quick", "completed", {})
    add_part(store, "job", "slow", "cancelled", {})
    assert (shortfall_of(store, row).label, shortfall_of(store, row).text) == ("", text)
