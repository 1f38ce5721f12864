"""Which broken lines can show that a test checks something."""

from stretto.checks.breaking import sparing_crashes
from stretto.syntax.mutants import Mutant

VALUE = ("a.rs", Mutant(1, "`+` became `-`", b""))
CRASH = ("a.rs", Mutant(2, "it panics", b"", crashes=True))


def test_a_crash_serves_only_where_no_value_can_be_altered():
    assert list(sparing_crashes(iter([CRASH, VALUE]), iter([CRASH]))) == [VALUE]
    assert list(sparing_crashes(iter([CRASH]), iter([VALUE, CRASH]))) == [CRASH, VALUE]
