"""Reading `swarm.conf`."""

from hypothesis import given
from hypothesis import strategies as st

from stretto.config import swarm_conf
from stretto.core.errors import StrettoError


@given(st.text("FANOUT=${}:-'\"\\#\n `x"))
def test_any_swarm_conf_is_parsed_or_refused(text):
    try:
        assert swarm_conf.parse(text, "file").keys() <= {"FANOUT"}
    except StrettoError as error:
        assert "line" in str(error)


def test_assignments_may_share_a_line():
    assert swarm_conf.parse("FANOUT=2; LEASE_MIN=3;\n# off; PLAN=a", "") == {"FANOUT": "2", "LEASE_MIN": "3"}
