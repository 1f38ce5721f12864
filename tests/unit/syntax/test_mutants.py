"""Breaking one line at a time."""

import pytest

from stretto.syntax.mutants import mutants_of
from stretto.syntax.source import Source


def mutants(path, code, lines=range(1, 100)):
    return list(mutants_of(Source(path, code.encode()), lines))


def call_python(content, *arguments):
    names = {}
    exec(content, names)
    return names["f"](*arguments)


@pytest.mark.parametrize("value", [True, 0, 1.5, "", "a", b"a", [], [1], (1, "a"), {}, {"a": 1}, {1}, set()])
def test_a_python_result_becomes_another_value_of_its_type(value):
    (mutant,) = mutants("a.py", "def f(list, type=None):\n    return list\n")
    wrong = call_python(mutant.content, value)
    assert wrong != value
    assert type(wrong) is type(value)


def test_every_line_has_a_turn_before_any_has_a_second():
    found = mutants("a.py", "def f(a, b):\n    if a < b:\n        a = b - 1\n    return a / b\n")
    assert [(mutant.line, mutant.what) for mutant in found[:4]] == [
        (4, "the result was altered"),
        (2, "the condition was negated"),
        (3, "`-` became `+`"),
        (2, "`<` became `>=`"),
    ]


def test_only_the_given_lines_are_broken():
    assert {mutant.line for mutant in mutants("a.py", "A = 1\nB = 2\nC = 3\n", [2])} == {2}


def test_a_sound_call_raises_under_no_mutant():
    code = """
def f(xs, scale=None):
    if len(xs) == 0:
        raise ValueError("empty")
    if scale is not None:
        xs = [x * scale for x in xs]
    return sum(xs) / len(xs) + xs[0]
"""
    found = mutants("a.py", code)
    assert {mutant.line for mutant in found} == {3, 5, 6, 7}
    assert {type(call_python(mutant.content, [2])) for mutant in found} <= {int, float}


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "def f(a):\n    logger.info('%d', a - 1)\n    raise ValueError('x' * 3)\n"),
        ("a.js", "function f(a) { console.log(a - 1); throw new Error('x' + 1); }"),
        ("a.go", 'package a\nfunc f(a int) { log.Printf("%d", a-1); panic(1) }'),
        ("a.rs", 'fn f(a: u8) -> u8 { debug!("{}", 1); panic!("{}", 2) }\n#[cfg(test)]\nfn t() -> u8 { 1 }'),
        ("A.java", 'class A { void f(int a) { LOG.info("" + 1); throw new E(a - 1); } }'),
        ("a.txt", "return 1"),
    ],
)
def test_logs_messages_and_inline_tests_are_left_alone(path, code):
    assert mutants(path, code) == []


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "def f(p, n):\n    p += '/a'\n    if n > 1:\n        shutil.rmtree(p)\n"),
        (
            "a.py",
            "from os import remove as x\nN = 'a'\ndef old(n):\n    return n > 1\ndef f(n):\n    old(n) and x(N)\n",
        ),
        ("a.py", "def go(a):\n    subprocess.run(a)\ndef f(n):\n    if n > 1:\n        go(n - 1)\n"),
        ("a.py", "def check(n):\n    if n > 1:\n        raise E\ndef f(n):\n    check(n)\n    os.unlink(n)\n"),
        ("a.js", "const cp = require('node:child_process');\nfunction f(n) { if (n > 1) cp.exec('a' + n); }"),
        ("a.go", 'package a\nimport "os"\nfunc f(n int) { if n > 1 { os.RemoveAll("a") } }'),
        ("a.rs", 'fn f(n: u8) { if n > 1 { Command::new("a").status(); } }'),
        ("A.java", "class A { void f(int n) { if (n > 1) { it.delete(); } } }"),
    ],
)
def test_what_leads_to_a_deletion_or_a_process_is_left_alone(path, code):
    assert mutants(path, code) == []


@pytest.mark.parametrize(
    ("path", "code", "broken"),
    [
        ("a.go", "package a\nfunc f() (*T, error) { return nil, err }", "else { v1 = nil }; return v0, v1 }(nil, err)"),
        ("a.go", "package a\nfunc f() (a, b int) { return g() }", "{ v0++; return v0, v1 }(g())"),
        ("a.rs", "fn f() -> Option<u8> { if a { g() } else { h() } }", "{ let v: Option<u8> = g(); v.map(|v| v ^ 1) }"),
        ("a.rs", "struct P { x: u8 }\nimpl P { fn f() -> Self { g() } }", "let v = all.x; all.x = v ^ 1; all"),
        ("a.rs", "fn fmt(out: &mut fmt::Formatter) -> fmt::Result { g(out) }", 'v.and(out.write_str("x"))'),
        ("A.java", "class A { A(boolean on) { this.on = on; } }", "this.on = !(on);"),
        ("A.java", "class A { String f() { return g(); } }", 'return (g()) + "x";'),
        ("a.ts", "export const f = (a: A) => g(a);", "(function wrong<T>(v: T"),
    ],
)
def test_a_result_is_altered_by_its_declared_type(path, code, broken):
    first = mutants(path, code)[0]
    assert broken in first.content.decode()
    assert not first.crashes
    assert not Source(path, first.content).root.has_error


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.go", "package a\nfunc f() io.Reader { return g() }"),
        ("a.rs", "fn f() -> impl Read { g() }"),
        ("A.java", "class A { Reader f() { return g(); } }"),
    ],
)
def test_a_crash_is_the_last_resort_and_says_so(path, code):
    assert [mutant.crashes for mutant in mutants(path, code)] == [True]


def test_a_file_keeps_its_encoding_and_line_ends():
    content = "# coding: latin-1\r\ndef f():\r\n    return 'é'".encode("latin-1")
    (mutant,) = mutants_of(Source("a.py", content), [3])
    assert call_python(mutant.content) == "éx"
