"""A spec's mode alone chooses its flow, also for the specs that a release stored."""

import inspect
import tarfile
from contextlib import closing
from dataclasses import replace

import pytest
from support.promises.keep_store import STORES

from stretto.app.planning.request import Request, read_request
from stretto.core.errors import StrettoError
from stretto.flows.mode_table import MODES
from stretto.flows.modes.perform import load_flow
from stretto.flows.spec import PlanRef, Spec, Swarm, read_spec
from stretto.ledger.ledger_store import Policy
from stretto.runtime.run import codec
from stretto.store.home import Home
from stretto.store.store import Store
from stretto.workspace.project import Project

# By the name under which the release's unfinished run is kept.
FLOWS_OF_THE_RELEASE = {
    "stalemate": "pipeline:pipeline",
    "planning": "pipeline:pipeline",
    "graph_in_a_conflict": "pipeline:pipeline",
    "race_at_its_gate": "pipeline:pipeline",
    "chain": "chain:chain",
    "swarm": "swarm:swarm",
    "debate": "debate:debate",
    "council": "moa:moa",
    "plan": "ledger_plan:work_plan",
    "call": "call:call",
    "ledger_command": "call:command",
    "act": "act:act",
}


@pytest.mark.parametrize("name", MODES)
def test_each_row_names_flows_that_exist(name):
    mode = MODES[name]
    for flow, parameters in ((mode.flow, ["pool"]), (mode.part, ["parent", "task", "run"])):
        if flow:
            assert inspect.iscoroutinefunction(load_flow(flow))
            assert list(inspect.signature(load_flow(flow)).parameters) == parameters


def test_the_specs_that_the_release_stored_choose_their_flows(tmp_path):
    with tarfile.open(STORES / "0.1.0-unfinished.tar.xz") as archive:
        archive.extractall(tmp_path, (entry for entry in archive if "/home/store.db" in entry.name), filter="data")
    chosen = {}
    for name in FLOWS_OF_THE_RELEASE:
        store = Store(Home(tmp_path / name / "home"))
        with closing(store.database):
            [run] = store.roots(but=["ledger"])
            chosen[name] = MODES[read_spec(store.spec(run.id)).mode].flow
    assert chosen == FLOWS_OF_THE_RELEASE


@pytest.mark.parametrize(("stored_as", "setting", "flow"), [
    ("call", {"plan": PlanRef("scope", ".", "plan", "agent", Policy())}, "ledger_plan:draft_plan"),
    ("call", {"swarm": Swarm(("claude",))}, "swarm:swarm"),
    ("call", {"subject": "job"}, "call:ask"),
    ("act", {"function": "functions.total()"}, "act:call_function"),
])  # fmt: skip
def test_flows_that_shared_a_mode_in_the_release_are_told_apart(stored_as, setting, flow):
    spec = replace(Spec(Project("."), {}, mode=stored_as), **setting)
    assert MODES[read_spec(codec(Spec).dump_python(spec, mode="json")).mode].flow == flow


@pytest.mark.parametrize("name", ["call", "act", "plan", "swarm"])
def test_a_mode_that_its_own_command_plans_cannot_be_named(name):
    with pytest.raises(StrettoError, match="is not a mode"):
        Request(mode=name)


@pytest.mark.parametrize(("configuration", "mode", "goal"), [
    ("{}", "inspect-only", "Review the project."),
    ("{}", "moa:review", "Review the project."),
    ("moa: {target: The parser}", "moa:review", "The parser"),
    ("greenfield: {task: Write it, files: [a.py]}", None, "Write it"),
    ("greenfield: {task: Write it, files: [a.py]}", "greenfield", "Write it"),
    ("greenfield: {task: Write it, files: [a.py]}", "code-dev", "(to be given)"),
    ("dag: [{name: api, task: Add it}]", "code-dev", "Complete every stage."),
])  # fmt: skip
def test_a_mode_may_imply_its_goal(home, tmp_path, configuration, mode, goal):
    (tmp_path / "stretto.yaml").write_text(configuration)
    assert read_request(home, Request(project=tmp_path, mode=mode, preview=True)).goal == goal


@pytest.mark.parametrize(("mode", "roles"), [
    ("code-dev", ["developer", "reviewer"]),
    ("full-dev", ["planner", "developer", "reviewer"]),
    ("design-debate", ["planner", "reviewer"]),
    ("inspect-only", ["reviewer"]),
    ("a2a-debate", ["planner", "reviewer"]),
    ("moa", ["developer"]),
])  # fmt: skip
def test_a_new_configuration_has_the_roles_of_its_mode(mode, roles):
    assert MODES[mode].roles == roles
