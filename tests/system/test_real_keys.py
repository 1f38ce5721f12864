"""The real Claude Code sends a login only to the host that it belongs to."""

import json

import pytest
from support.keys import LOGIN, TOKEN, URL


@pytest.mark.parametrize("login", ["subscription", "console", "helper"])
@pytest.mark.parametrize("address", ["exported", "own"])
def test_the_real_claude_code_sends_no_login_to_a_gateway(rig, host, login, address):
    rig.install("claude", "node")
    (rig.home / ".claude").mkdir()
    oauth = {"accessToken": LOGIN, "refreshToken": LOGIN, "expiresAt": 2**42, "scopes": ["user:inference"]}
    path, content = {
        "subscription": (".claude/.credentials.json", {"claudeAiOauth": oauth}),
        "console": (".claude.json", {"primaryApiKey": LOGIN, "oauthAccount": {"emailAddress": "a@mail.invalid"}}),
        "helper": (".claude/settings.json", {"apiKeyHelper": f"echo {LOGIN}"}),
    }[login]
    (rig.home / path).write_text(json.dumps(content))
    rig.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "https_proxy": host.url}
    rig.agents["it"] = {"runtime": "claude"}
    if address == "exported":
        rig.env |= {URL: host.url, TOKEN: "the-gateways-token"}
    else:
        rig.agents["it"]["env"] = {URL: host.url}
    rig.configure()
    rig.cli("call", "it", "Hello", "--pipeline", rig.pipeline)
    assert ("Bearer the-gateways-token" if address == "exported" else "Bearer none") in host.heard
    assert LOGIN not in host.heard
