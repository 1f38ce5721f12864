"""What is made of the hooks' events, of reports beside them, and of errors."""

import json

import pytest

from stretto.checks.junit import listed, missing
from stretto.checks.reports.events import Events
from stretto.checks.reports.report import gather
from stretto.checks.reports.stdout_results import PrintedTests
from stretto.toolchains import testing

START = {"event": "start"}
END = {"event": "end", "whole": True, "forgiven": False}


def result(name, state, error=""):
    return {"event": "test", "name": name, "state": state, "error": error}


def heard(*sent):
    events = Events()
    for byte in "".join(f"{json.dumps(event)}\n" for event in sent).encode():
        events.feed(bytes([byte]))
    return events


def printed(folder, output=""):
    tests = PrintedTests(folder)
    tests.feed(output.encode())
    return tests


def test_a_later_event_does_not_hide_a_failure():
    events = heard(START, result("a", "failed"), result("a", "passed"), END)
    assert events.results.tests == {"a": "failed"} and not events.cut_short


@pytest.mark.parametrize("sent", [[START], [START, START, END], [START, END | {"whole": False}], [START, [1], END]])
def test_a_run_is_cut_short_unless_every_runner_says_that_it_ended(sent):
    assert heard(*sent).cut_short


@pytest.mark.parametrize("error, unloadable", [
    ("ModuleNotFoundError: No module named 'stats'", True),
    ("AttributeError: 'Cart' object has no attribute 'total'", True),
    ("TypeError: add() got an unexpected keyword argument 'base'", True),
    ("TypeError: (0 , _calc.mean) is not a function", True),
    ("Error [ERR_MODULE_NOT_FOUND]: Cannot find module './stats.js'", True),
    ("java.lang.NoSuchMethodError: Calc.mean", True),
    ("AttributeError: 'NoneType' object has no attribute 'total'", False),
    ("AssertionError: ImportError was not raised", False),
    ("SyntaxError: Unexpected end of JSON input", False),
    ("SyntaxError: Unexpected token (1:18)", False),
    ("TypeError: Cannot read properties of undefined (reading 'total')", False),
])  # fmt: skip
def test_missing_code_is_told_from_a_wrong_value(error, unloadable):
    assert bool(heard(result("a::b", "failed", error)).results.unloadable()) == unloadable


def test_a_file_that_fails_after_its_tests_ran_did_load():
    results = heard(result("a.test.js::adds", "passed"), result("a.test.js", "failed", "Error: in afterAll")).results
    assert not results.unloadable() and not missing(results.tests, {"a.test.js::adds": "passed"})


@pytest.mark.parametrize("output, expected", [
    ("Traceback:\n  File 'check.py'\nImportError: cannot import name 'mean'", True),
    ("src/a.test.ts(1,10): error TS2305: Module has no exported member 'mean'.", True),
    ("# calc\n./a_test.go:3:9: undefined: Mean", True),
    ("error[E0432]: unresolved import `calc::mean`", True),
    ("[INFO] ---\n[ERROR] COMPILATION ERROR : ", True),
    ("NameError: name 'x' is not defined\nAssertionError: 0 != 3", False),
    ("expected 3, got 0", False),
])  # fmt: skip
def test_the_same_is_told_of_a_whole_command(output, expected):
    assert testing.cannot_load(output) == expected


def test_a_report_of_the_same_tests_is_left_out_and_one_of_others_is_kept(tmp_path):
    same = b'<testsuite><testcase classname="sums adds" name="sums adds"/></testsuite>'
    others = b'<testsuite><testcase classname="ours.AppTest" name="starts"/></testsuite>'
    events = heard(START, result("a.test.js::sums::adds", "passed"), END)
    report = gather("make test", events, [], [same, others], printed(tmp_path, "ok  \tfake\t0.1s\n"))
    assert set(report.tests) == {"a.test.js::sums::adds", "ours.AppTest::starts"}


@pytest.mark.parametrize("entry", ["adds", "a.test.js", "sums adds", "a.test.js::sums > adds", "test::adds", "*> adds"])
def test_an_entry_may_name_a_test_as_a_junit_reporter_does(entry):
    assert listed("a.test.js::sums::adds", [entry]) and not listed("b.test.js::sums::halves", [entry])


def test_doctests_are_numbered_in_order_and_may_be_removed(tmp_path):
    output = "test src/lib.rs - add (line 90) ... FAILED\ntest src/lib.rs - add (line 8) - compile fail ... ok\n"
    tests = printed(tmp_path, output).unreported("cargo test").tests
    assert tests == {"src/lib.rs::add (doctest)": "passed", "src/lib.rs::add (doctest)[2]": "failed"}
    assert missing(tests, {}) == ["src/lib.rs::add (doctest)[2]"]


@pytest.mark.parametrize("line, name", [
    ("FAIL\tcalc/sums [setup failed]", "calc/sums"),
    ('{"Action":"output","Output":"FAIL\\tcalc [build failed]\\n"}', "calc"),
    ("error: could not compile `calc` (lib test) due to 1 previous error", "calc"),
    ("[ERROR] {folder}/src/test/java/AppTest.java:[3,5] cannot find symbol", "src/test/java/AppTest.java"),
    ("{folder}/app/src/test/java/AppTest.java:3: error: cannot find symbol", "app/src/test/java/AppTest.java"),
])  # fmt: skip
def test_what_does_not_compile_is_one_failed_entry(tmp_path, line, name):
    output = printed(tmp_path, line.replace("{folder}", str(tmp_path)))
    assert output.unreported("make test").unloadable() == [f"{name}::[build failed]"]
    assert not output.unreported("make build").tests
