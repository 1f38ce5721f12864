"""Output on disk is bounded."""

import pytest
from support.rig import DONE, FIX, PASS


@pytest.mark.slow
def test_past_the_cap_a_failure_in_the_middle_and_a_verdict_at_the_end_still_count(rig):
    flood = "seq -f %099g 60000"
    state = "$(grep -q 'a + b' calc.py && echo ok || echo FAILED)"
    check = f'{flood}; echo running 1 test; echo "test adds ... {state}"; {flood}'
    rig.configure(FIX, f"{flood}; {flood}; {PASS}", check=check)
    result = rig.run()
    assert result.ending == DONE and "1 of 1 test failed: adds" in result.err  # at the base
    assert max(path.stat().st_size for path in (rig.state / "logs/job").iterdir()) < 11 * 2**20
