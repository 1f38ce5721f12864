"""An examiner's tests are written beside the work, hidden from the developer, and settled by the reviewer."""

import pytest
from support.changes import MONEY, SHOW, SIGNED, suite, writes
from support.rig import DONE, FIX, PASS, PYTEST, QUICK

EXAM = {"tests/test_exam.py": suite(owing="show(-731) == '-$731'"), "money.py": SIGNED, "tests/conftest.py": "1 / 0\n"}


@pytest.mark.slow
def test_a_failure_reaches_the_developer_only_as_the_reviewers_finding(rig):
    rig.replace_project(MONEY)
    # Each waits for the other, so they work at once.
    examiner = 'cp money.py "$NOTES/seen"; until [ -e "$NOTES/began" ]; do sleep 0.02; done'
    rig.agent("exam", f'{examiner}; {writes(EXAM)}; echo $STRETTO_ROLE > "$NOTES/role"; echo Written.')
    first = 'echo "# Soon." >> money.py; touch "$NOTES/began"; until [ -e "$NOTES/role" ]; do sleep 0.02; done'
    developer = f'if ((N == 1)); then {first}; else ls tests > "$NOTES/tests"; {writes({"money.py": SIGNED})}; fi'
    reviewer = f"if ((N == 1)); then printf -- '- Debts lack their sign\\nVERDICT: findings\\n'; else {PASS}; fi"
    rig.configure(developer, reviewer, check=PYTEST)
    result = rig.run("--examiner", "exam")
    assert (result.ending, rig.calls("exam"), rig.noted("role"), rig.noted("seen")) == (
        DONE,
        1,
        "examiner",
        SHOW.strip(),
    )
    assert "test_owing" in rig.prompt("reviewer", 1) and "show(-731)" in rig.prompt("reviewer", 1)
    told = rig.prompt("developer", 2) + rig.noted("tests")
    assert "Debts lack their sign" in told and "731" not in told.replace(str(rig.root), "") and "test_exam" not in told
    assert (result.json["examination"]["ran"], result.json["examination"]["failing"]) == (1, [])
    assert result.json["proof"]["failed_before"] == ["the examiner's tests"]
    assert "tests/test_exam.py" not in rig.files()


def test_a_wrong_test_does_not_hold_work_that_the_reviewer_passes_and_a_failed_turn_is_tried_again(rig):
    rig.agent("exam", 'test -e "$NOTES/go" || exit 1; echo false > tests/exam.sh; echo Written.', role="examiner")
    check = f"{QUICK} && {{ test ! -e tests/exam.sh || sh tests/exam.sh; }}"
    rig.configure(FIX, PASS, check=check)
    assert rig.run().ending == (2, "agent_failed")
    rig.release()
    result = rig.resume()
    assert (result.ending, rig.calls("developer"), result.json["examination"]["failing"]) == (DONE, 1, [check])
