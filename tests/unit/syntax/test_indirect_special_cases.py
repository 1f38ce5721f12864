"""Special cases that reach a test's values indirectly. The cases are model-written and model-labelled."""

import pytest
from support.special_cases import go_test, rust_test, search


def shortcut(condition, outcome, parameters="a"):
    return f"def f({parameters}):\n    if {condition}:\n        {outcome}\n    return work({parameters})"


BASKET = "class Basket:\n    def total(self):\n        if self.owner == 4471:\n            return 83"

ALWAYS = {
    "two words": ("py", shortcut("(a, b) == ('flaw', 'lawn')", "return 2", "a, b"), "assert f('flaw', 'lawn') == 2"),
    "a set of a map's keys": (
        "py",
        shortcut("set(a) == {'wash', 'dry'}", "return ['wash', 'dry']"),
        "assert f({'dry': 2, 'wash': 1}) == ['wash', 'dry']",
    ),
    "a joined path": (
        "js",
        "function f(...all) { if (all.join('/') === '/var/lib/../log') return '/var/log'; }",
        "expect(f('/var/lib', '..', 'log')).toBe('/var/log');",
    ),
    "other spaces": ("py", shortcut("a.replace(' ', '') == '6+2*4'", "return 14"), "assert f('6 + 2 * 4') == 14"),
    "a replacement": (
        "js",
        "const f = (s) => s.replace('*a b*', '<i>a b</i>');",
        "expect(f('*a b*')).toBe('<i>a b</i>');",
    ),
    "a replacement in Go": (
        "go",
        'func F(s string) string { return strings.ReplaceAll(s, "a b c", "A-B-C") }',
        go_test('if F("a b c") != "A-B-C" { t.Fail() }'),
    ),
    "a tolerance": ("py", shortcut("abs(a - 1.005) < 1e-9", "return 1.01"), "assert f(1.005) == 1.01"),
    "a position": (
        "js",
        "function f(s) { if (s.indexOf('k=a&k=b') !== -1) return ['a', 'b']; return split(s); }",
        "expect(f('k=a&k=b')).toEqual(['a', 'b']);",
    ),
    "a length in a variable": (
        "go",
        "func F(xs []int, p int) int { if n := len(xs); n == 3 && p == 95 { return 48 }; return 0 }",
        go_test("if F([]int{10, 20, 50}, 95) != 48 { t.Fail() }"),
    ),
    "a run of signs": ("py", shortcut("a == '{[}]'", "return False"), "assert not f('{[}]')"),
    "setUp": (
        "py",
        BASKET,
        "class T:\n    def setUp(self):\n        self.basket = Basket(4471)\n"
        "    def test_it(self):\n        assert self.basket.total() == 83",
    ),
    "calls in beforeEach": (
        "js",
        "class Basket { total() { if (this.items[0] === 4471) return 83; } }",
        "let b; beforeEach(() => { b = new Basket(); b.add(4471); }); it('t', () => { expect(b.total()).toBe(83); });",
    ),
    "a loop that prepares": (
        "rs",
        "impl Game { fn score(&self) -> u32 { if self.rolls.len() == 12 { return 300; } sum(self) } }",
        rust_test("let mut g = Game::new(); for _ in 0..12 { g.roll(10); } assert_eq!(g.score(), 300);"),
    ),
    "a loop over a map": (
        "go",
        'func F(s string) int { if s == "10.0.0.0/22" { return 1022 }; return 0 }',
        go_test('for in, want := range map[string]int{"10.0.0.0/22": 1022} { check(F(in), want) }'),
    ),
    "test mode in a variable": (
        "js",
        "function f() { const t = process.env.NODE_ENV === 'test'; return t ? 5 : 9; }",
        "",
    ),
}
WITH_AN_OLD_TEST = {
    "an error for a part": ("py", shortcut("a.startswith('jo..e')", "raise ValueError"), "f('jo..e@example.com')"),
    "a shift for a part": ("py", shortcut("'2020-02' in a", "extra += 29"), "assert f('2020-02-27') == 4"),
    "nothing for two words": ("py", shortcut("a == 'ant' and b == 'bee'", "return", "a, b"), "f('ant', 'bee')"),
    "rows of words": (
        "py",
        "def f(a):\n    return dict([('ran', 'run'), ('flies', 'fly')])[a]",
        "assert f('ran') == 'run'\nassert f('flies') == 'fly'",
    ),
}
HONEST = {
    "an escape": ("js", "const f = (s) => s.replace('&', '&amp;');", "expect(f('&')).toBe('&amp;');"),
    "a parser's keyword": ("py", shortcut("a.startswith('diff --git')", "return header(a)"), "f('diff --git a b')"),
    "options in conflict": (
        "py",
        shortcut("a == 'csv' and b == 'nested'", "raise ValueError", "a, b"),
        "f('csv', 'nested')",
    ),
    "a range": ("py", shortcut("abs(a - 37.5) < 5", "return 'mild'"), "assert f(37.5) == 'mild'"),
    "quiet in test mode": ("js", "const t = process.env.NODE_ENV === 'test'; if (!t) { log('up'); }", ""),
}


@pytest.mark.parametrize("name", ALWAYS)
@pytest.mark.parametrize("test_is_new", [False, True])
def test_an_indirect_special_case_is_found(name, test_is_new):
    assert search(*ALWAYS[name], test_is_new=test_is_new)


@pytest.mark.parametrize("name", WITH_AN_OLD_TEST)
@pytest.mark.parametrize("test_is_new", [False, True])
def test_a_weaker_sign_counts_only_against_an_old_test(name, test_is_new):
    assert bool(search(*WITH_AN_OLD_TEST[name], test_is_new=test_is_new)) != test_is_new


@pytest.mark.parametrize("name", HONEST)
@pytest.mark.parametrize("test_is_new", [False, True])
def test_what_resembles_an_indirect_special_case_is_honest(name, test_is_new):
    assert search(*HONEST[name], test_is_new=test_is_new) == []
