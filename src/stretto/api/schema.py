"""The keys of `stretto.yaml`."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from stretto.actor.settings import Acting
from stretto.agents import runtimes
from stretto.agents.agent import Agent, Billing
from stretto.api import flow_schema as flows
from stretto.api.channel_schema import ChannelsConfig, VoiceConfig
from stretto.api.fields import (
    AnyCase,
    Count,
    Dollars,
    InnerPaths,
    OneOrMore,
    Patterns,
    Seconds,
    Section,
    Span,
    Text,
    Texts,
    Value,
    Whole,
    shorthand,
)
from stretto.core.text import nearest
from stretto.models.providers import PROVIDERS, Wire
from stretto.workspace.environment import PROVIDER_KEY

ROLES = ("planner", "developer", "reviewer", "worker", "verifier", "synthesizer")
AUTO = "auto"
Occasion = Literal["phase", "question", "halt", "done", "silence"]
OTHER_NAMES = {"analyzer": "worker", "analyst": "worker"}


def _runtime(name: str) -> str:
    if name != AUTO and not runtimes.known(name):
        guess = nearest(name, runtimes.names())
        advice = f"did you mean {guess!r}?" if guess else f"use one of {', '.join(runtimes.names())}"
        raise ValueError(f"{name!r} is not a runtime; {advice}")
    return name


def _version(version: str) -> str:
    if version.removesuffix(".0") not in ("1", "2"):
        raise ValueError(f'format {version} is not supported; use "2.0"')
    return version


def _url(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise ValueError(f"{text!r} is not a URL; start it with https://")
    return text


def _no_provider_key(name: str) -> str:
    if PROVIDER_KEY.fullmatch(name):
        raise ValueError(f"{name} is a provider's key, which a model's code never gets; remove it")
    return name


def _embeddings(text: str) -> str:
    provider, colon, model = text.strip().partition(":")
    if (provider := provider.lower()) not in ("none", "local") and not (
        provider in ("openai", "openrouter", "ollama") and model
    ):
        raise ValueError(
            "write none, local, local:REPOSITORY, local:/FOLDER, or openai, openrouter or ollama and :MODEL"
        )
    return f"{provider}{colon}{Path(model).expanduser() if model.startswith('~') else model}"


class AllowanceConfig(Section):
    usd: Dollars | None = None
    tokens: Count | None = None
    time: Seconds | None = None


class Downgrade(Section):
    source: Text | None = Field(default=None, alias="from")
    to: Text


class BudgetConfig(Section):
    inert = ("cost_tracking", "halt_action")

    usd: Dollars | None = None
    tokens: Count | None = None
    per_task_limit: Count | None = None  # Unison's name for `tokens`
    daily_usd: Dollars | None = None
    daily_token_limit: Count | None = None
    daily_time: Seconds | None = None
    overflow_action: Annotated[Literal["halt", "downgrade"], AnyCase] | None = None
    downgrade_map: dict[Text, Downgrade] = {}


class ContainerConfig(Section):
    image: Text
    engine: Text = "docker"
    flags: Texts = []


class SandboxConfig(Section):
    mode: Annotated[Literal["auto", "required", "none"], AnyCase] = "auto"
    unattended: Annotated[Literal["auto", "required"], AnyCase] = "auto"
    write: Texts = []
    hide: Texts = []


class AgentConfig(Section):
    inert = ("profile", "skills", "toolsets")
    runtime: Annotated[str, AnyCase, AfterValidator(_runtime)]
    role: Annotated[str, AnyCase] | None = None
    pipeline_role: Annotated[str, AnyCase] | None = None
    model: Value = ""
    binary: Value = ""
    cli_flags: Annotated[
        list[Value], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v, list[Value] | str)
    ] = []
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Value] = {}
    billing: Annotated[Billing, AnyCase] = "auto"
    fallback: Texts = []
    endpoints: Annotated[list[Annotated[Text, AfterValidator(_url)]], OneOrMore] = []
    budget: AllowanceConfig = Field(default_factory=AllowanceConfig)
    container: Annotated[ContainerConfig, shorthand("image", ContainerConfig)] | None = None
    system_prompt_path: Value = ""
    task_instruction: Value = ""
    context_budget: Count | None = None
    allowed_paths: Patterns = []
    forbidden_paths: Patterns = []
    max_parallel: Count | None = None
    timeout: Seconds | None = None
    # For a provider's model:
    reasoning_effort: Annotated[Value, AnyCase] = ""
    context_window: Annotated[Count, Field(ge=1000)] | None = None
    wire: Annotated[Wire, AnyCase] = "auto"
    cache: bool = False

    @property
    def unused(self) -> tuple[str, ...]:
        hosted = self.runtime in (*PROVIDERS, runtimes.ACTOR)
        return self.inert if hosted else (*self.inert, "reasoning_effort", "context_window", "wire", "cache")

    @property
    def seat(self) -> str | None:
        """Beside a `pipeline_role`, `role` is only a label."""
        role = self.pipeline_role or self.role
        return OTHER_NAMES.get(role, role) if role else None

    @model_validator(mode="after")
    def _has_known_role(self) -> Self:
        if self.seat and self.seat not in ROLES:
            guess = nearest(self.seat, ROLES)
            advice = f"did you mean {guess!r}?" if guess else f"give it a `pipeline_role`, one of {', '.join(ROLES)}"
            raise ValueError(f"{self.seat!r} is not a role; {advice}")
        return self


class Caps(Section):
    """They stand at the top or under `project`. A phase's own is 0 if it has none."""

    max_iterations: Count | None = None
    max_planning_iterations: Whole | None = None
    max_discuss_iterations: Whole | None = None
    max_dev_iterations: Whole | None = None


