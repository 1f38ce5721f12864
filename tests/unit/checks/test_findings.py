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
