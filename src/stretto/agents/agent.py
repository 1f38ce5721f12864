"""What an agent is, what it is asked, and what comes back."""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Literal

from stretto.agents.pairing import paired
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.limits import Usage
from stretto.core.outcomes import CostBasis, Failure
from stretto.models.providers import NO_KEY, PROVIDERS, Options
from stretto.store.logs import Log
from stretto.toolchains import tool_variables
from stretto.workspace.policy import Risk
from stretto.workspace.processes.launcher import Process

Billing = Literal["auto", "subscription", "api"]

MAX_ANSWER = 1_000_000
MAX_AMOUNT = 10**11  # of tokens, dollars, or seconds since 1970
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_ALLOWED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|XDG_\w+_(HOME|DIR)|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE"
)


@dataclass(frozen=True)
class Allowance:
    """An amount that may be spent. Each unit can be left open."""

    usd: float | None = None
    tokens: int | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Agent:
    """One configured agent: its runtime, its model, and how it is started."""

    name: str
    runtime: str
    binary: str
    model: str | None = None
    flags: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)  # values may name the user's variables, as ${NAME}
    billing: Billing = "auto"
    endpoints: tuple[str, ...] = ()  # to try in turn when the provider is overloaded
    container: tuple[str, ...] = ()  # the engine, its flags and the image
    budget: Allowance = Allowance()
    max_parallel: int | None = None  # calls at once, within one top run
    timeout: float | None = None  # for a turn, in place of the run's
    allowed_paths: tuple[str, ...] = ()
    forbidden_paths: tuple[str, ...] = ()
    options: Options = Options()  # noqa: RUF009
    away: bool = False  # whether a worker is to supply its program and its keys
    known_as: str = ""  # its key from before a worker did

    @property
    def hosted(self) -> bool:
        """Whether it is a provider's model, which the built-in actor works for."""
        return self.runtime in PROVIDERS

    @property
    def lane(self) -> str:
        """Its name without a model that was added to it."""
        return self.name.partition(":")[0]

    @property
    def key(self) -> str:
        """What its health is remembered by, whatever a configuration calls it."""
        parts = self.runtime, self.model, self.binary, self.flags, self.env, self.billing
        return self.known_as or hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    @property
    def offered_as(self) -> str:
        """What a worker that has it advertises: its runtime, if that says what it is."""
        return self.lane if self.runtime in ("custom", "acp") or self.container else self.runtime

    def __str__(self) -> str:
        what = Path(self.binary).name if self.runtime == "custom" else self.runtime
        what += f":{self.model}" if self.model else ""
        return (
            what
            if self.name in (what, self.runtime) or self.name.startswith(f"{self.runtime}:")
            else f"{self.name} ({what})"
        )

    def same_judge(self, other: "Agent") -> bool:
        return all(getattr(self, part) == getattr(other, part) for part in ("runtime", "model", "binary", "flags"))

    def own_environment(self) -> dict[str, str]:
        return {name: expand(text, f"Agent {self.name}") for name, text in self.env.items()}


def expand(text: str, user: str) -> str:
    """With each `${NAME}` replaced by that variable."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise StrettoError(f"{user} needs the variable {match[1]}, which is not set; export it.")
        return os.environ[match[1]]

    return _VARIABLE.sub(value, text)


@dataclass(frozen=True)
class Access:
    """How an agent reaches its provider, and who pays."""

    env: dict[str, str]
    basis: CostBasis
    description: str


@dataclass(frozen=True)
class Session:
    """A CLI's conversation, which a later turn can go on with."""

    id: str
    cost_usd: float = 0.0  # so far, for CLIs that report a running total


@dataclass(frozen=True)
class Request:
    """What an adapter is asked to do in one call."""

    prompt: str
    cwd: Path
    scratch: Path
    read_only: bool
    session: Session | None
    sandboxed: bool = False
    call: str = ""  # unique, for files in `scratch`, which calls may share
    ask_user: tuple[str, ...] = ()  # the command of an MCP server that puts a question to the user


@dataclass(frozen=True)
class Outcome:
    """How a turn ended: with an answer, or with a failure of a known kind."""

    answer: str = ""
    failure: Failure | None = None
    detail: str = ""
    session: Session | None = None
    retry_at: float | None = None  # when the provider says that its limit resets
    agent: str = ""  # who took the turn
    seen: tuple[int, ...] = ()  # the amendments that reached it
    risks: tuple[Risk, ...] = ()  # in what it said that it did


@dataclass(frozen=True)
class Capabilities:
    """What a runtime declares that it can do."""

    steer: bool = False  # takes a message within a turn
    resume: bool = False  # continues a session
    read_only: bool = False  # can be kept from writing without the sandbox
    cost: Literal["reported", "from tokens", "optional"] = "optional"
    questions: bool = False


@lru_cache
def _allowed(names: tuple[str, ...], settings: str) -> list[str]:
    return [name for name in names if _ALLOWED.fullmatch(name) or re.fullmatch(settings, name)]


def allowed_environment(settings: str = "(?!)") -> dict[str, str]:
    """What of the user's environment any agent gets, and the variables that match its `settings`."""
    return tool_variables(os.environ) | {name: os.environ[name] for name in _allowed(tuple(os.environ), settings)}


def amount(reported: object) -> float | None:
    """None for what cannot be one, since a single such value would spoil every sum that a budget reads."""
    return reported if isinstance(reported, int | float) and 0 <= reported <= MAX_AMOUNT else None


