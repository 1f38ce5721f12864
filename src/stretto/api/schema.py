"""The keys of `stretto.yaml`."""

import shlex
from typing import Annotated, Any, ClassVar, Literal

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from stretto.agents import runtimes
from stretto.agents.agent import Billing
from stretto.core.text import nearest, parse_duration


def _scalar(value: Any) -> Any:
    """YAML reads `true` and `8080` as other types, where a command or a variable's value was meant."""
    return str(value).lower() if isinstance(value, bool) else str(value) if isinstance(value, int | float) else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _runtime(name: str) -> str:
    if not runtimes.known(name):
        guess = nearest(name, runtimes.names())
        advice = f"did you mean {guess!r}?" if guess else f"use one of {', '.join(runtimes.names())}"
        raise ValueError(f"{name!r} is not a runtime; {advice}")
    return name


def _version(version: str) -> str:
    if version.removesuffix(".0") not in ("1", "2"):
        raise ValueError(f'format {version} is not supported; use "2.0"')
    return version


def _patterns(patterns: list[str]) -> list[str]:
    GitIgnoreSpec.from_lines(patterns)
    return patterns


def _inside_project(pattern: str) -> str:
    if pattern.startswith(("/", "~")) or ".." in pattern.split("/") or not pattern.strip("./"):
        raise ValueError(f"{pattern!r} is not a path within the project; give it relative to the project's folder")
    return pattern.rstrip("/")


Value = Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_scalar)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$"), BeforeValidator(_scalar)]
Texts = Annotated[list[Text], BeforeValidator(_list)]
Patterns = Annotated[Texts, AfterValidator(_patterns)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_scalar)]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(lambda value: str(value).strip("$ "))]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(lambda value: parse_duration(str(value)))]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)
    inert: ClassVar[tuple[str, ...]] = ()  # accepted with a warning, so that other programs' files still load

    @model_validator(mode="before")
    @classmethod
    def _drop_unused(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {k: value for k, value in data.items() if k not in cls.inert and (value is not None or k not in known)}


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
    overflow_action: Annotated[Literal["halt", "downgrade"], BeforeValidator(_word)] | None = None
    downgrade_map: dict[Text, Downgrade] = {}


class ContainerConfig(Section):
    image: Text
    engine: Text = "docker"
    flags: Texts = []


class SandboxConfig(Section):
    mode: Annotated[Literal["auto", "required", "none"], BeforeValidator(_word)] = "auto"
    unattended: Annotated[Literal["auto", "required"], BeforeValidator(_word)] = "auto"
    write: Texts = []
    hide: Texts = []


class AgentConfig(Section):
    inert = (
        "system_prompt_path",
        "task_instruction",
        "context_budget",
        "profile",
        "skills",
        "toolsets",
        "reasoning_effort",
    )

    runtime: Annotated[str, BeforeValidator(_word), AfterValidator(_runtime)]
    role: Annotated[str, BeforeValidator(_word)] | None = None
    pipeline_role: Annotated[str, BeforeValidator(_word)] | None = None
    model: Value = ""
    binary: Value = ""
    cli_flags: Annotated[list[Value], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)] = []
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Value] = {}
    billing: Annotated[Billing, BeforeValidator(_word)] = "auto"
    fallback: Texts = []
    endpoints: Texts = []
    budget: AllowanceConfig = Field(default_factory=AllowanceConfig)
    container: (
        Annotated[ContainerConfig, BeforeValidator(lambda v: {"image": v} if isinstance(v, str) else v)] | None
    ) = None


class ProjectConfig(Section):
    inert = ("language", "build_command", "lint_command", "name")

    test_command: Value = ""
    max_iterations: Count | None = None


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
    files: Annotated[list[Annotated[Text, AfterValidator(_inside_project)]], BeforeValidator(_list)] = Field(
        default=[], alias="copy"
    )
    commands: Texts | None = None


class Config(Section):
    inert = (
        *(
            "context_deflation_limit",
            "observer_poll_interval",
            "reviewer_config",
            "parallel_dev",
            "snapshots",
        ),
        *("risk_matrix", "moa", "greenfield", "self_heal", "webui", "notify", "profiles", "execution", "llm_observer"),
        *("max_planning_iterations", "max_discuss_iterations", "max_dev_iterations", "pipeline_timeout"),
        *("who_can_run", "checklist_strict_mode", "dag", "phases", "chain"),
    )

    version: Annotated[Text, AfterValidator(_version)] = "2.0"
    project_root: Text | None = None
    mode: Annotated[Literal["code-dev", "agent-fix", "dev:quick"], BeforeValidator(_word)] = "code-dev"
    agents: dict[Text, AgentConfig] = {}
    project: ProjectConfig = Field(default_factory=ProjectConfig)
    checks: ChecksConfig = Field(default_factory=ChecksConfig)
    bootstrap: BootstrapConfig = Field(default_factory=BootstrapConfig)
    until: Texts = []
    max_iterations: Count | None = None
    wall_clock: Seconds | None = None
    per_agent_timeout: Seconds | None = None
    plateau: Annotated[Count, Field(ge=2)] = 3
    human_gate: bool = False
    sandbox: Annotated[SandboxConfig, BeforeValidator(lambda v: v if isinstance(v, dict) else {"mode": v})] = Field(
        default_factory=SandboxConfig
    )
    budget: BudgetConfig = Field(default_factory=BudgetConfig)
    agent_log_retention_hours: Annotated[float, Field(ge=0)] = 168
