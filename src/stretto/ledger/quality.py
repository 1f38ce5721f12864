"""Quality results, test contracts, and the gate that weighs the one against the other."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.validation import Id, Shape, Text
from stretto.ledger import leases
from stretto.ledger.ledger_store import Entry, LedgerStore
from stretto.ledger.objects import Contract, Origin, Risk, Task, fresh_id, stamp

ANY_TEST = "pytest related tests or smoke test"  # a description, so any check that Stretto runs will do for it
CONTRACTS: dict[Risk, tuple[str, list[str]]] = {
    "low": (ANY_TEST, ["test_output"]),
    "medium": ("python -m pytest tests", ["test_output", "changed_files"]),
    "high": ("python -m pytest --cov", ["test_output", "coverage_report", "review_notes"]),
}
OF_A_CHECK = ("test_output", "changed_files")
_SENSITIVE = r"(^|[/_.])(auth|security|payment)s?[/_.]|(^|/)(migration|schema)s?[/.]"
_HARMLESS = r"^docs/|\.(md|rst|txt)$|(^|/)tests/|(^|/)test_[^/]*$|_test\.py$"


class Preview(Shape):
    """What the gate would say of a task now. `checks` are run at completion, and count here as if they had passed."""

    optional = ("checks",)

    task_id: str
    trace_id: str
    has_contract: bool
    allowed: bool
    reason: str | None
    required_commands: list[str]
    required_evidence: list[str]
    passed_commands: list[str]
    present_evidence: list[str]
    missing_commands: list[str]
    missing_evidence: list[str]
    quality_results_count: int
    checks: list[str] = field(default_factory=list)


def contract(_: LedgerStore, risk: Risk | None = None, changed_file: list[Text] | None = None) -> Contract:
    """Show the test contract for a level of risk, or for the risk that changed files imply."""
    if not (risk or changed_file):
        raise Invalid("Give a --risk, or a --changed-file to infer it from.")
    command, evidence = CONTRACTS[risk := risk or _risk_of(changed_file or [])]
    return Contract(
        risk_level=risk,
        recommended_commands=[command] if risk == "low" else ["pytest", "python -m pytest", command],
        required_commands=[command],
        required_evidence=list(evidence),
    )


def report(ledger_store: LedgerStore, task_id: Id, result: Json) -> None:
    """Record a result that an agent reports, with `command`, `status` (passed or failed) and `evidence`."""
    if not all(isinstance(result.get(key), str) for key in ("command", "status")):
        raise Invalid("A result needs a `command` and a `status` of passed or failed, both as text; add them.")
    if not isinstance(result.get("evidence", []), list):
        raise Invalid("A result's `evidence` should be a list of labels; correct it.")
    agent_id = str(ledger_store.storable(result).get("agent_id") or result.get("actor") or "")
    with leases.writing(ledger_store, agent_id):
        leases.refuse_former_holder(ledger_store, entry := ledger_store.entry(task_id), agent_id)
        if not agent_id and (claim := ledger_store.claim_on(entry)):
            leases.renew(ledger_store, claim)
        record(ledger_store, entry.task, result | {"status": status_of(result)}, "self_reported", agent_id or "quality")


def status_of(result: Json) -> str:
    word = str(result["status"]).strip().lower()
    return {"pass": "passed", "fail": "failed"}.get(word, word)


def record(ledger_store: LedgerStore, task: Task, result: Json, origin: Origin, agent_id: str) -> None:
    stamped = {"created_at": stamp(), **result, "task_id": task.task_id, "retry_count": task.retry_count}
    keep(ledger_store, task.task_id, stamped, origin)
    ledger_store.audit(task, "submit_quality_result", agent_id)


def keep(ledger_store: LedgerStore, task_id: str, result: Json, origin: Origin) -> None:
    ledger_store.store.records.put(
        ledger_store.scope, "quality", fresh_id(), ledger_store.storable(result | {"origin": origin}), task_id
    )


def record_checks(
    ledger_store: LedgerStore, task: Task, run: Mapping[str, Any], evidence: Sequence[str] = OF_A_CHECK
) -> None:
    """Those of a run, as its run object has them."""
    for check in run.get("checks", ()):
        result = {
            "command": "a hidden check" if check["hidden"] else check["command"],
            "status": _status(check),
            "evidence": list(evidence),
            **({} if check["hidden"] else {"summary": check["summary"], "log": check["log"]}),
            "with_base_tests": check["with_base_tests"],
            "commit": run["commit"],
            "run": run["id"],
        }
        record(ledger_store, task, result, "observed", "stretto")


def _status(check: Json) -> str:
    if not check["passed"]:
        return "failed"
    return "skipped" if check.get("ran_nothing") else "passed"


def results(ledger_store: LedgerStore, task_id: str) -> list[Json]:
    return ledger_store.store.records.about(ledger_store.scope, "quality", task_id)


def checks_of(ledger_store: LedgerStore, task: Task) -> list[str]:
    return task.checks or list(ledger_store.policy.checks if ledger_store.policy.require_observed else ())


def preview(ledger_store: LedgerStore, task_id: Id) -> Preview:
    """Show whether the evidence so far would let a task complete."""
    leases.expire(ledger_store)
    entry = ledger_store.entry(task_id)
    return weigh(ledger_store, entry, checks_of(ledger_store, entry.task))


def weigh(ledger_store: LedgerStore, entry: Entry, checks: Sequence[str]) -> Preview:
    """Only the results of the current attempt count."""
    task = entry.task
    terms = entry.task.test_contract
    current = [each for each in results(ledger_store, task.task_id) if each.get("retry_count", 0) == task.retry_count]
    passed = [each for each in current if each.get("status") == "passed"]
    commands = _distinct(each.get("command") for each in passed)
    evidence = _distinct(label for each in passed for label in each.get("evidence") or ())
    required = (terms.required_commands or terms.recommended_commands) if terms else []
    wanted = terms.required_evidence if terms else []
    to_come = [*checks, ANY_TEST, *OF_A_CHECK] if checks else []
    missing_commands = [each for each in required if each not in commands and each not in to_come]
    missing_evidence = [each for each in wanted if each not in evidence and each not in to_come]
    overridden = terms and terms.allow_manual_override and any(each.get("manual_override") is True for each in current)
    refusals = {
        "no_observed_evidence": ledger_store.policy.require_observed and not checks,
        "no_passed_results": terms and not (passed or checks),
        f"missing_command:{','.join(sorted(set(missing_commands)))}": missing_commands and not overridden,
        f"missing_evidence:{','.join(sorted(missing_evidence))}": missing_evidence and not overridden,
    }
    reason = next((reason for reason, applies in refusals.items() if applies), None)
    return Preview(
        task_id=task.task_id,
        trace_id=task.trace_id,
        has_contract=bool(terms),
        allowed=not reason,
        reason=reason,
        required_commands=required,
        required_evidence=wanted,
        passed_commands=commands,
        present_evidence=evidence,
        missing_commands=missing_commands,
        missing_evidence=missing_evidence,
        quality_results_count=len(current),
        checks=list(checks),
    )


def _risk_of(files: list[str]) -> Risk:
    paths = [path.replace("\\", "/").lower() for path in files]
    if any(re.search(_SENSITIVE, path) for path in paths):
        return "high"
    return "low" if all(re.search(_HARMLESS, path) for path in paths) else "medium"


def _distinct(values: Iterable[object]) -> list[str]:
    return list(dict.fromkeys(str(value) for value in values if value is not None))
