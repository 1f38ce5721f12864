"""Rating actions and changes by the risk matrix."""

from pathlib import Path

import pytest

from stretto.workspace.policy import Policy


@pytest.mark.parametrize(
    ("command", "level"),
    [
        ("echo sudo; cat /usr/share/dict/words > /tmp/x", 0),
        ("bash -lc 'X=1 env /usr/bin/sudo id'", 3),
        ("cat /etc/shadow", 3),
        ("cat ../../etc/./shadow", 3),
        ("rm -rf /srv/old", 2),
        ("touch /srv/new", 1),
        ("mkdir /srv/cache", 0),
    ],
)
def test_commands_are_rated(command, level):
    policy = Policy(("/etc/shadow",), ("mkdir /srv/*",), outside={"create": 1})
    risks = policy.rate_action("Bash", command, Path("/my/tree"), Path("/my/tree"))
    assert max((risk.level for risk in risks), default=0) == level
