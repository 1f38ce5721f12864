"""What a run is asked to do. It is frozen in the store when the run starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from stretto.agents.agent import Agent, Allowance
from stretto.agents.chain import Seat
from stretto.checks.command import CheckPolicy
from stretto.workspace.project import Project


@dataclass(frozen=True)
class Spec:
    project: Project
    seats: dict[str, Seat]  # by role
    base: str | None = None  # None outside a repository
    checks: CheckPolicy = CheckPolicy()  # noqa: RUF009
    criteria: tuple[str, ...] = ()
    human_gate: bool = False
    plateau: int = 3
    config: tuple[str, ...] = ()  # the files that secrets and budgets are read from again on resume
    self_review: bool = False
    daily: Allowance = Allowance()  # noqa: RUF009
    downgrade: bool = False  # at a budget's limit, instead of halting
    start: str | None = None  # for a fork: the commit that its work goes on from
    authors: tuple[Agent, ...] = ()  # and who wrote that
    subject: str | None = None  # for a question: the run that it is about

    @property
    def everyone(self) -> list[Agent]:
        return [agent for seat in self.seats.values() for agent in seat.everyone]

    def map_agents(self, change: Callable[[Agent], Agent]) -> "Spec":
        return replace(self, seats={role: seat.map(change) for role, seat in self.seats.items()})


@dataclass(frozen=True)
class Recheck:
    """A finished run's checks, to be run again on its commit or on that commit merged into `target`."""

    project: Project
    checks: CheckPolicy
    run: str
    commit: str
    reference: str  # the commit whose tests it is held to
    target: str | None = None
