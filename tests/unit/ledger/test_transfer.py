"""Loading many tasks from JSON Lines."""

import io
from contextlib import closing

import pytest
from support.planning import refusal

from stretto.app.ledger_operations import open_ledger
from stretto.ledger import transfer


@pytest.mark.parametrize(
    "line, cause",
    [
        (b'{"task_id": "x",}', "not JSON"),
        (b'{"task_id": "x", "priorty": 1}', "did you mean `priority`"),
        (b'{"task_id": "x", "priority": 11}', "`priority` should be less than or equal to 10"),
        (b'{"task_id": "x", "plan_id": "absent"}', "no plan 'absent'"),
        (b'{"task_id": "x", "depends_on": ["first"]}', "circular_dependency"),
        (b'{"task_id": "first", "title": "Another"}', "already exists"),
        (b'{"task_id": "x", "payload": {"type": "write_test"}}', "target_module and coverage_goal"),
        (b'{"task_id": "x", "metadata": {"n": NaN}}', "what JSON cannot"),
        (b'{"task_id": "caf\xe9"}', "not UTF-8"),
        (b'[{"task_id": "x"}]', "JSON array"),
        (b'{\n  "task_id": "x"\n}', "several lines"),
        pytest.param(b'{"task_id": "x", "metadata": ' + b'{"a":' * 40 + b"1" + b"}" * 41, "32 levels", id="deep"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deeper"),
        pytest.param(b'{"task_id": "x", "title": "' + b"x" * 2**19 + b'"}', "1,048,576 bytes", id="large"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_added(project, ledger, line, cause):
    file = io.BytesIO(b'{"task_id": "first", "depends_on": ["x"]}\n\n' + line + b'\n{"task_id": "z"}')
    ledger_store = open_ledger()
    with closing(ledger_store.store.database):
        message = refusal(transfer.load, ledger_store, transfer.read_lines(file, "t.jsonl"), "t.jsonl, line")
    assert "t.jsonl, line 3: " in message and cause in message
    assert ledger.tasks() == []
