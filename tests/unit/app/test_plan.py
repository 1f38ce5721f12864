"""What a request and its configuration are planned as, and what is refused before a run exists."""

import shutil

import pytest
from support.planning import context_of, plan, refusal
from support.rig import FIX, PASS

from stretto.app.planning.modes import mode_of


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
def test_the_mode_follows_from_the_roles(project, roles, mode):
    for number, role in enumerate(roles.split()):
        project.agent(f"agent{number}", "", role=role)
    project.configure()
    assert mode_of(context_of(project, goal=None, preview=True)) == mode


@pytest.mark.parametrize("mode, phases", [("dev:quick", 1), ("DEV:Standard", 3), ("dev:deep", 4)])
def test_the_newer_names_of_modes_choose_the_phases(project, mode, phases):
    project.configure(FIX, PASS)
    assert len(plan(project, mode=mode).describe()["phases"]) == phases


def test_a_folder_needs_a_repository_with_a_commit(project):
    project.configure(FIX, PASS)
    shutil.rmtree(project.repo / ".git")
    assert "not a git repository" in refusal(plan, project)
    project.git("init", "-q")
    assert "no commits" in refusal(plan, project)


@pytest.mark.parametrize("content, cause", [
    (b" \r\n", "is empty"), ("Fix é".encode("latin-1"), "not UTF-8"), ("Fix".encode("utf-16"), "not UTF-8"),
    (b"x" * 1_000_001, "1,000,000 bytes"), (None, "is no file"),
], ids=["empty", "latin-1", "utf-16", "huge", "missing"])  # fmt: skip
def test_a_bad_goal_is_refused(project, content, cause):
    project.configure(FIX, PASS)
    if content:
        (project.root / "goal").write_bytes(content)
    assert cause in refusal(plan, project, goal=f"@{project.root}/goal")


def test_a_variable_that_is_not_set_is_named(project):
    project.agent("developer", FIX, env={"KEY": "${NOT_SET}"})
    project.configure(reviewer=PASS)
    assert "NOT_SET" in refusal(plan, project)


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
def test_a_bad_pipeline_is_refused(project, top, agent, cause):
    (project.root / "typo").mkdir()
    (project.root / "typo/develop.md.j2").write_text("{{ gaol }}")
    project.agent("extra", FIX, **agent)
    project.configure(FIX, PASS, **top)
    assert cause in refusal(plan, project)


def test_a_fallback_cycle_is_refused(project):
    project.agent("spare", FIX, fallback=["developer"])
    project.agent("developer", FIX, fallback=["spare"])
    project.configure(reviewer=PASS)
    assert "developer -> spare -> developer" in refusal(plan, project)


@pytest.mark.parametrize(
    "budget, cause",
    [({"usd": -1}, "budget.usd"), ({"usd": 1, "downgrade_map": {"develper": {"to": "reviewer"}}}, "'developer'")],
)
def test_a_budget_that_makes_no_sense_is_refused(project, budget, cause):
    project.configure(FIX, PASS, budget=budget)
    assert cause in refusal(plan, project)
