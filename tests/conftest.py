import os
import subprocess

import pytest
from acting import Actor
from hypothesis import settings
from model_server import ModelServer
from rig import Rig, tool

import stretto

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    rig.close()


@pytest.fixture
def ledger(rig, monkeypatch):
    """The rig's project, through the Python interface."""
    for name in ("HOME", "STRETTO_HOME"):
        monkeypatch.setenv(name, rig.env[name])
    with stretto.Ledger(project=rig.repo) as ledger:
        yield ledger


@pytest.fixture
def actor(rig, request):
    """The actor against the scripted server, in OpenAI's wire format unless it is given another."""
    with ModelServer() as server:
        actor = Actor(rig, server, getattr(request, "param", "openai"))
        yield actor
        actor.gate.set()


@pytest.fixture
def providers():
    from providers import Providers

    with Providers() as server:
        yield server
        server.shutdown()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a test that skips there has found something missing."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture
def boxed(rig):
    if subprocess.run([tool("bwrap"), "--ro-bind", "/", "/", "--unshare-pid", "true"]).returncode:
        pytest.skip("bubblewrap does not work here")
    return rig
