"""A streaming CLI counts as silent only when it prints nothing and none of its tools runs."""

import pytest
from support.adapters import fed

from stretto.agents.adapters.acp import Acp
from stretto.agents.adapters.codex import Codex


def codex(method, kind):
    item = {"id": "1", "type": kind, "command": "make"}
    return {"method": f"item/{method}", "params": {"threadId": "s1", "item": item}}


def acp(kind, **fields):
    return {"method": "session/update", "params": {"update": {"sessionUpdate": kind, "toolCallId": "1", **fields}}}


ASKS_FIRST = {
    "id": 1,
    "method": "session/request_permission",
    "params": {"toolCall": {"toolCallId": "1"}, "options": []},
}


@pytest.mark.parametrize("kind, events, is_working", [
    (Codex, [codex("started", "commandExecution")], True),
    (Codex, [codex("started", "commandExecution"), codex("completed", "commandExecution")], False),
    (Codex, [codex("started", "reasoning")], False),
    (Acp, [acp("tool_call"), acp("tool_call_update", title="make")], True),
    (Acp, [ASKS_FIRST], True),
    (Acp, [acp("tool_call"), acp("tool_call_update", status="failed"), acp("tool_call_update")], False),
])  # fmt: skip
def test_after_its_last_event_it_is_at_work_only_if_a_tool_is(tmp_path, kind, events, is_working):
    adapter, _ = fed(kind, tmp_path, *events)
    assert (adapter.faults, adapter.shows_life(), adapter.shows_life()) == ([], True, is_working)
