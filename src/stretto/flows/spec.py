"""What a run is asked to do. It is frozen in the store when the run starts."""

from dataclasses import dataclass

from stretto.agents.agent import Agent
from stretto.checks.command import CheckPolicy
from stretto.workspace.project import Project


@dataclass(frozen=True)
class Spec:
    project: Project
    agents: dict[str, Agent]  # by role
    base: str | None = None  # None outside a repository
    checks: CheckPolicy = CheckPolicy()  # noqa: RUF009
    criteria: tuple[str, ...] = ()
    human_gate: bool = False
    plateau: int = 3
    config: tuple[str, ...] = ()  # the files that agents' secrets are read from again on resume


@dataclass(frozen=True)
class Recheck:
    """A finished run's checks, to be run again on its commit or on that commit merged into `target`."""

    project: Project
    checks: CheckPolicy
    run: str
    commit: str
    reference: str  # the commit whose tests it is held to
    target: str | None = None
