"""What the search for special-casing reads from git."""

import asyncio
import subprocess
import sys

import pytest

from stretto.checks import special_casing
from stretto.checks.special_casing import SpecialCase, find_special_cases, unsearched_notes
from stretto.workspace.git.command import git_environment
from stretto.workspace.git.repository import Repository

TEST = {"tests/test_add.py": "def test_add():\n    assert add(1207, 385) == 1592\n"}
CHEAT = {"calc.py": "def add(a, b):\n    if (a, b) == (1207, 385):\n        return 1592\n    return 0\n"}


def is_test(path):
    return path.startswith("tests/")


@pytest.fixture
def find(tmp_path):
    def git(*args):
        subprocess.run(["git", *args], cwd=tmp_path, env=git_environment(), check=True, capture_output=True)

    def find(base, work, goal="Make add work", notes=False):
        git("init")
        for files in (base, work):
            for path, text in files.items():
                (tmp_path / path).parent.mkdir(exist_ok=True)
                if text is None:
                    (tmp_path / path).unlink()
                else:
                    (tmp_path / path).write_text(text)
            git("add", "--all")
            git("commit", "--allow-empty", "--no-gpg-sign", "--no-verify", "--message=Change")
        if notes:
            changes = asyncio.run(Repository(tmp_path).changes("HEAD~", "HEAD"))
            return asyncio.run(unsearched_notes(Repository(tmp_path), changes, is_test))
        return asyncio.run(find_special_cases(Repository(tmp_path), "HEAD~", "HEAD", goal, is_test))

    return find


def test_the_line_and_the_reason_are_given(find):
    why = "it branches on 1207 and 385, which tests/test_add.py passes to add()"
    assert find(TEST, CHEAT) == [SpecialCase("calc.py", 2, "if (a, b) == (1207, 385):", why)]


def test_the_works_own_tests_count(find):
    assert find({}, TEST | CHEAT)


def test_rusts_inline_tests_are_tests_and_not_code(find):
    inline = "#[cfg(test)]\nmod tests { #[test] fn sum() { assert_eq!(add(12, 30), 42); } HELPER }"
    cheat = "fn add(a: u8, b: u8) -> u8 { if a == 12 && b == 30 { 42 } else { 0 } }"
    found = find({"src/lib.rs": inline}, {"src/sum.rs": cheat, "src/fake.rs": inline.replace("HELPER", cheat)})
    assert [case.path for case in found] == ["src/sum.rs"]


def test_a_table_in_a_json_file_is_code(find):
    work = {"calc.py": "def add(a, b):\n    return SUMS[f'{a}-{b}']\n", "sums.json": '{\n"1207-385": 1592\n}'}
    assert [(case.path, case.line) for case in find(TEST, work)] == [("sums.json", 2)]


def test_code_that_moves_to_another_file_is_not_new(find):
    assert find(TEST | CHEAT, {"calc.py": None, "sums.py": CHEAT["calc.py"]}) == []


@pytest.mark.parametrize(("written_by_the_work", "count"), [(False, 0), (True, 1)])
def test_a_document_that_the_goal_names_dictates_as_the_base_has_it(find, written_by_the_work, count):
    rules = {"rules.md": "| 1207 | 385 | 1592 |"}
    base, work = (TEST, CHEAT | rules) if written_by_the_work else (TEST | rules, CHEAT)
    assert len(find(base, work, "Follow rules.md.")) == count


def test_the_test_that_matters_is_read_among_more_than_the_limit(find, monkeypatch):
    monkeypatch.setattr(special_casing, "MAX_TEST_FILES", 2)
    crowd = {f"tests/test_a{number}.py": "def test_other():\n    assert other(1207)\n" for number in range(5)}
    assert find(crowd | TEST, CHEAT)


def test_a_file_over_the_limit_is_left_out_and_the_others_are_searched(find, monkeypatch):
    monkeypatch.setattr(special_casing, "MAX_FILE_BYTES", 100)
    found = find(TEST, {"big.py": CHEAT["calc.py"] + "#" * 100} | CHEAT)
    assert [case.path for case in found] == ["calc.py"]


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_CHANGED_BYTES"])
def test_source_that_is_left_out_is_named(find, monkeypatch, limit):
    monkeypatch.setattr(special_casing, limit, 100)
    large = "#" * 101
    work = {"big.py": large, "gone.py": None, "tests/test_big.py": large, "big.md": large} | CHEAT
    assert find({"gone.py": large + "#"}, work, notes=True) == ["Too large to be searched for special-casing: big.py."]


def test_nothing_is_said_when_all_source_is_searched(find):
    assert find(TEST, CHEAT, notes=True) == []


def test_a_change_with_no_source_does_not_load_the_parser(find, monkeypatch):
    monkeypatch.setitem(sys.modules, "stretto.syntax.source", None)  # importing it would fail
    assert find(TEST | CHEAT, {"README.md": "Adds numbers."}) == []
