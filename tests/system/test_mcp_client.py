"""The MCP server, through the real Claude Code."""

import json

from support.model_server import ModelServer
from support.rig import FIX, QUICK, STRETTO, task
from support.system.real_clis import MODELS, install

PASSED = {"command": "pytest", "status": "passed"}


def test_claude_code_claims_and_completes_a_task(rig, ledger):
    ledger.submit(task("job", checks=[QUICK]))
    who = {"agent_id": "claude"}
    finish = {"tool": "mcp__stretto__record_quality_and_complete", "args": {"task_id": "job", "result": PASSED, **who}}
    claim = {"tool": "mcp__stretto__claim_task", "args": {"capability": "code", **who}}
    servers = json.dumps({"mcpServers": {"stretto": {"command": STRETTO, "args": ["mcp"]}}})
    with ModelServer([claim, finish, {"shell": FIX}, finish, {"text": "Done.", "times": -1}]) as server:
        install(rig, "claude", server)
        flags = ("--strict-mcp-config", "--mcp-config", servers, "--allowedTools", "mcp__stretto,Bash")
        rig.sh("claude", "-p", "Do the next task", "--model", MODELS["claude"], *flags)
    assert "checks_failed" in json.dumps(server.requests[-1]["body"])
    assert (ledger.task("job").status, ledger.task("job").target_agent_id) == ("completed", "claude")
