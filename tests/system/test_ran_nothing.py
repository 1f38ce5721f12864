"""A check that is seen to run nothing verifies nothing. Each runner here is the real one."""

import os
import subprocess
import sys

import pytest
from support.rig import DONE, FIX, PASS, PYTEST, QUICK, task, tool

from stretto import GateRefused
from stretto.checks.reports.nothing_ran import activity
from stretto.checks.reports.report import Report

UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    {}\n    def test_it(self): pass\n"
SKIPPED = "import pytest\n\n\ndef test_it():\n    pytest.importorskip('not_installed')\n"
NODE = "const t = require('node:test'); t.describe('all', () => {{ t.it{}('adds', () => {{}}) }})"
GO = {"go.mod": "module calc\n\ngo 1.18\n", "calc.go": "package calc\n", "other/other.go": "package other\n"}
GO_TEST = 'package calc\nimport "testing"\nfunc TestIt(t *testing.T) {{ {} }}\n'
CARGO = {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'}
JS = {"package.json": "{}"}
FOLDER = {"Makefile": "check: lint test\nlint:\n\techo clean\ntest:\n\tfalse\n", "test/README": ""}
RAN = "ran tests"
UNSEEN = "said nothing"

# The files, and then each command with what it is seen to do.
RUNNERS = {
    "pytest": (
        {"test_a.py": SKIPPED, "test_b.py": "def test_b(): pass"},
        {f"{PYTEST} test_a.py": "skipped", f"{PYTEST} -k none || true": "no test", f"{PYTEST} --color=yes": RAN},
    ),
    "unittest": (
        {"test_a.py": UNITTEST.format("@unittest.skip('later')"), "test_b.py": UNITTEST.format("")},
        {
            f"{sys.executable} -m unittest test_a": "skipped",
            f"{sys.executable} -m unittest -k none || true": "no test",
            f"{sys.executable} -m unittest": RAN,
        },
    ),
    "node": (
        {"a.test.js": NODE.format(".skip"), "b.test.js": NODE.format("")},
        {
            "node --test a.test.js": "skipped",
            "node --test --test-reporter=spec a.test.js": "skipped",
            "node --test": RAN,
        },
    ),
    "jest": (
        JS | {"a.test.js": "test.skip('a', () => {})", "b.test.js": "test('b', () => {})"},
        {"jest --passWithNoTests none": "no test", "jest a.test": "skipped", "jest -i --colors": RAN},
    ),
    "vitest": (
        JS | {"a.test.js": "test.skip('a', () => {})", "b.test.js": "test('b', () => {})"},
        {
            "vitest run --passWithNoTests none": "no test",
            "vitest run --globals a.test": "skipped",
            "vitest run --globals": RAN,
        },
    ),
    "mocha": (
        {"test/a.js": "it.skip('a', () => {})", "test/b.js": "it('b', () => {})"},
        {"mocha test/a.js": "skipped", "mocha": RAN},
    ),
    "go": (
        GO | {"calc_test.go": GO_TEST.format("") + "func TestSkip(t *testing.T) { t.Skip() }\n"},
        {
            "go test ./other": "no test",
            "go test -run None ./...": "no test",
            "go test -v -run Skip ./...": "skipped",
            "go test -json -run Skip ./...": "skipped",
            "go test ./...": RAN,
            "go test -v ./...": RAN,
            "go test ./... | tail -1": UNSEEN,
            "go build ./...": UNSEEN,
        },
    ),
    "cargo": (
        CARGO | {"src/lib.rs": "#[test] fn adds() {}\n#[test] #[ignore] fn slow() {}\n"},
        {
            "cargo test none": "no test",
            "cargo test -q slow": "skipped",
            "cargo test none 2>&1 | tail -n 100": "no test",
            "cargo test": RAN,
            "cargo test | tail -3": UNSEEN,
            "cargo check": UNSEEN,
        },
    ),
    "make": (
        FOLDER | {"GNUmakefile.other": "all: built\nbuilt:\nempty:\n", "built": ""},
        {
            "make test": "a folder has that name",
            "make -s test": "a folder has that name",
            "make check": "a folder has that name",
            "make -f GNUmakefile.other empty": "nothing to do",
            "make -f GNUmakefile.other all && true": UNSEEN,
            "make lint": UNSEEN,
        },
    ),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_what_each_runner_is_seen_to_run(tmp_path, tmp_path_factory, runner):
    if runner not in ("pytest", "unittest"):
        tool(runner)
    files, commands = RUNNERS[runner]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "PYTEST_"))}
    env |= {"GOCACHE": str(tmp_path_factory.getbasetemp().parent / "go-cache"), "CGO_ENABLED": "0"}
    log = tmp_path / "log"
    for command, expected in commands.items():
        with log.open("w") as output:
            subprocess.run(["bash", "-c", command], cwd=tmp_path, env=env, stdout=output, stderr=output, check=True)
        seen = activity(command, Report(), log, tmp_path)
        assert expected in (seen.ran_nothing or (RAN if seen.ran_tests else UNSEEN)), (command, log.read_text())


