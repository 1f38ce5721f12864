"""What an adapter does with an event that it cannot read."""

import pytest
from support.adapters import fed

from stretto.agents.adapters.acp import Acp
from stretto.agents.adapters.claude import Claude
from stretto.agents.adapters.codex import Codex
from stretto.agents.adapters.stream import MAX_FAULTS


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
