"""Who may claim which task, and for how long."""

import random
from datetime import datetime

import pytest
from support.rig import on_both, task

from stretto import StateConflict
from stretto.core.caller import on_behalf_of


def ids(tasks):
    return [each["task_id"] if isinstance(each, dict) else each.task_id for each in tasks]


def expiry(ledger, id):
    return datetime.fromisoformat(ledger.lease(id).expires_at).timestamp()


@on_both
def test_commands_and_heartbeats_renew_every_lease_of_their_agent_and_no_other(ledger, clock):
    ledger.submit_many([task("one", ttl_seconds=2), task("two", ttl_seconds=2), task("idle", ttl_seconds=2)])
    for agent in ("busy", "busy", "silent"):
        ledger.claim(agent, "code")
    first = expiry(ledger, "two")
    clock.advance(1)
    ledger.start("one", "busy")
    assert expiry(ledger, "two") > first
    for _ in range(3):
        clock.advance(1)
        ledger.heartbeat("busy")
    assert ledger.task("idle").status == "failed"
    assert (ledger.task("one").status, ledger.task("two").status) == ("running", "accepted")
    assert (ledger.task("idle").error_code, ids(ledger.ready_tasks())) == ("TTL_EXPIRED", ["idle"])
    ledger.heartbeat("silent")
    with pytest.raises(StateConflict, match="has expired"):
        ledger.start("idle", "silent")
    assert ledger.claim("silent", "code").task_id == "idle"
    with pytest.raises(StateConflict, match="epoch 2, not 1"):
        ledger.start("idle", "silent", epoch=1)
    assert ledger.start("idle", "silent", epoch=2).status == "running"


def test_a_long_chain_loads_in_any_order_and_its_cycle_is_refused(ledger):
    chain = [task(f"t{n}", depends_on=[f"t{n - 1}"]) for n in range(1, 3000)]
    random.Random(5).shuffle(chain)
    ledger.submit_many(chain)
    with pytest.raises(StateConflict, match="circular_dependency"):
        ledger.submit(task("t0", depends_on=["t2999"]))
    with pytest.raises(StateConflict, match="circular_dependency"):
        ledger.submit(task("self", depends_on=["self"]))
    assert ledger.ready_tasks() == []
    ledger.submit(task("t0", status="completed"))
    assert ids(ledger.ready_tasks()) == ["t1"]


@on_both
def test_a_claim_honours_capability_target_context_and_then_score_and_priority(ledger):
    special = {"type": "code", "extra": {"required_capability": "docs"}}
    ledger.submit_many(
        [
            task("theirs", target_agent_id="other"),
            task("docs", payload=special),
            task("old", priority=1),
            task("mine", target_agent_id="a"),
            task("urgent", priority=9),
            task("web", project_context="web"),
            task("ops", "ops", priority=10),
            task("plain"),
        ]
    )
    assert ledger.claim("a", "code", project_context="web").task_id == "web"
    assert ids(ledger.claim("a", "code") for _ in range(2)) == ["old", "mine"]
    ledger.observe("a", "docs", "docs", "succeeded", 1)
    assert ids(ledger.claim("a", "", best_effort=True) for _ in range(4)) == ["docs", "ops", "urgent", "plain"]
    assert ledger.claim("a", "code") is None
    assert ids(ledger.tasks(limit=2, offset=1)) == ["web", "old"]
    with pytest.raises(StateConflict, match="meant for 'other'"):
        ledger.accept("theirs", "a")
    assert ledger.reject("theirs", "other", "Not mine").status == "rejected"


def test_a_lease_that_runs_out_is_not_put_down_to_the_client_that_noticed(ledger, clock):
    with on_behalf_of("kim"):
        ledger.submit(task("job", ttl_seconds=1))
        ledger.claim("ann", "code")
        clock.advance(2)
        assert not ledger.lease("job")
    assert [each.by for each in ledger.audit("job")] == ["kim", "kim", None]
