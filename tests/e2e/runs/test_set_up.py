"""`init`, `new`, `mode` and `dry-run`."""

import os
import pty

import pytest


def install(rig, *names):
    for name in names:
        (rig.bin / name).write_text("#!/bin/sh\nexit 1\n")
        (rig.bin / name).chmod(0o755)


@pytest.mark.parametrize("preset", ["code-dev", "full-dev", "design-debate", "a2a-debate", "inspect-only", "moa"])
def test_a_preset_finds_the_check_and_the_agents(rig, preset):
    install(rig, "codex", "gemini")
    assert rig.cli("init", "--preset", preset).code == 0
    planned = rig.cli("dry-run", "--json").json
    assert (planned["mode"], rig.cli("mode").out) == (preset, f"{preset}\n")
    assert {agent["runtime"] for agent in planned["agents"].values()} <= {"codex", "gemini"}
    assert "test_command: make test" in (rig.repo / "stretto.yaml").read_text()
    assert "never overwritten" in rig.cli("init", "-y").err


def test_the_wizard_asks_on_a_terminal(rig):
    install(rig, "claude")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"Full-Dev\n\nclaude:haiku\nmake check\n")
    assert rig.cli("init", stdin=terminal).code == 0
    planned = rig.cli("dry-run", "--json").json
    assert (planned["mode"], planned["check_commands"]) == ("full-dev", ["make check"])
    assert planned["agents"]["reviewer"]["model"] == "haiku" != planned["agents"]["developer"]["model"]
    for end in (keyboard, terminal):
        os.close(end)


def test_new_also_writes_the_goal_and_the_prompts(rig):
    install(rig, "claude")
    assert rig.cli("new", "Fix: the # sign", "-y", "-o", "pipelines").code == 0
    assert rig.cli("dry-run", "--pipeline", "pipelines/stretto.yaml", "--json").json["goal"] == "Fix: the # sign"
    (rig.repo / "prompts/reviewer.md").unlink()
    assert "prompts/reviewer.md is no file" in rig.cli("dry-run", "--pipeline", "pipelines/stretto.yaml").err


def test_init_never_drops_a_description(rig):
    rig.write({"prd/PRD.md": "The old goal"})
    result = rig.cli("init", "--yes", "A new goal")
    assert (result.code, (rig.repo / "stretto.yaml").exists()) == (1, False) and "another goal" in result.err
