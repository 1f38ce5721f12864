"""What goes into the ledger. Names, order and defaults are MAC's; `optional` fields are Stretto's own.

The store leaves out a field that is at its default, so no default may ever change.
"""

import os
import time
from dataclasses import field
from datetime import UTC, datetime
from typing import Annotated, Literal

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.validation import Count, Id, Percent, Rule, Shape, Text, Whole

Status = Literal[
    "proposed", "accepted", "running", "review_ready", "completed", "rejected", "failed", "cancelled", "superseded"
]
PlanStatus = Literal["draft", "active", "completed", "cancelled"]
Risk = Literal["low", "medium", "high"]
Origin = Literal["observed", "self_reported"]
Boundary = Literal["pass", "block", "not_required"]
Severity = Literal["blocking", "non_blocking"]

# For a type of payload, the sets of fields of which one has to be given.
NEEDS = {
    "write_test": (("target_module", "coverage_goal"), ("target_files", "acceptance_criteria")),
    "code_review": (("summary", "diff_hunk", "file_path"), ("summary", "diff_hunk", "mcp_uri")),
    "validate_tests": (("target_test_suite", "validation_framework"), ("test_commands",)),
}


def stamp(at: float | None = None) -> str:
    return datetime.fromtimestamp(time.time() if at is None else at, UTC).isoformat()


def fresh_id() -> str:
    """A random UUID, without the import of `uuid`, which every command would pay for."""
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


class Payload(Shape):
    aliases = {"task_type": "type", "instruction": "summary"}

    schema_version: Text = "1.0"
    type: Id
    summary: Text = ""
    mcp_uri: Text | None = None
    file_path: Text | None = None
    requirements: list[Text] = field(default_factory=list)
    diff_hunk: Text | None = None
    target_module: Text | None = None
    function_signature: Text | None = None
    coverage_goal: Percent | None = None
    risk_level: Text | None = None
    target_test_suite: Text | None = None
    validation_framework: Text | None = None
    artifact_path: Text | None = None
    environment: Text | None = None
    target_files: list[Text] = field(default_factory=list)
    acceptance_criteria: list[Text] = field(default_factory=list)
    test_commands: list[Text] = field(default_factory=list)
    metadata: Json = field(default_factory=dict)
    extra: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        ways = NEEDS.get(self.type, ())
        if ways and not any(all(getattr(self, name) not in (None, "", []) for name in way) for way in ways):
            either = ", or ".join(" and ".join(way) for way in ways)
            raise Invalid(f"A payload of type {self.type} needs {either}; add them.")


class TaskContext(Shape):
    summary: Text
    artifact_refs: list[Text] = field(default_factory=list)
    changed_files: list[Text] = field(default_factory=list)
    decision_log: list[Text] = field(default_factory=list)
    open_questions: list[Text] = field(default_factory=list)
    acceptance_criteria: list[Text] = field(default_factory=list)
    constraints: list[Text] = field(default_factory=list)
    metadata: Json = field(default_factory=dict)


class Contract(Shape):
    """The reports that completion waits for. Its commands are compared as text, and never run."""

    risk_level: Risk
    recommended_commands: list[Text] = field(default_factory=list)
    required_commands: list[Text] = field(default_factory=list)
    required_evidence: list[Text] = field(default_factory=list)
    allow_manual_override: bool = False


