"""Planning a swarm from a folder of specs."""

import asyncio

import pytest
from support.planning import context_of, refusal

from stretto.app.planning.swarm import SwarmRequest, plan_swarm


@pytest.mark.parametrize(
    ("specs", "agents", "cause"),
    [
        ({"a.prompt": " \r\n"}, "left,right", "a.prompt is empty"),
        ({"a.prompt": "x", "a.lane": ""}, "left,right", "a.lane is empty"),
        ({"a.prompt": "x", "a.lane": "lefty"}, "left,right", "did you mean 'left'"),
        ({"a.prompt": "x", "b.lane": "left"}, "left,right", "no b.prompt"),
        ({"a.prompt": "x", "a.write": "missing"}, "left,right", "no folder"),
        ({"a.prompt": "x", "a.write": ".git"}, "left,right", "own state"),
        ({"a.prompt": "x", "a.files": "../up"}, "left,right", "not within"),
        ({"a.prompt": "x", "v-a.prompt": "y"}, "left,right", "both write res-v-a.txt"),
        ({"a.txt": "x"}, "left,right", "0 files"),
        ({"a.prompt": "x"}, "left", "no second agent"),
        ({"a.prompt": "x"}, "left,left", "no second agent"),
    ],
)
def test_bad_specs_are_refused(project, specs, agents, cause):
    for name in ("left", "right"):
        project.agent(name, "")
    project.configure()
    folder = project.root / "specs"
    folder.mkdir()
    for name, text in specs.items():
        (folder / name).write_text(text)
    planning = plan_swarm(context_of(project), SwarmRequest(folder, (agents,)))
    assert cause in refusal(asyncio.run, planning)
