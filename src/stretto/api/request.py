"""What a person asks for, with its configuration and its goal read."""

import sys
from dataclasses import dataclass
from pathlib import Path

from stretto.api import config as configuration
from stretto.api import preferences
from stretto.api.schema import Config
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.ids import valid_id
from stretto.core.outcomes import Limits
from stretto.store.home import Home
from stretto.workspace.project import MANIFESTS

MAX_GOAL_BYTES = 1_000_000
PROJECT_FILE = "stretto.yaml"
DEFAULT_GOAL = "prd/PRD.md"


@dataclass(frozen=True)
class Request:
    """`goal` is the text, `@FILE`, or `-` for standard input."""

    goal: str | None = None
    pipeline: Path | None = None
    project: Path | None = None
    id: str | None = None
    developer: str | None = None
    reviewer: str | None = None
    checks: tuple[str, ...] = ()
    hidden_checks: tuple[str, ...] = ()
    until: tuple[str, ...] = ()
    max_iterations: int | None = None
    wall_clock: float | None = None
    turn_timeout: float | None = None
    check_timeout: float | None = None
    include_changes: bool = False
    land: bool = False
    human_gate: bool = False
    allow_self_review: bool = False
    budget_usd: float | None = None
    budget_tokens: int | None = None
    switch: tuple[str, ...] = ()  # agent:runtime
    model: tuple[str, ...] = ()  # agent:model
    save_pref: bool = False
    detach: bool = False
    literal_goal: bool = False  # whatever it starts with

    def __post_init__(self) -> None:
        for name, value in self.limits.items():
            if not 0 < value < float("inf"):
                raise StrettoError(f"--{name.replace('_', '-')} is {value:g}, but must be more than zero.")

    @property
    def limits(self) -> Json:
        """Those that were given."""
        return {name: value for name in vars(Limits()) if (value := getattr(self, name)) is not None}


@dataclass(frozen=True)
class Context:
    """A request with its configuration and its goal read."""

    request: Request
    config: Config
    files: list[Path]
    folder: Path
    goal: str
    notes: list[str]
    changes: preferences.Changes


def read_request(home: Home, request: Request) -> Context:
    if request.id is not None:
        valid_id(request.id)
    folder = request.project.expanduser().resolve() if request.project else _project_around(Path.cwd())
    files = [home.config] if home.config.exists() else []
    if request.pipeline or (folder / PROJECT_FILE).exists():
        files.append((request.pipeline or folder / PROJECT_FILE).expanduser().absolute())
    config, notes = configuration.load(files)
    changes = preferences.apply(config, request.switch, request.model)
    if request.save_pref and not changes:
        raise StrettoError("--save-pref saves what --switch and --model change; give one of them.")
    if config.project_root and not request.project:
        folder = Path(config.project_root).resolve()
    return Context(
        request, config, files, folder, _read_goal(request.goal, folder, request.literal_goal), notes, changes
    )


def _project_around(start: Path) -> Path:
    """The nearest folder that looks like a project's, within the repository that holds `start`."""
    line = [start, *start.parents]
    top = next((depth for depth, folder in enumerate(line) if (folder / ".git").exists()), 0)
    for names in ((PROJECT_FILE,), MANIFESTS):
        for folder in line[: top + 1]:
            if any((folder / name).exists() for name in names):
                return folder
    return line[top]


def _read_goal(source: str | None, folder: Path, literal: bool) -> str:
    name = "The goal"
    if source == "-" and not literal:
        data = sys.stdin.buffer.read(MAX_GOAL_BYTES + 1)
    elif source is None or (source.startswith("@") and not literal):
        path = Path(source[1:]).expanduser() if source else folder / DEFAULT_GOAL
        if not path.exists() or path.is_dir():
            lead = "No goal was given, and" if source is None else "The goal's file"
            raise StrettoError(f'{lead} {path} is no file; say what to do, as in: stretto run "Fix the parser".')
        name = f"The goal in {path}"
        with path.open("rb") as file:
            data = file.read(MAX_GOAL_BYTES + 1)
    else:
        data = source.encode()
    if len(data) > MAX_GOAL_BYTES:
        raise StrettoError(f"{name} is over {MAX_GOAL_BYTES:,} bytes; commit the material and have the goal name it.")
    try:
        goal = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").strip()
    except UnicodeDecodeError:
        goal = "\0"
    if "\0" in goal:
        raise StrettoError(f"{name} is not UTF-8 text; save it as UTF-8.")
    if not goal:
        raise StrettoError(f'{name} is empty; say what to do, as in: stretto run "Fix the parser".')
    return goal
