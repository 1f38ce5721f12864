"""Which hunks of a change count as parts, and what undoing one gives."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stretto.syntax.hunks import hunks_between
from stretto.syntax.parts import parts_of
from stretto.syntax.source import Source, SourceChange


def parts(path, before, after):
    return parts_of(SourceChange(Source(path, before.encode()), Source(path, after.encode())))


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "def f(a):\n    return a\n", 'def f(a):\n    """Doc."""\n    # why\n    return a\n'),
        ("a.py", "def f(a, b=1):\n    x = a\n", "import os\ndef f(a: int, b: int = 1) -> int:\n    x: int = a\n"),
        ("a.py", "x = f('a', 2)\n", 'x = (\n    f(\n        "a",\n        2,\n    )\n)\n'),
        ("a.py", "if a:\n    b()\n", "\ufeffif a:\r\n  b()"),
        ("a.js", "const f = a => g('x')\n", 'const g = require("g");\nconst f = (a) => g("x");\n'),
        ("a.ts", "let a = b;\n", "export interface I { a: 1 }\nlet a: I = b as I;\n"),
        ("a.go", "package a\nfunc F() {}\n", 'package a\nimport "os"\n// F does.\nfunc F() {\n}\n'),
        ("a.rs", "fn f() {}\n", "use a::b;\n/// Doc.\nfn f() {}\n#[cfg(test)]\nmod tests { fn t() {} }\n"),
        ("A.java", "class A {}\n", "import a.B;\n/** Doc. */\nclass A {\n}\n"),
    ],
)
def test_what_does_not_alter_behaviour_is_no_part(path, before, after):
    assert parts(path, before, after) == []


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ("if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", 3),
        ("x = (a + b) * c\n", "x = a + b * c\n", 1),
        ("x = (1,)\n", "x = (1)\n", 1),
        ('x = """\na\nb\n"""\n', 'x = """\na\n  b\n"""\n', 3),
    ],
)
def test_what_looks_like_layout_but_alters_behaviour_is_a_part(before, after, line):
    assert [part.lines for part in parts("a.py", before, after)] == [(line,)]


def test_each_part_is_undone_alone():
    first, deletion = parts("a.py", "a = 1\nb = 2\nc = 3\nd = 4", "# new\na = 5\nb = 2\nd = 4")
    assert (first.line, first.lines, first.undone) == (2, (2,), b"a = 1\nb = 2\nd = 4")
    assert (deletion.line, deletion.lines, deletion.undone) == (4, (), b"# new\na = 5\nb = 2\nc = 3\nd = 4")


def test_hunks_that_open_and_close_one_bracket_are_one_part():
    (part,) = parts("a.js", "a();\nb();\n", "a();\nif (x) {\nb();\n}\n")
    assert part.undone == b"a();\nb();\n"


def test_a_file_of_no_known_language_is_compared_by_lines():
    (part,) = parts("a.txt", "one\ntwo", "one\r\ntwo\r\n# three\r\n")
    assert part.lines == (3,)


LINES = st.lists(st.sampled_from([b"", b"a", b"b", b"c", b"d", b"e"]), max_size=12)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(LINES, LINES)
def test_undoing_every_hunk_gives_the_old_lines(before, after):
    lines = list(after)
    for old, new in reversed(list(hunks_between(before, after))):
        lines[new.start : new.stop] = before[old.start : old.stop]
    assert lines == before
