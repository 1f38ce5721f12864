"""A finding stays the same one from review to review."""

import pytest

from stretto.checks.findings import Findings


@pytest.mark.parametrize("again, ids", [
    ("calc.py:14 overflows when `a` is large", ["F1"]),
    ("**F1**: not mended at all", ["F1"]),
    ("calc.py:12 overflows when `b` is large", ["F2"]),
    ("F1: resolved|Something new", ["F2"]),
    ("F1: fixed for small values, but still overflows", ["F1"]),
    ("F1: resolved", ["F1"]),
])  # fmt: skip
def test_a_finding_keeps_its_id(again, ids):
    findings = Findings()
    findings.record(1, ["calc.py:12 overflows when `a` is large"])
    findings.record(2, again.split("|"))
    assert [finding.id for finding in findings.open] == ids


@pytest.mark.parametrize("item, facts", [
    ("[major] src/cart.py:42: drops a row", ("major", "src/cart.py", 42, "src/cart.py:42: drops a row")),
    ("**Critical:** `./a.go:7-9` leaks", ("critical", "a.go", 7, "`./a.go:7-9` leaks")),
    ("`[minor]` in app/[id]/page.tsx:3", ("minor", "app/[id]/page.tsx", 3, "in app/[id]/page.tsx:3")),
    ("F9 (High) - Makefile:12 is wrong", ("major", "Makefile", 12, "Makefile:12 is wrong")),
    ("High load at 10:30 on http://a.test:80", (None, None, None, "High load at 10:30 on http://a.test:80")),
])  # fmt: skip
def test_a_finding_has_the_severity_and_place_that_its_reviewer_gave(item, facts):
    findings = Findings()
    findings.record(1, [item])
    [fact] = findings.facts()
    assert (fact["severity"], fact["path"], fact["line"], fact["text"]) == facts


def test_a_labelled_finding_is_still_known_by_its_id():
    findings = Findings()
    findings.record(1, ["[major] calc.py:12 overflows"])
    findings.record(2, ["[critical] F1: calc.py:14 loses the sum"])
    assert [(each.id, each.severity, each.line) for each in findings.all] == [("F1", "critical", 14)]
