"""The keys of `stretto.yaml` that shape a pipeline, a swarm, the policy and repairs."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from stretto.api.fields import (
    AnyCase,
    Count,
    InnerPath,
    InnerPaths,
    OneOrMore,
    Patterns,
    Reference,
    References,
    Seconds,
    Section,
    Span,
    Text,
    Texts,
    Value,
    shorthand,
)
from stretto.core.text import nearest
from stretto.flows.spec import PhaseName
from stretto.workspace.policy import Operation

MAX_STAGES = 1000
MAX_SEATS = 32
_PLANNED: tuple[PhaseName, ...] = ("planning", "discuss", "dev")
MODES: dict[str, tuple[PhaseName, ...]] = {
    **dict.fromkeys(("code-dev", "agent-fix", "greenfield", "race", "dev:quick"), ("dev",)),
    **dict.fromkeys(("full-dev", "migrate", "dev:standard"), _PLANNED),
    "dev:deep": (*_PLANNED, "review"),
    "spec-driven": ("planning", "discuss", "spec-check", "dev"),
    "design-debate": ("planning",),
    "inspect-only": ("review",),
    **dict.fromkeys(("a2a-debate", "moa", "moa:analyze", "moa:plan", "moa:review", "chain", "custom"), ()),
}
LEVELS = ("allow", "ask", "audit", "halt")


def known_mode(name: str) -> str:
    if (mode := name.strip().lower().replace("_", "-")) not in MODES:
        guess = nearest(mode, MODES)
        raise ValueError(
            f"{name!r} is not a mode; " + (f"did you mean {guess!r}?" if guess else f"use one of {', '.join(MODES)}")
        )
    return mode


def _in_order(phases: list[PhaseName]) -> list[PhaseName]:
    if not phases or phases != [name for name in get_args(PhaseName) if name in phases]:
        raise ValueError(f"give some of {', '.join(get_args(PhaseName))}, each once and in that order")
    return phases


def _level(value: Any) -> int:
    word = str(value).strip().lower()
    for level, name in enumerate(LEVELS):
        if word in (name, f"l{level}", str(level)):
            return level
    raise ValueError(f"{value!r} is not a level; use L0 to L3, or {', '.join(LEVELS)}")


Mode = Annotated[Text, AfterValidator(known_mode), Field(json_schema_extra={"enum": list(MODES)})]
Phases = Annotated[list[Annotated[PhaseName, AnyCase]], OneOrMore, AfterValidator(_in_order)]
Rules = dict[Annotated[Operation, AnyCase], Annotated[int, BeforeValidator(_level, int | str)]]
Seats = Annotated[Count, Field(le=MAX_SEATS)]


class StageConfig(Section):
    inert = ("parallel_group", "agents")
    name: Text
    task: Value = ""
    dependencies: Texts = []
    timeout: Seconds | None = None
    checks: Texts | None = None
    until: Texts = []
    scope: Patterns = []
    developer: Reference | None = None
    reviewer: References = []
    continue_on_failure: bool = False


Stages = Annotated[list[Annotated[StageConfig, shorthand("name", StageConfig)]], Field(max_length=MAX_STAGES)]


class ParallelConfig(Section):
    inert = ("base_branch", "worktree_root")
    enabled: bool = True
    features: Stages = []


class ChainStageConfig(Section):
    name: Text | None = None
    mode: Mode | None = None
    pipeline: Value = ""
    output_map: dict[InnerPath, InnerPath] = {}
    halt_on_fail: bool = True


class ChainConfig(Section):
    stages: list[Annotated[ChainStageConfig, shorthand("mode", ChainStageConfig)]] = Field(default=[], max_length=50)


class ReviewersConfig(Section):
    enabled: bool = True
    count: Seats | None = None
    reconcile_strategy: Annotated[Literal["majority", "unanimous"], AnyCase] = "majority"


class MoaConfig(Section):
    agents: Seats = 3
    rounds: Count | None = None
    runtime: Value = ""
    model: Value = ""
    analyzer: Reference | None = None
    analyzers: Annotated[References, Field(max_length=MAX_SEATS)] = []
    synthesizer: Reference | None = None
    target: Value = ""
    scope: Value = ""
    granularity: Text = "auto"


class GreenfieldConfig(Section):
    files: InnerPaths = []
    task: Value = ""
    skeleton: InnerPaths = []


class LaneConfig(Section):
    max_parallel: Count | None = None
    timeout: Seconds | None = None
    env: dict[Text, Value] = {}


class SwarmConfig(Section):
    agents: References = []
    spread: bool = True
    planner: References = []
    synthesizer: References = []
    verifiers: References = []
    verify_map: dict[Text, Reference] = {}
    fanout: Count = 6
    retries: Annotated[int, Field(ge=0)] = 2
    pin_wait: Span = 120
    billed_fallback: bool = True
    lanes: dict[Text, LaneConfig] = {}


class RiskConfig(Section):
    system_critical_paths: Patterns = []
    known_safe_external_commands: Texts = []
    workspace_rules: Rules = {}
    external_rules: Rules = {}


class SnapshotsConfig(Section):
    enabled: bool = True
    external_paths: Texts = []
    exclude_patterns: Texts = []
    retention_hours: Annotated[float, Field(gt=0)] = 168
    max_slots: Count = 100
    max_pre_snapshot_size_mb: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 50


class HealConfig(Section):
    inert = ("consumer_fix_mode",)
    enabled: bool | None = None  # for both of the next two
    auto_fix_unison: bool = False  # Stretto itself
    auto_fix_consumer: bool = False  # the project's set-up
    max_fix_rounds: Count = 2
    fix_timeout: Seconds = 300
    source: Text | None = None
    checks: Texts = []
    pull_request: bool = False
