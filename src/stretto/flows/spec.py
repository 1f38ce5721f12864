"""What a run is asked to do. It is frozen in the store when the run starts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from stretto.actor.settings import Acting
from stretto.agents.agent import Agent, Allowance
from stretto.agents.fallback import Seat
from stretto.checks.command import CheckPolicy
from stretto.core.events import Json
from stretto.core.limits import BilledCaps
from stretto.ledger.ledger_store import LedgerStore
from stretto.ledger.ledger_store import Policy as LedgerPolicy
from stretto.ledger.location import LedgerLocation
from stretto.memory.settings import Web
from stretto.records.skill import Skill
from stretto.runtime.run import codec
from stretto.store.store import Store
from stretto.workspace.policy import Policy
from stretto.workspace.project import Project
from stretto.workspace.snapshots.snapshot import Watch

PhaseName = Literal["planning", "discuss", "spec-check", "dev", "review"]
MoaPurpose = Literal["analyze", "plan", "review"]
SeatsByRole = dict[str, Seat]  # by role; further seats of a role have keys such as `reviewer.2`


def role_of(key: str) -> str:
    return key.partition(".")[0]


@dataclass(frozen=True)
class Stage:
    """A node of a stage graph, or one runner in a race."""

    name: str
    task: str
    dependencies: tuple[str, ...] = ()
    seats: SeatsByRole = field(default_factory=dict)  # in place of the run's seats of the same roles
    timeout: float | None = None
    checks: tuple[str, ...] | None = None  # in place of the project's
    criteria: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    may_fail: bool = False


@dataclass(frozen=True)
class ChainStage:
    """One whole pipeline in a chain."""

    name: str
    spec: "Spec"
    limits: Json
    outputs: dict[str, str]
    may_fail: bool


@dataclass(frozen=True)
class Assignment:
    """What a child run is told of the whole."""

    goal: str | None  # if its own is only a part of this one
    handoffs: dict[str, str]


@dataclass(frozen=True)
class Greenfield:
    """The files that a developer is to write without seeing the project."""

    files: tuple[str, ...]
    task: str = ""
    skeleton: dict[str, str] = field(default_factory=dict)  # its path and its text


@dataclass(frozen=True)
class Moa:
    """The settings of a mixture of agents."""

    rounds: int
    report: str  # the file that holds the result
    purpose: MoaPurpose = "analyze"
    target: str = ""
    scope: str = ""
    granularity: str = "auto"


@dataclass(frozen=True)
class SwarmBranch:
    """One question of a swarm, and who is to answer it."""

    id: str
    prompt: str
    lanes: tuple[str, ...] = ()  # its own order of agents
    pinned: bool = False
    write: str | None = None
    files: tuple[str, ...] = ()

    @cached_property
    def deliverables(self) -> frozenset[Path]:
        return frozenset(Path(self.write, name) for name in self.files) if self.write else frozenset()


@dataclass(frozen=True)
class Swarm:
    """The settings of a swarm. Each lane has a seat, `worker.<lane>`."""

    workers: tuple[str, ...]
    branches: tuple[SwarmBranch, ...] = ()  # without any, the planner splits the goal
    spread: bool = True  # whether the workers take turns, or the first is preferred
    verify: bool = True
    verifiers: tuple[str, ...] = ()
    spares: tuple[str, ...] = ()  # lanes that only specs name, which may verify too
    verify_map: dict[str, str] = field(default_factory=dict)
    retries: int = 2
    pin_wait: float = 120
    out: str | None = None

    @cached_property
    def deliverables(self) -> frozenset[Path]:
        return frozenset().union(*(branch.deliverables for branch in self.branches))


@dataclass(frozen=True)
class PlanRef:
    """A plan in a ledger, and the id under which the run acts there."""

    scope: str
    project: str
    plan_id: str
    agent_id: str
    policy: LedgerPolicy
    capability: str | None = None  # of the tasks that the run takes
    wait: bool = True  # for the tasks that others have

    def ledger_store(self, store: Store) -> LedgerStore:
        return LedgerStore(store, self.scope, LedgerLocation(Path(self.project)), lambda: self.policy)


@dataclass(frozen=True)
class Learning:
    """What a storage review is to look at."""

    note: str  # on each version that it stores
    skills: tuple[Skill, ...] = ()  # proposed already
    subject: str | None = None  # the run to review. Without one, a person gave the skills
    lessons: tuple[str, ...] = ()  # that its agents offered
    functions: bool = True  # whether it may teach those, or only guidance
    replaces: tuple[str, ...] = ()  # for a skill that a person has renamed


@dataclass(frozen=True)
class Assisting:
    """The settings of the assistant's conversation."""

    name: str
    user: str
    projects: dict[str, str]  # by name, the folders that it may have code changed in
    consolidate_every: int
    debug: bool


@dataclass(frozen=True)
class Calling:
    """The settings of a voice call."""

    transport: Literal["browser", "twilio", "livekit"]
    party: str = ""  # a number or a room
    own: bool = True  # whether it is the user who is speaking
    hearing: str = ""
    speech: str = ""
    language: str = ""


