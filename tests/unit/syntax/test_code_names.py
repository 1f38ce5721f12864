"""What became of the names in the changed code."""

import pytest

from stretto.syntax.code_names import code_names, lines_used_by
from stretto.syntax.definitions import definitions_in
from stretto.syntax.source import Source, SourceChange


def change(path, before, after):
    return SourceChange(Source(path, before.encode()), Source(path, after.encode()))


@pytest.mark.parametrize(
    ("path", "before", "after", "removed"),
    [
        ("a.py", "N = 1\ndef f(a, b=1):\n    local = 1\n", "def f(a):\n    pass\n", {"N", "b"}),
        ("a.py", "class C:\n    def m(self):\n        self.x = 1\n", "", {"a", "C", "m", "x"}),
        ("a.js", "export const f = ({ deep }) => options.wide;", "export const f = () => 1;", {"deep", "wide"}),
        (
            "a.go",
            "package a\ntype T struct{ X, Y int }\nfunc (t T) M() {}",
            "package a\ntype T struct{ X int }",
            {"Y", "M", "t"},
        ),
        ("a.rs", "enum E { A, B }\n#[cfg(test)]\nfn helper() {}", "enum E { A }", {"B"}),
        ("A.java", "class A { int n; void m() {} }", "class A {}", {"n", "m"}),
    ],
)
def test_what_is_no_longer_defined_is_removed(path, before, after, removed):
    assert code_names([change(path, before, after)]).removed == removed


def test_what_is_renamed_or_moved_is_not_removed():
    mean = "def mean(xs):\n    return sum(xs) / len(xs)\n"
    first = "def first(xs):\n    return xs[0]\n"
    renamed = mean.replace("mean", "average")
    names = code_names([change("a.py", mean + first, renamed), change("b.py", "", first)])
    assert names.removed == set()
    assert names.renamed == {("mean", "average")}


def test_another_function_in_the_place_of_one_is_no_rename():
    names = code_names(
        [change("a.py", "def mean(xs):\n    return sum(xs) / len(xs)\n", "def top(xs):\n    print(1)\n")]
    )
    assert names.removed == {"mean"}


def test_a_test_uses_the_functions_and_constructors_that_it_names():
    code = b"def f():\n    pass\ndef g():\n    pass\nclass C:\n    def __init__(self):\n        pass\n"
    (test,) = definitions_in(Source("test_a.py", b"def test_a():\n    assert g(C())\n"))
    assert lines_used_by(test, Source("a.py", code)) == [3, 4, 6, 7]
