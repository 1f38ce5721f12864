"""The verb `submit`: one task from flags, or many from a file."""

import sys
from pathlib import Path
from typing import Annotated

import click

from stretto.core.errors import Invalid
from stretto.core.validation import Count, Id, Percent, Rule, Text
from stretto.ledger import quality, submitting, transfer
from stretto.ledger.ledger_store import LedgerStore
from stretto.ledger.objects import Payload, Risk, Task, TaskContext

MEANINGS = {
    "type": "The kind of work, which is the capability that it needs.",
    "summary": "What is wanted.",
    "target_module": "The module that it is about.",
    "coverage_goal": "The test coverage to reach, in percent.",
    "context_ref": "A path or a link for its agent to read.",
    "risk": "Gives it the test contract for that risk.",
    "check": "A command that Stretto runs at completion, which must pass.",
    "criterion": "What a reviewer must find true.",
    "target_file": "A file that it is meant to change.",
    "project_context": "A label to filter by.",
    "ttl_seconds": "How long a claim lasts without word from its agent.",
    "from_": "Load tasks from JSON Lines, all or none; - is standard input.",
}


def submit(
    ledger_store: LedgerStore,
    task_id: Id | None = None,
    source_agent_id: Id | None = None,
    type: Id | None = None,
    summary: Text | None = None,
    trace_id: Id | None = None,
    target_agent_id: Id | None = None,
    target_module: Text | None = None,
    coverage_goal: Percent | None = None,
    risk: Risk | None = None,
    context_ref: list[Text] | None = None,
    plan_id: Id | None = None,
    depends_on: list[Id] | None = None,
    check: list[Text] | None = None,
    criterion: list[Text] | None = None,
    target_file: list[Text] | None = None,
    priority: Annotated[int, Rule(ge=1, le=10)] = 5,
    ttl_seconds: Count = 3600,
    project_context: Text | None = None,
    from_: Path | None = None,
) -> Task | transfer.Loaded:
    """Add a task, from --task-id, --source-agent-id, --type and --summary. Or many, with --from."""
    if from_:
        context = click.get_current_context()
        own = ("from_", "db", "project", "as_json")
        given = (
            name for name in context.params if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
        )
        if other := next((name for name in given if name not in own), None):
            raise Invalid(f"--from takes every field from the file; leave out --{other.replace('_', '-')}.")
        return _load(ledger_store, from_)
    if not (task_id and source_agent_id and type and summary is not None):
        needed = {"task-id": task_id, "source-agent-id": source_agent_id, "type": type, "summary": summary}
        raise click.UsageError(f"Missing option '--{next(flag for flag, value in needed.items() if value is None)}'.")
    if joined := next((id for id in depends_on or () if "," in id and not ledger_store.find(id)), None):
        raise Invalid(f"There is no task {joined!r}; to name several, repeat --depends-on.")
    payload = Payload(
        type=type,
        summary=summary,
        target_module=target_module,
        coverage_goal=coverage_goal,
        risk_level=risk,
        target_files=target_file or [],
        acceptance_criteria=criterion or [],
    )
    task = Task(
        task_id=task_id,
        trace_id=trace_id or task_id,
        source_agent_id=source_agent_id,
        target_agent_id=target_agent_id,
        payload=payload,
        context=TaskContext(summary=summary, artifact_refs=context_ref or []),
        test_contract=quality.contract(ledger_store, risk) if risk else None,
        priority=priority,
        plan_id=plan_id,
        depends_on=depends_on or [],
        ttl_seconds=ttl_seconds,
        project_context=project_context,
        checks=check or [],
    )
    return submitting.submit(ledger_store, task)


def _load(ledger_store: LedgerStore, path: Path) -> transfer.Loaded:
    """From a copy, so that a slow pipe never holds the store's lock."""
    import shutil
    import tempfile

    with (
        tempfile.TemporaryFile() as copy,
        sys.stdin.buffer if str(path) == "-" else path.expanduser().open("rb") as file,
    ):
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        name = "Standard input" if str(path) == "-" else str(path)
        return transfer.load(ledger_store, transfer.read_lines(copy, name), f"{name}, line")
