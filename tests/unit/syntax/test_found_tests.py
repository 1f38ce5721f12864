"""Finding tests in a file, and by the names that runners report."""

import pytest

from stretto.syntax.definitions import DefinitionIndex, definitions_in
from stretto.syntax.source import Source

FILES = {
    "app/tests/test_io.py": """
from io2 import read as load
def helper():
    return load(LIMIT)
def unused():
    return other()
class Case:
    @pytest.mark.parametrize("n", [1, 2])
    def test_slow(self, n):
        self.assertEqual(helper(), n)
class Other:
    def test_slow(self):
        assert 1
@pytest.fixture
def test_data():
    pass
""",
    "src/a.test.ts": """
describe('sum', () => {
  it('adds [a]', () => { expect(sum(1)).not.toBe(2); });
  it.each([[1], [2]])('takes %d items', (n) => {});
  for (const n of [1]) { test(`handles ${n}`, () => { assert.ok(/a/.test('a')); }); }
});
""",
    "pkg/path/a_test.go": """package a
func TestMain(m *testing.M) {}
func TestX(t *testing.T) { for _, c := range []C{{1}, {2}} { if F(c) { t.Fatal() } } }
""",
    "pkg/other/a_test.go": "package a\nfunc TestX(t *testing.T) {}",
    "src/parse.rs": "#[cfg(test)]\nmod tests {\n#[tokio::test]\nasync fn name() { assert_eq!(1, f()); } }",
    "src/print.rs": "#[cfg(test)]\nmod tests {\n#[test]\nfn name() {} }",
    "src/test/java/com/x/FooTest.java": "class FooTest { @Test void name() { assertThat(f()).isTrue(); } }",
}
DEFINITIONS = [found for path, text in FILES.items() for found in definitions_in(Source(path, text.encode()))]


def test_each_test_is_found_with_its_assertions_and_rows():
    assert [(found.name, found.assertions) for found in DEFINITIONS] == [
        (("Case", "test_slow"), ("self.assertEqual(helper(), n)", "1", "2")),
        (("Other", "test_slow"), ("assert 1",)),
        (("sum", "adds [a]"), ("expect(sum(1)).not.toBe(2)",)),
        (("sum", "takes %d items"), ("[1]", "[2]")),
        (("sum", "handles ${n}"), ("assert.ok(/a/.test('a'))", "1")),
        (("TestX",), ("if F(c) { t.Fatal() }", "{1}", "{2}")),
        (("TestX",), ()),
        (("tests", "name"), ("assert_eq!(1, f())",)),
        (("tests", "name"), ()),
        (("FooTest", "name"), ("assertThat(f()).isTrue()",)),
    ]


def test_nesting_beyond_the_limit_is_not_searched():
    def nested(depth):
        return Source("a.test.js", b"if (a) {" * depth + b"it('a', () => {})" + b"}" * depth)

    assert len(definitions_in(nested(20))) == 1
    assert definitions_in(nested(400)) == []


def test_a_rust_test_is_not_taken_for_its_namesake_in_another_module():
    assert DefinitionIndex(DEFINITIONS).find("src/lib.rs::scan::tests::name") is None


def test_a_wrapper_of_the_runners_function_defines_a_test():
    (test,) = definitions_in(Source("a.test.js", b"describeOnLinux('a', () => { testOnLinux('b', () => {}); });"))
    assert test.name == ("a", "b")


def test_a_test_uses_what_its_helpers_use():
    first = DEFINITIONS[0]
    assert {"read", "LIMIT"} <= first.uses
    assert "other" not in first.uses
    assert (first.line, first.text[:12]) == (8, "@pytest.mark")


@pytest.mark.parametrize(
    ("reported", "index"),
    [
        ("tests/test_io.py::Case::test_slow[3-x::y[0]]", 0),
        ("tests/test_io.py::Other::test_slow", 1),
        ("src/a.test.ts::sum::adds [a]", 2),
        ("sum::adds [a]", 2),
        ("src/a.test.ts::sum::takes 12 items", 3),
        ("sum::handles 1", 4),
        ("example.com/m/pkg/path::TestX", 5),
        ("pkg/other::TestX[sub/case]", 6),
        ("parse::tests::name", 7),
        ("src/lib.rs::print::tests::name", 8),
        ("com.x.FooTest::name", 9),
        ("com.x.FooTest::name()", 9),
        ("com.x.FooTest::name(int)[1]", 9),
    ],
)
def test_a_reported_name_leads_to_its_definition(reported, index):
    assert DefinitionIndex(DEFINITIONS).find(reported) is DEFINITIONS[index]


@pytest.mark.parametrize("reported", ["tests/test_new.py::test_slow", "pkg/third::TestX", "tests::name", "sum::no", ""])
def test_an_unknown_or_ambiguous_name_leads_nowhere(reported):
    assert DefinitionIndex(DEFINITIONS).find(reported) is None