def counts(reported: object) -> dict[str, int]:
    """The counts of tokens in what a CLI says that it used."""
    named = reported if isinstance(reported, dict) else {}
    return {name: int(count) for name, value in named.items() if (count := amount(value)) is not None}


def failure_of(http_status: object) -> Failure:
    known: dict[object, Failure] = {401: "login", 402: "login", 403: "login", 413: "context", 429: "quota"}
    return "overload" if http_status in (408, *range(500, 600)) else known.get(http_status, "crash")


class Adapter(ABC):
    """One turn's conversation with one kind of CLI. It keeps what it learns, so a turn cut short is still charged."""

    can: ClassVar[Capabilities] = Capabilities()
    program: ClassVar[str] = ""  # the default `binary`
    arguments: ClassVar[tuple[str, ...]] = ()
    state: ClassVar[tuple[str, ...]] = ()  # its folders under the user's home, and its .json files there
    state_variables: ClassVar[Mapping[str, str]] = {}  # for each of those folders, the variable that moves it
    records_paths: ClassVar[bool] = False  # whether it finds a conversation by its full path, which must then last
    logins: ClassVar[tuple[str, ...]] = ()  # the files in them that it refreshes
    macos_logins: ClassVar[tuple[str, ...]] = ()  # what else it must read under the home there
    credential_variables: ClassVar[tuple[str, ...]] = ()  # that name files which it must read
    unused_in_sandbox: ClassVar[tuple[str, ...]] = ()  # variables that would lead it back to the user's own state
    hosts: ClassVar[tuple[str, ...]] = ()  # its provider's
    quiet_hosts: ClassVar[tuple[str, ...]] = ()  # that it calls, and works as well without
    endpoint: ClassVar[str] = ""  # the variable that holds its provider's URL
    settings: ClassVar[str] = "(?!)"  # a pattern for the CLI's own variables, which it always gets
    keys: ClassVar[tuple[str, ...]] = ()  # variables that make it bill a key
    url: ClassVar[str] = ""  # its provider's own, for a CLI that has both `keys` and an `endpoint`
    gateway_key: ClassVar[str] = ""  # the one of its `keys` that another host takes
    login_variables: ClassVar[tuple[str, ...]] = ()  # those of its `settings` that hold a login
    with_endpoint: ClassVar[tuple[str, ...]] = ()  # and those that are only for the exported address

    def __init__(self, agent: Agent, access: Access, request: Request, log: Log) -> None:
        self.agent = agent
        self.access = access
        self.request = request
        self.log = log
        self.session = request.session
        self.activity: list[Json] = []  # what the agent did since this was last emptied
        self.actions: list[tuple[str, str]] = []  # each tool and its subject, since this was last emptied
        self.heard: list[int] = []  # the messages given to `steer` that have reached the model

    @classmethod
    def logged_in(cls, env: Mapping[str, str]) -> bool:
        """Whether the CLI has a login other than a key in the environment."""
        return False

    @classmethod
    def two_models(cls, agent: Agent) -> list[str]:
        """Models that can check each other when this is the only CLI, the developer's first."""
        return []

    @classmethod
    def access_for(cls, agent: Agent) -> Access:
        """The environment is an allow-list. A stray key goes only to its provider's CLI, and only if it is needed."""
        env = {name: value for name, value in allowed_environment(cls.settings).items() if name not in cls.keys}
        if not cls.keys:
            env |= agent.own_environment()
            return Access(env, "notional" if agent.billing == "subscription" else "billed", "")
        env = paired(cls, agent, env)
        if env.get(cls.gateway_key) == NO_KEY:
            return Access(env, "billed", f"without a key, as its `env` has none for its {cls.endpoint}")
        if key := next(filter(env.get, cls.keys), None):
            return Access(env, "billed", f"billed to {key}")
        if agent.billing == "api":
            raise StrettoError(f"Agent {agent.name} has `billing: api`, but {cls.keys[0]} is not set; export it.")
        found = agent.billing == "subscription" or cls.logged_in(env)
        return Access(env, "notional", "on its subscription or own login" if found else "no login or key found")

    @classmethod
    def state_path(cls, name: str, env: Mapping[str, str]) -> Path:
        """Where the user has one of the things in `state`."""
        moved = env.get(cls.state_variables.get(name, ""))
        return Path(moved or Path(env.get("HOME", "~"), name)).expanduser()

    @classmethod
    def without_other_projects(cls, name: str, text: str) -> str:
        """A file in `state`, as a sandboxed CLI is to have it."""
        return text

    def steer(self, id: int, text: str) -> bool:
        """Pass a message into the running turn, and add its id to `heard` once it is in. False if it cannot yet."""
        return False

    def environment(self) -> dict[str, str]:
        return {}

    def argv(self) -> list[str]:
        return [self.agent.binary, *self.arguments, *self.agent.flags]

    @property
    def model_flag(self) -> tuple[str, ...]:
        return ("--model", self.agent.model) if self.agent.model else ()

    @abstractmethod
    def feed(self, chunk: bytes) -> None:
        """Take the next piece of standard output."""

    @abstractmethod
    async def converse(self, process: Process) -> Outcome | None:
        """Send the prompt and see the turn through. None if the process ended without an answer."""

    async def wind_down(self, process: Process) -> None:  # noqa: B027
        """Give the CLI a moment to report what it spent and save its session, before it is ended."""

    @abstractmethod
    def usage(self) -> Usage: ...

    def partial_answer(self) -> str:
        """What there is to show once the process has ended."""
        return ""