class Task(Shape):
    """A wanted outcome, with its dependencies and its criteria.

    `checks` are commands that Stretto runs itself at completion.
    """

    __pydantic_config__ = Shape.__pydantic_config__ | {"extra": "forbid"}
    aliases = {"hop_count": "current_hops"}
    optional = ("checks",)

    task_id: Id
    trace_id: Id = field(default_factory=fresh_id)
    source_agent_id: Text | None = None
    target_agent_id: Id | None = None
    payload: Payload | None = None
    context: TaskContext | None = None
    test_contract: Contract | None = None
    priority: Annotated[int, Rule(ge=1, le=10)] = 5
    status: Status = "proposed"
    plan_id: Text | None = None
    depends_on: list[Id] = field(default_factory=list)
    max_hops: Count = 5
    current_hops: Whole = 0
    ttl_seconds: Count = 3600
    error_code: Text | None = None
    retry_count: Whole = 0
    fallback_agent_id: Id | None = None
    title: Text = ""
    description: Text = ""
    project_context: Text | None = None
    created_at: Text = field(default_factory=stamp)
    updated_at: Text = ""
    metadata: Json = field(default_factory=dict)
    checks: list[Text] = field(default_factory=list)

    def __post_init__(self) -> None:
        said = self.description or self.title
        self.payload = self.payload or Payload(type="custom", summary=said or "custom task")
        self.context = self.context or TaskContext(summary=said or self.payload.summary)

    @property
    def parts(self) -> tuple[Payload, TaskContext]:
        assert self.payload and self.context
        return self.payload, self.context

    @property
    def capability(self) -> str:
        payload, _ = self.parts
        return str(payload.extra.get("required_capability") or payload.type)

    @property
    def summary(self) -> str:
        payload, context = self.parts
        return context.summary or payload.summary

    @property
    def criteria(self) -> list[str]:
        payload, context = self.parts
        return list(dict.fromkeys(context.acceptance_criteria + payload.acceptance_criteria))

    @property
    def files(self) -> list[str]:
        """Those that it is meant to change."""
        payload, context = self.parts
        if payload.type == "code_review":
            return []
        return [*payload.target_files, *filter(None, [payload.file_path]), *context.changed_files]


class AgentCapability(Shape):
    name: Id
    proficiency: Text = "intermediate"
    frameworks: list[Text] = field(default_factory=list)
    context_window: int | None = None
    max_payload_size: int = 65536
    description: Text = ""
    tags: list[Text] = field(default_factory=list)
    metadata: Json = field(default_factory=dict)


class AgentCard(Shape):
    agent_id: Id
    name: Text
    version: Text = "1.0"
    capabilities: list[AgentCapability] = field(default_factory=list)
    transport_url: Text | None = None
    load: Percent = 0
    status: Text = "online"
    last_heartbeat: float = 0.0
    project_context: Text | None = None
    allowed_paths: list[Text] = field(default_factory=list)
    forbidden_paths: list[Text] = field(default_factory=list)
    metadata: Json = field(default_factory=dict)

    def can(self, capability: str) -> bool:
        return any(each.name == capability for each in self.capabilities)


class Plan(Shape):
    """Tasks that are grouped under one goal.

    `drafted_by` is the run whose planner wrote its tasks, which wait until it is activated.
    """

    optional = ("drafted_by", "run")

    plan_id: Id = field(default_factory=fresh_id)
    goal: Text
    status: PlanStatus = "draft"
    task_ids: list[Id] = field(default_factory=list)
    created_by: Text = ""
    created_at: Text = field(default_factory=stamp)
    closed_at: Text | None = None
    metadata: Json = field(default_factory=dict)
    drafted_by: Text | None = None
    run: Text | None = None  # the latest that worked on it

    @property
    def awaits_approval(self) -> bool:
        return self.status == "draft" and bool(self.drafted_by)


class Verification(Shape):
    command: Text
    result: Literal["pass", "fail"]
    description: Text = ""


class Handoff(Shape):
    """What an agent leaves for others when it has finished a task.

    `commit` holds the work. `observed` names the fields that Stretto saw for itself; the rest is self-reported.
    """

    optional = ("summary", "commit", "observed")

    task_id: Id
    plan_id: Text | None = None
    agent_id: Id
    verification: list[Verification] = field(default_factory=list)
    changed_files: list[Text] = field(default_factory=list)
    docs_touched: list[Text] = field(default_factory=list)
    risks: list[Text] = field(default_factory=list)
    boundary_review: Boundary = "not_required"
    violated_guardrail: list[Text] = field(default_factory=list)
    timestamp: Text = field(default_factory=stamp)
    summary: Text = ""
    commit: Id | None = None
    observed: list[Literal["changed_files", "verification"]] = field(default_factory=list)


class Conflict(Shape):
    conflict_id: Id = field(default_factory=fresh_id)
    plan_id: Text | None = None
    task_id: Text | None = None
    source: Text
    severity: Severity = "non_blocking"
    description: Text
    involved_agents: list[Text] = field(default_factory=list)
    involved_files: list[Text] = field(default_factory=list)
    resolved: bool = False
    resolution: Text = ""
    created_at: Text = field(default_factory=stamp)
    resolved_at: Text | None = None
