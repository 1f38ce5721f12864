"""What an adapter does with an event that it cannot read."""

import asyncio
import json

import pytest

from stretto.agents.adapters.acp import Acp
from stretto.agents.adapters.claude import Claude
from stretto.agents.adapters.codex import Codex
from stretto.agents.adapters.stream import MAX_FAULTS
from stretto.agents.agent import Access, Agent, Request
from stretto.store.logs import Log
from stretto.store.redaction import Masker


def fed(kind, folder, *events):
    """The adapter after these events, and the outcome of its turn if that has ended."""

    async def feed():
        with Log(folder / "output", Masker()) as log:
            request = Request("A prompt", folder, folder, False, None)
            adapter = kind(Agent("one", "test", "cli"), Access({}, "billed", ""), request, log)
            for event in events:
                adapter.feed(f"{json.dumps(event)}\n".encode())
            return adapter, adapter._outcome.result() if adapter._outcome.done() else None

    return asyncio.run(feed())


@pytest.mark.parametrize(
    ("kind", "event", "cause"),
    [
        (Acp, {"id": "session/new", "result": {}}, "sessionId"),
        (Acp, {"id": 7, "method": "session/request_permission", "params": {}}, "options"),
        (Codex, {"id": "thread/start", "result": {}}, "thread"),
        (Claude, {"type": "result", "errors": [1]}, "TypeError"),
    ],
)
def test_one_that_the_turn_depends_on_fails_it_at_once(tmp_path, kind, event, cause):
    _, outcome = fed(kind, tmp_path, event)
    assert outcome.failure == "crash" and cause in outcome.detail


def test_others_are_noted_up_to_a_limit_and_the_turn_goes_on(tmp_path):
    odd = [{"type": "assistant"}] * (MAX_FAULTS + 1)
    adapter, outcome = fed(Claude, tmp_path, "no event", *odd, {"type": "result", "result": "Done."})
    assert outcome.answer == "Done."
    assert adapter.faults == ["A line of its output could not be read (KeyError: 'message')"] * MAX_FAULTS