@dataclass(frozen=True)
class Spec:
    """All that a flow needs to know of its run, besides the goal and the limits."""

    project: Project
    seats: SeatsByRole
    base: str | None = None  # None outside a repository
    checks: CheckPolicy = field(default_factory=CheckPolicy)
    criteria: tuple[str, ...] = ()
    human_gate: bool = False
    plateau: int = 3
    config: tuple[str, ...] = ()  # the files that secrets and budgets are read from again on resume
    reported: Json | None = None  # if those files ask for notifications or traces, what to go by once they are gone
    switched: tuple[str, ...] = ()  # the agents that flags made other than those files say
    self_review: bool = False
    daily: Allowance = field(default_factory=Allowance)
    caps: BilledCaps = field(default_factory=BilledCaps)
    downgrade: bool = False  # at a budget's limit, instead of halting
    start: str | None = None  # for a fork: the commit that its work goes on from
    authors: tuple[Agent, ...] = ()  # and who wrote that
    subject: str | None = None  # for a question: the run that it is about
    repair: bool = False  # the checks are expected not to start
    pull_request: bool = False  # for a repair

    mode: str = "call"  # a key of `mode_table.MODES`. The fields below are the settings of one mode or another
    phases: tuple[PhaseName, ...] = ()
    unanimous: bool = False
    templates: dict[str, str] = field(default_factory=dict)
    stages: tuple[Stage, ...] = ()
    race: Literal["first", "judge"] | None = None
    width: int = 4  # stages or branches at once
    keep_going: bool = True
    chain: tuple[ChainStage, ...] = ()
    assignment: Assignment | None = None
    greenfield: Greenfield | None = None
    moa: Moa | None = None
    swarm: Swarm | None = None
    plan: PlanRef | None = None  # to work on, or to draft
    command: tuple[str, ...] = ()  # in place of any agent
    function: str | None = None  # the same, as the call of a stored function
    learning: Learning | None = None
    acting: Acting = Acting()  # noqa: RUF009
    web: Web = Web()  # noqa: RUF009
    assisting: Assisting | None = None
    calling: Calling | None = None

    policy: Policy | None = None
    watch: Watch = field(default_factory=Watch)
    scope: tuple[str, ...] = ()
    cluster: str | None = None  # the task queue of the workers that drive it

    def panel(self, role: str) -> list[str]:
        return [key for key in self.seats if role_of(key) == role]

    def seating_of(self, stage: Stage) -> SeatsByRole:
        replaced = set(map(role_of, stage.seats))
        return {key: seat for key, seat in self.seats.items() if role_of(key) not in replaced} | stage.seats

    def agents(self, *roles: str) -> list[Agent]:
        """Everyone who might take one of these roles, here or in a stage; without roles, any."""
        seatings = (self.seats, *(stage.seats for stage in self.stages))
        seats = (seat for each in seatings for key, seat in each.items() if not roles or role_of(key) in roles)
        chained = (agent for stage in self.chain for agent in stage.spec.agents(*roles))
        return [*(agent for seat in seats for agent in seat.everyone), *chained]

    def map_agents(self, change: Callable[[Agent], Agent]) -> "Spec":
        """Not those of a chain's stages, which have configurations of their own."""

        def reseat(seats: SeatsByRole) -> SeatsByRole:
            return {key: seat.map(change) for key, seat in seats.items()}

        stages = tuple(replace(stage, seats=reseat(stage.seats)) for stage in self.stages)
        return replace(self, seats=reseat(self.seats), stages=stages)

    def map_all(self, change: Callable[["Spec"], "Spec"]) -> "Spec":
        """This one, and its chain's at any depth."""
        return change(self).map_chain(lambda inner: inner.map_all(change))

    def map_chain(self, change: Callable[["Spec"], "Spec"]) -> "Spec":
        return replace(self, chain=tuple(replace(stage, spec=change(stage.spec)) for stage in self.chain))


# Version 0.1 stored several flows under one mode. For each: that mode, the field that was set, and its mode today.
_SHARED_MODES = (
    ("call", "plan", "draft"),
    ("call", "swarm", "swarm"),
    ("call", "subject", "ask"),
    ("act", "function", "function"),
)


def read_spec(stored: Json) -> Spec:
    """A spec as this version or an earlier one stored it."""
    spec: Spec = codec(Spec).validate_python(stored)
    for shared, setting, mode in _SHARED_MODES:
        if spec.mode == shared and stored.get(setting):
            return replace(spec, mode=mode)
    return spec


@dataclass(frozen=True)
class Recheck:
    """A finished run's checks, to be run again on its commit or on that commit merged into `target`."""

    project: Project
    checks: CheckPolicy
    run: str
    commit: str
    reference: str  # the commit whose tests it is held to
    target: str | None = None
    pull_request: str | None = None  # its text, for opening one in place of moving the target
    held_back: bool = False  # `run --land` asked for it, and the work is not verified