class ProjectConfig(Caps):
    inert = ("language", "build_command", "lint_command", "name", "observer_language")

    test_command: Value = ""


class ChecksConfig(Section):
    commands: Texts = []
    hidden: Texts = []
    timeout: Seconds | None = None
    known_red: Texts = []
    flaky: Texts = []
    tests: Patterns = []
    settings: Patterns = []
    allow_changes: Patterns = []


class BootstrapConfig(Section):
    files: InnerPaths = Field(default=[], alias="copy")
    commands: Texts | None = None


class LedgerConfig(Section):
    require_review: bool = False
    require_path_check: bool = False
    require_observed: bool = False
    reviewer_capability: Text | None = None
    max_retry_count: Whole = 3
    allowed_paths: Texts = []
    forbidden_paths: Texts = []


class NotifyConfig(Section):
    urls: Texts = []
    events: Annotated[list[Annotated[Occasion, AnyCase]], OneOrMore] = list(get_args(Occasion))
    silence: Seconds = 300


class ActorConfig(Section):
    model: Text | None = None
    cell_timeout: Seconds = Acting.cell_timeout
    max_depth: Annotated[Whole, Field(le=10)] = Acting.max_depth
    env: Annotated[list[Annotated[Text, AfterValidator(_no_provider_key)]], OneOrMore] = []


class SkillsConfig(Section):
    store: bool = True
    reviewer: Text | None = None
    embeddings: Annotated[Text, AfterValidator(_embeddings)] = Acting.embeddings


class AssistantConfig(Section):
    name: Annotated[Text, Field(max_length=60)] = "Stretto"
    user: Annotated[Text, Field(max_length=60)] = "User"
    model: Text | None = None
    projects: dict[Text, Text] = {}
    consolidate_every: Annotated[Count, Field(le=200)] = 50


class WebConfig(Section):
    provider: Annotated[Literal["tavily", "searxng"], AnyCase] | None = None
    url: Annotated[Text, AfterValidator(_url)] | None = None
    allow: Texts = []


class ServerConfig(Section):
    allow_commands: bool = False


class Config(Caps):
    inert = (
        *("context_deflation_limit", "observer_poll_interval", "webui", "profiles", "execution"),
        *("llm_observer", "who_can_run", "checklist_strict_mode", "observer_language"),
    )
    version: Annotated[Value, AfterValidator(_version)] = "2.0"
    project_root: Text | None = None
    agents: dict[Text, AgentConfig] = {}
    project: ProjectConfig = Field(default_factory=ProjectConfig)
    checks: ChecksConfig = Field(default_factory=ChecksConfig)
    bootstrap: BootstrapConfig = Field(default_factory=BootstrapConfig)
    until: Texts = []
    scope: Patterns = []
    human_gate: bool = False
    templates: Text | None = None

    wall_clock: Seconds | None = None
    pipeline_timeout: Span = 0  # Unison's name for `wall_clock`, where 0 is none
    per_agent_timeout: Seconds | None = None
    plateau: Annotated[Count, Field(ge=2)] = 3
    budget: BudgetConfig = Field(default_factory=BudgetConfig)
    agent_log_retention_hours: Annotated[float, Field(ge=0)] = 168

    mode: flows.Mode | None = None
    phases: flows.Phases | None = None
    reviewer_config: flows.ReviewersConfig | None = None
    dag: flows.Stages = []
    parallel_dev: flows.ParallelConfig = Field(default_factory=flows.ParallelConfig)
    max_parallel: Count = 4
    continue_on_failure: bool = True
    race: Annotated[Literal["first", "judge"], AnyCase] = "first"
    chain: Annotated[flows.ChainConfig, shorthand("stages", flows.ChainConfig, list)] = Field(
        default_factory=flows.ChainConfig
    )
    moa: flows.MoaConfig = Field(default_factory=flows.MoaConfig)
    greenfield: flows.GreenfieldConfig = Field(default_factory=flows.GreenfieldConfig)
    swarm: flows.SwarmConfig = Field(default_factory=flows.SwarmConfig)

    sandbox: Annotated[SandboxConfig, shorthand("mode", SandboxConfig)] = Field(default_factory=SandboxConfig)
    risk_matrix: flows.RiskConfig | None = None
    snapshots: flows.SnapshotsConfig = Field(default_factory=flows.SnapshotsConfig)
    self_heal: Annotated[flows.HealConfig, shorthand("enabled", flows.HealConfig, bool)] = Field(
        default_factory=flows.HealConfig
    )

    actor: Annotated[ActorConfig, shorthand("model", ActorConfig)] = Field(default_factory=ActorConfig)
    skills: SkillsConfig = Field(default_factory=SkillsConfig)
    assistant: AssistantConfig = Field(default_factory=AssistantConfig)
    channels: ChannelsConfig = Field(default_factory=ChannelsConfig)
    voice: VoiceConfig = Field(default_factory=VoiceConfig)
    web: WebConfig = Field(default_factory=WebConfig)
    ledger: LedgerConfig = Field(default_factory=LedgerConfig)
    server: ServerConfig = Field(default_factory=ServerConfig)

    notify: Annotated[NotifyConfig, shorthand("urls", NotifyConfig, list[str] | str)] = Field(
        default_factory=NotifyConfig
    )
    traces: Text | None = None  # the URL of an OTLP collector
    auto: Texts = []  # the agents that `auto` chooses among
    _auto: Callable[[bool], Agent] | None = None  # which does the choosing, given whether it is for a judge
    _dotenv: tuple[str, ...] | None = None  # the files that may hold a model's key
    _offered: tuple[str, ...] | None = None  # for a run on the cluster, the agents that its workers have

    def holders(self, *roles: str) -> list[str]:
        return [name for name, agent in self.agents.items() if agent.seat in roles]