def test_work_that_silences_a_check_fails_it_and_the_developer_is_told(rig):
    rig.commit({"Makefile": f"test:\n\t{QUICK}\n"})
    rig.configure(f"if ((N == 1)); then mkdir test; touch test/README; else rm -r test; {FIX}; fi", PASS, "make test")
    result = rig.run()
    assert result.ending == DONE and result.json["verified"] and result.json["rounds"] == 2
    assert "since a folder has that name" in rig.prompt("developer", 2)

    rig.commit({"test/README": ""})
    before = rig.git("rev-parse", "main")
    assert rig.cli("land", "job", "--json").ending == (2, "ran_nothing")
    assert rig.git("rev-parse", "main") == before


def test_a_suite_that_was_always_skipped_leaves_the_work_unverified_beside_a_lint(rig):
    rig.commit({"tests/test_add.py": SKIPPED, "tests/test_zero.py": SKIPPED})
    rig.configure(FIX, PASS)
    result = rig.run("--check", PYTEST, "--check", QUICK)
    assert result.ending == DONE and not result.json["verified"]
    assert [check["ran_nothing"] for check in result.json["checks"]] == ["every test was skipped", None]
    assert "runs nothing: every test was skipped" in rig.prompt("developer")
    assert "ran nothing: every test was skipped" in rig.prompt("reviewer")
    assert "ran nothing (every test was skipped)" in rig.cli("status", "job").out
    assert rig.cli("verify", "job", "--json").ending == (2, "ran_nothing")
    assert rig.cli("land", "job").code == 0


def test_an_idle_check_beside_one_that_ran_tests_and_a_linters_empty_report_are_no_obstacle(rig):
    rig.commit({"slow/test_slow.py": SKIPPED})
    rig.configure(FIX, PASS)
    lint = "echo '<testsuites></testsuites>' > lint.xml"
    result = rig.run("--check", f"{PYTEST} tests", "--check", f"{PYTEST} slow", "--check", lint)
    assert result.json["verified"]
    assert [bool(check["ran_nothing"]) for check in result.json["checks"]] == [False, True, False]


def test_a_task_whose_checks_ran_nothing_goes_to_a_reviewer(rig, ledger):
    rig.commit({"test/README": ""})
    ledger.submit(task("job", checks=["make test"]))
    ledger.claim_and_start("ann", "code")
    rig.sh("sh", "-c", FIX)
    with pytest.raises(GateRefused, match="a folder has that name"):
        ledger.complete("job", "ann")
    assert [each["status"] for each in ledger.evidence("job").quality_results] == ["skipped"]
    assert ledger.mark_review_ready("job", "ann").status == "review_ready"
    assert "To judge: The checks verify nothing" in ledger.review_packet("job")


def test_a_check_that_ran_nothing_gets_no_tick(rig):
    rig.commit({"Makefile": "", "test/keep": ""})
    rig.configure(FIX, PASS, check="make test")
    printed = rig.cli("run", "Make add work", "--pipeline", rig.pipeline)
    assert "! Nothing is verified" in printed.err and "! make test" in printed.out + printed.err
