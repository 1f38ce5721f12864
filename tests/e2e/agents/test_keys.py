"""A key or a login goes only to the host that it belongs to. Every key here is made up."""

import json

from support.fake_claude import fake_claude
from support.keys import GATEWAY, HEADERS, KEY, LOGIN, OAUTH, TOKEN, URL


def test_a_models_own_address_gets_none_of_the_exported_credentials(rig, host):
    rig.env |= {KEY: "exported-key", TOKEN: "exported-token", HEADERS: "X-Gateway-Key: exported-header"}
    rig.write({"stretto.yaml": json.dumps({"agents": {"own": {"runtime": "anthropic", "env": {URL: host.url}}}})})
    rig.cli("call", "own", "Hello")
    assert "/v1/messages" in host.heard and "exported" not in host.heard


def test_a_login_is_not_taken_to_other_endpoints(rig):
    rig.env[OAUTH] = LOGIN
    script = "start(); result() if resumed else result(is_error=True, api_error_status=529)"
    calls = fake_claude(rig, script, endpoints=[GATEWAY])
    rig.configure()
    assert rig.cli("call", "developer", "Hello", "--pipeline", rig.pipeline).code == 0
    assert [call["env"].get(URL) for call in calls()] == [None, None]
