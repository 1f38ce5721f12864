"""The words for a run's evidence that its summary and its receipt share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stretto.core.text import count, listing

if TYPE_CHECKING:
    from stretto.core.facts import AcceptedBy, ChangedTestFact, ExaminationFact, FindingFact
    from stretto.core.run_object import RunObject

CUT_SHORT = "The time ran out before every part of the change was tried, so more may be untested."
ACCEPTED: dict[AcceptedBy, str] = {
    "reviewer": "accepted by the reviewer",
    "person": "accepted by a person",
    "conditions": "passed by Stretto's conditions, and not reviewed",
}
ACCEPTANCE_CAVEATS: dict[AcceptedBy, str] = {
    "reviewer": "The reviewer accepted changes to the tests.",
    "person": "A person approved changes to the tests.",
    "conditions": "The changed tests depend on the new code. Read them: nobody has ruled that it is right.",
}


def acceptance(test: ChangedTestFact) -> str:
    """Who accepted a changed test, or why nobody has."""
    if by := test["accepted_by"]:
        return ACCEPTED[by]
    if test["unmet"]:
        return f"only a person may accept it, because {test['unmet']}"
    return "awaits a ruling"


def acceptance_caveats(run: RunObject) -> list[str]:
    accepters = [by for test in run.get("changed_tests", ()) if (by := test["accepted_by"])]
    if run.get("approved_tests") and not accepters:  # in version 0.1, only a person could
        accepters = ["person"]
    return [ACCEPTANCE_CAVEATS[by] for by in dict.fromkeys(accepters)]


def examination(examined: ExaminationFact) -> str:
    if not examined["ran"]:
        return f"No test by {examined['examiner']} ran."
    ran = f"{count(examined['ran'], 'test')} by {examined['examiner']} ran"
    if failing := examined["failing"]:
        return f"{ran}, and {len(failing):,} failed: {listing(failing, 5)}."
    return f"{ran}, and none failed."


def finding_title(finding: FindingFact) -> str:
    """Such as `F1 (major)`."""
    severity = finding.get("severity")
    return f"{finding['id']} ({severity})" if severity else finding["id"]


def finding_with_place(finding: FindingFact) -> str:
    """Its text, which a later round may have reworded without the place."""
    path = finding.get("path")
    if not path or path in finding["text"]:
        return finding["text"]
    line = finding.get("line")
    place = f"{path}:{line}" if line else path
    return f"{place}: {finding['text']}"
