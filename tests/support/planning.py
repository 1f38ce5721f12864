"""Planning a run in this process, for the `project` fixture. Nothing is stored, and no agent is called."""

import asyncio

import pytest

from stretto.app.planning.plan import plan_run
from stretto.app.planning.request import Request, read_request
from stretto.core.errors import StrettoError
from stretto.store.home import Home


def context_of(project, **request):
    request = {"goal": "Make add work", "pipeline": project.pipeline, "id": "job"} | request
    return read_request(Home(project.state), Request(**request))


def plan(project, **request):
    return asyncio.run(plan_run(context_of(project, **request)))


def refusal(action, *args, **options):
    """The one line with which `action` refuses."""
    with pytest.raises(StrettoError) as refused:
        action(*args, **options)
    [line] = str(refused.value).splitlines()
    return line
