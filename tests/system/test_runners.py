"""What Stretto sees of single tests under each real runner, and how it selects them."""

import sys

from support.checking import check
from support.rig import PYTEST

PYTHON = {
    "calc.py": "def add(a, b):\n    return 0\n",
    "tests/__init__.py": "",
    "tests/test_broken.py": "from calc import mean\n",
    "tests/test_other.py": "print('other was loaded')\ndef test_other(): pass\n",
}
PYTEST_FILE = """
import subprocess, sys, pytest, calc
def test_wrong(): assert calc.add(1, 2) == 3, "ImportError"
def test_missing(): calc.mean([])
@pytest.mark.skip
def test_later(): pass
class TestSums:
    @pytest.mark.parametrize("n", ["a/b.py", "c"])
    def test_each(self, n): pass
def test_child():
    assert subprocess.call([sys.executable, "-m", "pytest", "child.py"]) == 1
"""


def test_pytest(project):
    project.replace_project(PYTHON | {"tests/test_a.py": PYTEST_FILE, "child.py": "def test_child(): assert 0\n"})
    result, tests = check(project, PYTEST, readable=[sys.prefix])
    assert tests == {
        "tests/test_broken.py": "failed",
        "tests/test_a.py::test_wrong": "failed",
        "tests/test_a.py::test_missing": "failed",
        "tests/test_a.py::test_later": "skipped",
        "tests/test_a.py::TestSums::test_each[a/b.py]": "passed",
        "tests/test_a.py::TestSums::test_each[c]": "passed",
        "tests/test_a.py::test_child": "passed",
        "tests/test_other.py::test_other": "passed",
    }, result.output
    assert result.selects and result.unloadable == ["tests/test_broken.py", "tests/test_a.py::test_missing"]

    names = [f"tests/test_a.py::{name}" for name in ("test_wrong", "TestSums::test_each[a/b.py]", "test_child")]
    gone = [f"tests/test_gone.py::test_{number}" for number in range(20_000)]
    command = f"{PYTEST} -xs tests/test_gone.py tests && {PYTEST} child.py"
    result, selected = check(project, command, names + gone, ["tests/test_broken.py"], readable=[sys.prefix])
    assert selected == {name: tests[name] for name in [*names, "tests/test_broken.py"]}, result.output
    assert "other was loaded" not in result.output
