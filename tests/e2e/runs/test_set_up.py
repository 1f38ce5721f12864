"""`init`, `new`, `mode` and `dry-run`, and pipelines that are refused."""

import os
import pty

import pytest
from support.rig import FIX, PASS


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


@pytest.mark.parametrize(
    ("roles", "mode"),
    [
        ("developer reviewer", "code-dev"),
        ("planner developer reviewer", "full-dev"),
        ("planner reviewer", "design-debate"),
        ("reviewer", "inspect-only"),
        ("developer developer reviewer", "race"),
    ],
)
def test_the_mode_follows_from_the_roles(rig, roles, mode):
    for number, role in enumerate(roles.split()):
        rig.agent(f"agent{number}", "", role=role)
    rig.configure()
    assert rig.cli("mode", "--pipeline", rig.pipeline).out == f"{mode}\n"


def test_the_newer_names_of_modes(rig):
    rig.configure(FIX, PASS)
    modes = ("dev:quick", "DEV:Standard", "dev:deep")
    assert [len(rig.run("--dry-run", "--mode", mode).json["phases"]) for mode in modes] == [1, 3, 4]


RING = [{"name": name, "dependencies": [after]} for name, after in ("ab", "bc", "ca")]


@pytest.mark.parametrize(
    ("top", "agent", "cause"),
    [
        ({"dag": RING}, {}, "(a -> b -> c -> a)"),
        ({"dag": [{"name": "api"}, {"name": "docs", "dependencies": "apii"}]}, {}, "did you mean 'api'"),
        ({"dag": ["api", "API"]}, {}, "Two stages"),
        ({"mode": "ful-dev"}, {}, "did you mean 'full-dev'"),
        ({"mode": "race"}, {}, "several developers"),
        ({"mode": "greenfield"}, {}, "`greenfield.files`"),
        ({"mode": "custom"}, {}, "`phases`"),
        ({"phases": ["dev", "planning"]}, {}, "in that order"),
        ({"chain": {"stages": [{"pipeline": "../pipeline.yaml"}]}}, {}, "nested more than"),
        ({"chain": {"stages": ["code-dev", {"pipeline": "gone.yaml"}]}}, {}, "gone.yaml does not exist"),
        ({"chain": {"stages": [{"mode": "moa", "output_map": {"a": "../b"}}]}}, {}, "not a path within"),
        ({"risk_matrix": {"workspace_rules": {"modify": "L4"}}}, {}, "not a level"),
        ({"moa": {"round": 2}}, {}, "`rounds`"),
        ({"budget": {"downgrade_map": {"develper": {"to": "reviewer"}}}}, {}, "did you mean 'developer'"),
        ({"templates": "typo"}, {}, "it uses `gaol`"),
        ({}, {"role": "tester"}, "`pipeline_role`"),
        ({}, {"role": "planner", "system_prompt_path": "gone.md"}, "gone.md is no file"),
        ({}, {"role": "planner", "binary": "./reviewer.sh"}, "would judge its own"),
    ],
)
def test_a_bad_pipeline_is_refused_before_any_agent_starts(rig, top, agent, cause):
    (rig.root / "typo").mkdir()
    (rig.root / "typo/develop.md.j2").write_text("{{ gaol }}")
    rig.agent("extra", FIX, **agent)
    rig.configure(FIX, PASS, **top)
    result = rig.run()
    assert (result.code, list(rig.notes.iterdir()), rig.cli("status", "--json").json) == (1, [], [])
    assert cause in result.err


def test_init_never_drops_a_description(rig):
    rig.write({"prd/PRD.md": "The old goal"})
    result = rig.cli("init", "--yes", "A new goal")
    assert (result.code, (rig.repo / "stretto.yaml").exists()) == (1, False) and "another goal" in result.err
