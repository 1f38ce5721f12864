"""What a person is told to do when the sandbox that they chose is missing."""

import sys

import pytest

from stretto.workspace.sandbox import bubblewrap, nono, settings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has two back ends")


@pytest.fixture(autouse=True)
def nono_is_chosen_and_missing(monkeypatch):
    monkeypatch.setenv("STRETTO_SANDBOX", "nono")
    monkeypatch.setattr(nono, "find_spec", lambda name: None)


def test_nobody_is_told_to_mend_a_bubblewrap_that_works():
    if problem := bubblewrap.problem():
        pytest.skip(problem)
    remedy = settings.remedy()
    assert remedy.startswith(nono.remedy())
    assert remedy.endswith("unset STRETTO_SANDBOX.")
    assert "namespaces" not in remedy
