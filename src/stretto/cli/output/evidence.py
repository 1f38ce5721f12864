"""The rows of a summary that say what was found out about the work. The receipt has the same in full."""

from __future__ import annotations

from typing import TYPE_CHECKING

from click import style

from stretto.app.views.evidence_wording import CUT_SHORT, acceptance, examination, finding_title, finding_with_place
from stretto.core.text import listing, one_line
from stretto.runtime.proof_summary import proof_sentence, shows_proof

if TYPE_CHECKING:
    from stretto.cli.output.sections import Rows
    from stretto.core.facts import ChangedTestFact, FindingFact
    from stretto.core.run_object import RunObject

MOST = 5  # of each kind
MOST_ASSERTIONS = 3  # on each side of a changed test


def rows(run: RunObject) -> Rows:
    found = _proof(run)
    if flaky := run["proof"]["flaky"]:
        found.append(("flaky", one_line(f"{listing(flaky, MOST)} passed only on a retry.", 600)))
    if excused := run.get("excused"):
        found.append(("excused", one_line(listing(excused, MOST), 600)))
    changed_tests = run.get("changed_tests", [])
    for test in changed_tests[:MOST]:
        found += [("tests", line) for line in _changed_test(test)]
    found += _rest("tests", len(changed_tests), run)
    cases = run.get("special_cases", [])
    for case in cases[:MOST]:
        accepted = "; a person accepted it" if case["accepted"] else ""
        found.append(("suspicious", one_line(f"{case['path']}:{case['line']}: {case['why']}{accepted}", 400)))
        found.append(("suspicious", f"  {one_line(case['text'], 160)}"))
    found += _rest("suspicious", len(cases), run)
    if examined := run.get("examination"):
        found.append(("examiner", one_line(examination(examined), 600)))
    remarks = run.get("review_notes", [])
    found += [("remarks", one_line(remark)) for remark in remarks[:MOST]]
    return found + _rest("remarks", len(remarks), run)


def finding(finding: FindingFact) -> str:
    return f"{finding_title(finding)}: {one_line(finding_with_place(finding))}"


def _proof(run: RunObject) -> Rows:
    if not shows_proof(run, run["status"]):
        return []
    proof = run["proof"]
    sentences = proof["notes"]
    if run["status"] != "done":  # or it heads the summary
        sentences = [proof_sentence(run), *sentences]
    found = [("proof", one_line(sentence, 500)) for sentence in sentences]
    for part in proof["untested"][:MOST]:
        found.append(("untested", one_line(f"{part['path']}:{part['line']} ({part['what']})")))
    found += _rest("untested", len(proof["untested"]), run)
    if proof["cut_short"]:
        found.append(("untested", CUT_SHORT))
    return found


def _changed_test(test: ChangedTestFact) -> list[str]:
    lines = [one_line(f"{test['test'] or test['path']} changed: {acceptance(test)}", 400)]
    for sign, colour, assertions in (("-", "red", test["old"]), ("+", "green", test["new"])):
        lines += [style(f"  {sign} {one_line(each, 160)}", fg=colour) for each in assertions[:MOST_ASSERTIONS]]
        if len(assertions) > MOST_ASSERTIONS:
            lines.append(f"  {sign} and {len(assertions) - MOST_ASSERTIONS:,} more")
    return lines


def _rest(label: str, total: int, run: RunObject) -> Rows:
    if total <= MOST:
        return []
    return [(label, f"and {total - MOST:,} more, which `stretto report {run['id']}` lists")]
