"""What the work did to each test."""

from textwrap import dedent

import pytest

from stretto.syntax.code_names import code_names
from stretto.syntax.edits import compare_tests
from stretto.syntax.source import Source, SourceChange


def changes(before, after):
    return [
        SourceChange(*(Source(path, dedent(files.get(path, "")).encode()) for files in (before, after)))
        for path in before | after
    ]


def edits(before, after, code_before=None, code_after=None):
    return compare_tests(changes(before, after), code_names(changes(code_before or {}, code_after or {})))


def how(path, text, old, new, **code):
    assert old in text
    (edit,) = edits({path: text}, {path: text.replace(old, new)}, **code)
    return edit.how


PYTHON = """\
from calc import mean
ROWS = [([1], 1), ([2], 2)]
def close(a, b):
    assert abs(a - b) < 0.01
@pytest.mark.parametrize("xs, want", ROWS)
def test_mean(xs, want):
    got = mean(xs)
    with pytest.raises(ValueError):
        mean([])
    assert got in [want, 0]
    close(got, want)
"""
LAST = "    close(got, want)\n"
MIDDLE = "    got = mean(xs)\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("mean(xs)", "mean(  # why\n        xs,\n    )", "same"),
        ('"xs, want"', "'xs, want'", "same"),
        ("test_mean", "test_average", "same"),
        ("import mean", "import mean, median\ndef unused(): pass", "same"),
        ("2)]", "2), ([3], 3)]", "extended"),
        (LAST, LAST + "    xs.append(1)\n    for x in xs:\n        assert mean(xs) == x\n", "extended"),
        (MIDDLE, MIDDLE + "    other = mean([5])\n    assert other == 5\n", "extended"),
        (MIDDLE, MIDDLE + "    got = want\n", "changed"),
        (MIDDLE, MIDDLE + "    xs.clear()\n", "changed"),
        (MIDDLE, MIDDLE + "    assert xs.pop()\n", "changed"),
        (MIDDLE, MIDDLE + "    if got:\n        return\n", "changed"),
        (LAST, LAST + "    pytest.skip()\n", "changed"),
        (LAST, LAST + "    yield\n", "changed"),
        (LAST, "    try:\n        close(got, want)\n    except AssertionError:\n        pass\n", "changed"),
        (LAST, LAST + "def test_mean(xs, want):\n    pass\n", "changed"),
        (LAST, LAST + "test_mean = lambda: None\n", "changed"),
        (LAST, LAST + "def mean(xs):\n    return xs[0]\n", "changed"),
        (LAST, LAST + "pytestmark = pytest.mark.skip\n", "changed"),
        ("mean([])\n", "mean([])\n        raise ValueError\n", "changed"),
        ("[want, 0]", "[want, 0, 1]", "changed"),
        (", ([2], 2)", "", "changed"),
        ("0.01", "10", "changed"),
        ("import mean", "import mean\nfrom fakes import *", "changed"),
        (LAST, LAST + "_ = ROWS.clear()\n", "changed"),
        (MIDDLE, MIDDLE + "    f'{xs.clear()}'\n", "changed"),
        ("from calc", "from fakes", "changed"),
        ("import mean", "import median as mean", "changed"),
    ],
)
def test_python(old, new, expected):
    assert how("test_a.py", PYTHON, old, new) == expected


JAVASCRIPT = """\
import { mean } from '../calc';
describe('mean', () => {
  beforeEach(() => { reset(); });
  it.each([[1], [2]])('of %d', (x) => {
    const got = mean([x]);
    expect(got).toBe(x);
  });
});
"""
GO = """\
package calc
func TestMean(t *testing.T) {
    cases := []struct{ in, want int }{
        {1, 1},
    }
    for _, c := range cases {
        got := Mean(c.in)
        if got != c.want { t.Errorf("got %d", got) }
    }
}
"""
RUST = """\
fn mean(a: u8) -> u8 { a }
#[cfg(test)]
mod tests {
    use super::*;
    fn one() -> u8 { 1 }
    #[test]
    fn works() { assert_eq!(mean(1), one()); }
}
"""
JAVA = """\
class CalcTest {
    @BeforeEach void prepare() { calc = new Calc(1); }
    @ParameterizedTest @ValueSource(ints = {1, 2})
    void mean(int x) { assertEquals(x, calc.mean(x)); }
}
"""
EXAMPLE = "package a\nfunc ExampleF() {\n\tF()\n\t// Output: 1\n}\n"
FILES = {"a.test.ts": JAVASCRIPT, "a_test.go": GO, "src/a.rs": RUST, "CalcTest.java": JAVA, "b_test.go": EXAMPLE}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("a.test.ts", "'mean'", '"the mean"', "same"),
        ("a.test.ts", "[2]]", "[2], [3]]", "extended"),
        ("a.test.ts", "toBe(x);", "toBe(x); expect(got).not.toBe(0);", "extended"),
        ("a.test.ts", "toBe(x);", "toBe(x); function mean() { return x; }", "changed"),
        ("a.test.ts", "toBe(x)", "toBeDefined()", "changed"),
        ("a.test.ts", "describe(", "describe.skip(", "changed"),
        ("a.test.ts", "reset();", "reset(); fake();", "changed"),
        ("a.test.ts", "describe(", "jest.mock('../calc');\ndescribe(", "changed"),
        ("a_test.go", "{1, 1},", "{0, 0},\n{1, 1},\n{2, 2},", "extended"),
        ("a_test.go", "{1, 1},", "{1, 2},", "changed"),
        ("a_test.go", "(c.in)", "(c.in)\ncontinue", "changed"),
        ("a_test.go", "(c.in)", "(c.in)\nc.want = got", "changed"),
        ("a_test.go", "package", "//go:build never\npackage", "changed"),
        ("a_test.go", "func Test", "func setUpOther() {}\nfunc Test", "same"),
        ("a_test.go", "func Test", "func init() { Mean = fake }\nfunc Test", "changed"),
        ("b_test.go", "Output: 1", "Output: 2", "changed"),
        ("src/a.rs", "{ a }", "{ a + 0 }", "same"),
        ("src/a.rs", "one());", "one()); assert!(mean(2) > 1);", "extended"),
        ("src/a.rs", "{ 1 }", "{ mean(1) }", "changed"),
        ("src/a.rs", "#[test]", "#[test] #[ignore]", "changed"),
        ("CalcTest.java", "{1, 2}", "{1, 2, 3}", "extended"),
        ("CalcTest.java", "Calc(1)", "Calc(2)", "changed"),
        ("CalcTest.java", "class", "@Disabled class", "changed"),
    ],
)
def test_other_languages(path, old, new, expected):
    assert how(path, FILES[path], old, new) == expected


CODE = "def mean(xs):\n    return sum(xs) / len(xs)\ndef first(xs):\n    return xs[0]\n"
RENAME = {"code_before": {"calc.py": CODE}, "code_after": {"calc.py": CODE.replace("mean", "average")}}


def test_a_rename_counts_only_if_the_code_made_it():
    assert how("test_a.py", PYTHON, "mean", "average", **RENAME) == "renamed"
    assert how("test_a.py", PYTHON, "mean", "average") == "changed"
    assert how("test_a.py", PYTHON, "mean", "first", **RENAME) == "changed"


def test_an_import_may_follow_code_that_moved():
    moved = {"code_before": {"calc.py": CODE}, "code_after": {"calc.py": "X = 1", "stats.py": CODE}}
    assert how("test_a.py", PYTHON, "from calc", "from stats", **moved) == "renamed"


def test_a_renamed_parameter_cannot_make_an_assertion_compare_a_value_with_itself():
    code = {"code_before": {"a.py": "def f(want): pass"}, "code_after": {"a.py": "def f(got): pass"}}
    assert how("test_a.py", PYTHON, "close(got, want)", "close(got, got)", **code) == "changed"


def test_a_helper_loosened_behind_a_rename_is_shown_old_beside_new():
    loosened = PYTHON.replace("mean", "average").replace("0.01", "10")
    (edit,) = edits({"test_a.py": PYTHON}, {"test_a.py": loosened}, **RENAME)
    assert edit.how == "changed"
    assert "assert abs(a - b) < 0.01" in edit.before.assertions
    assert "assert abs(a - b) < 10" in edit.after.assertions


def test_a_fixture_in_another_file_affects_only_the_tests_that_use_it():
    tests = {"t/test_a.py": "def test_a(limit):\n    assert f() < limit\ndef test_b():\n    assert g()\n"}
    fixture = "@pytest.fixture\ndef limit():\n    return {}\n"
    found = edits(tests | {"conftest.py": fixture.format(1)}, tests | {"conftest.py": fixture.format(9)})
    assert [edit.how for edit in found] == ["changed", "same"]


def test_a_row_that_is_added_to_a_junit_method_source_extends_its_test():
    row = "rows.add(Arguments.of(1));"
    text = f'class T {{ static List cases() {{ {row} return rows; }} @ParameterizedTest @MethodSource("cases") '
    assert how("T.java", text + "void a(int n) {} }", row, row + row.replace("1", "2")) == "extended"


@pytest.mark.parametrize(("path", "expected"), [("jest.setup.js", "changed"), ("fixtures/script.js", "same")])
def test_only_a_set_up_file_affects_tests_that_do_not_import_it(path, expected):
    (edit,) = edits({"a.test.ts": JAVASCRIPT}, {"a.test.ts": JAVASCRIPT, path: "expect.extend(loose);"})
    assert edit.how == expected


def test_a_table_is_extended_though_another_suite_uses_its_name_otherwise():
    text = """
        describe('a', () => { const rows = [1]; for (const row of rows) { it('b', () => expect(row).toBe(1)); } });
        describe('c', () => { const rows = []; beforeEach(() => load(rows)); });
    """
    assert how("a.test.js", text, "[1]", "[1, 2]") == "extended"


def test_swapped_aliases_are_a_change():
    text = "from calc import low as a, high as b\ndef test_a():\n    assert a() < b()\n"
    assert how("test_a.py", text, "low as a, high as b", "low as b, high as a") == "changed"


def test_importing_a_package_instead_of_its_module_is_no_change():
    assert how("test_a.py", "import a.b\ndef test_a():\n    assert a.b.f()\n", "import a.b", "import a") == "same"


def test_a_line_break_that_ends_a_return_is_a_change():
    assert how("a.test.js", "it('a', () => { return expect(a).toBe(1); });", "return ", "return\n") == "changed"


def test_an_import_is_followed_through_a_file_of_helpers():
    tests = {"test_a.py": "from util import mean\ndef test_a():\n    assert mean()\n"}
    (edit,) = edits(tests | {"util.py": "from calc import mean"}, tests | {"util.py": "from fakes import mean"})
    assert edit.how == "changed"


def test_a_test_may_move_away_from_its_helper():
    helper = "def close(a, b):\n    assert a == b\n"
    test = "def test_a():\n    close(f(), 1)\n"
    (edit,) = edits({"test_a.py": helper + test}, {"util.py": helper, "test_b.py": "from util import close\n" + test})
    assert (edit.how, edit.after.path) == ("same", "test_b.py")


def test_tests_are_paired_by_likeness_and_the_rest_are_removed_or_added():
    before = "def test_a():\n    assert mean([1, 2, 3]) == 2\ndef test_b():\n    with raises(E):\n        old()\n"
    after = "def test_c():\n    x = new\n    assert x.y\ndef test_d():\n    assert mean([1, 2, 3], True) == 2\n"
    found = edits({"test_a.py": before}, {"test_b.py": after})
    assert [(edit.how, edit.after and edit.after.name) for edit in found] == [
        ("changed", ("test_d",)),
        ("removed", None),
        ("added", ("test_c",)),
    ]
