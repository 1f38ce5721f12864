"""From a request to a frozen plan. Whatever is wrong with a request is found here, before anything is spent."""

import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from stretto.agents.agent import Agent
from stretto.agents.turn import RUNTIMES
from stretto.api import config as configuration
from stretto.api.casting import cast, find_agent, masker_for, without_secrets
from stretto.api.schema import Config
from stretto.checks.command import CheckPolicy
from stretto.checks.detect import usual_check
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.ids import new_id, valid_id
from stretto.core.outcomes import Limits
from stretto.core.text import count, listing
from stretto.flows.spec import Spec
from stretto.runtime.run import codec
from stretto.store.home import Home, require_space
from stretto.store.redaction import Masker
from stretto.store.store import NewRun
from stretto.workspace.branch import branch_of
from stretto.workspace.project import MANIFESTS, Project
from stretto.workspace.repository import Repository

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


@dataclass(frozen=True)
class Context:
    """A request with its configuration and its goal read."""

    request: Request
    config: Config
    files: list[Path]
    folder: Path
    goal: str
    notes: list[str]


@dataclass(frozen=True)
class Plan:
    run: NewRun  # as it is stored
    spec: Spec  # with its secrets


def read_request(home: Home, request: Request) -> Context:
    if request.id is not None:
        valid_id(request.id)
    folder = request.project.expanduser().resolve() if request.project else _project_around(Path.cwd())
    files = [home.config] if home.config.exists() else []
    if request.pipeline or (folder / PROJECT_FILE).exists():
        files.append((request.pipeline or folder / PROJECT_FILE).expanduser().absolute())
    config, notes = configuration.load(files)
    if config.sandbox == "required":
        raise StrettoError("`sandbox: required` cannot be met, because this version has no sandbox; use `auto`.")
    if config.project_root and not request.project:
        folder = Path(config.project_root).resolve()
    return Context(request, config, files, folder, _read_goal(request.goal, folder), notes)


async def plan_loop(context: Context) -> Plan:
    request, config, notes = context.request, context.config, context.notes
    repository = await Repository.containing(context.folder)
    require_space(repository.root)
    agents, chosen = cast(config, {"developer": request.developer, "reviewer": request.reviewer})
    self_reviewed = agents["developer"].same_judge(agents["reviewer"])
    if self_reviewed and not request.allow_self_review:
        raise StrettoError(
            f"The reviewer is the same agent as the developer ({agents['developer']}) and would judge its own work; "
            "name another --reviewer, or pass --allow-self-review."
        )
    run_id = request.id or new_id(Masker().text(context.goal[:1000]))
    for taken in (branch_of(run_id), "stretto"):  # git cannot have both `stretto` and `stretto/...`
        if await repository.git.resolve(f"refs/heads/{taken}"):
            raise StrettoError(f"The branch {taken} already exists and is in the way of run {run_id}; rename it.")
    project = _project(context, repository)
    head, target = await repository.head()
    base = head
    if request.land and not target:
        raise StrettoError("HEAD is detached, so --land has no branch to land on; check one out, or land it later.")
    # The configuration is read from the checkout, and copied files are taken from it.
    seen = {context.folder / path for path in project.copy} | set(context.files)
    if unseen := [path for path in await repository.uncommitted() if repository.root / path not in seen]:
        what = f"{count(len(unseen), 'uncommitted change')} ({listing(unseen, 3)})"
        if request.include_changes:
            base = await repository.commit_uncommitted(base, project.copied())
            notes.append(f"The run starts from your {what}.")
        else:
            notes.append(f"The run will not see your {what}; --include-changes starts from them.")
    if project.folder != "." and not await repository.git.maybe("ls-tree", base, "--", project.folder):
        raise StrettoError(f"Nothing in {context.folder} is committed; commit it, or pass --include-changes.")
    checks = await _checks(context, repository, project, base)
    criteria = request.until or tuple(config.until)
    spec = Spec(project, agents, base, checks, criteria, request.human_gate or config.human_gate, config.plateau)
    facts = {
        **{"repository": str(repository.root), "folder": project.folder, "head": head, "target": target},
        **{"base": base, "branch": branch_of(run_id), "commit": base},
        **{"self_reviewed": self_reviewed, "passed_before": False},
        **{"check_commands": checks.commands, "hidden_checks": len(checks.hidden), "checks": [], "findings": []},
        "bootstrap": project.bootstrap(repository.root),
    }
    return _freeze(replace(context, notes=chosen + notes), run_id, "loop", spec, facts)


async def plan_call(context: Context, agent: str) -> Plan:
    spec = Spec(Project(str(context.folder)), {"worker": find_agent(context.config, agent)})
    if not context.folder.is_dir():
        raise StrettoError(f"The project folder {context.folder} does not exist; check its path.")
    with suppress(StrettoError):  # a call needs no repository
        repository = await Repository.containing(context.folder)
        project, (base, _) = _project(context, repository), await repository.head()
        if await repository.uncommitted():
            base = await repository.commit_uncommitted(base, project.copied())
        spec = replace(spec, project=project, base=base)
    return _freeze(context, context.request.id or new_id(Masker().text(context.goal[:1000])), "call", spec, {})


def _freeze(context: Context, run_id: str, kind: str, spec: Spec, facts: Json) -> Plan:
    request, config = context.request, context.config
    masker = masker_for(spec)
    for command in (*spec.checks.commands, *spec.checks.hidden, *(spec.project.commands or ())):
        if Masker().text(command) != command:
            raise StrettoError(f"`{masker.text(command)}` holds a key, and commands are stored; pass it in a variable.")
    spec = replace(spec, criteria=tuple(map(masker.text, spec.criteria)), config=tuple(map(str, context.files)))
    if (goal := masker.text(context.goal)) != context.goal:
        context.notes.append("The goal holds what looks like a secret, which was masked; agents see it masked too.")
    given = {
        "max_iterations": request.max_iterations or config.max_iterations,
        "wall_clock": request.wall_clock or config.wall_clock,
        "turn_timeout": request.turn_timeout or config.per_agent_timeout,
        "check_timeout": request.check_timeout or config.checks.timeout,
    }
    limits = asdict(Limits()) | {name: value for name, value in given.items() if value}
    facts |= {"agents": {role: _describe(agent) for role, agent in spec.agents.items()}}
    facts |= {"criteria": spec.criteria, "notes": context.notes}
    return Plan(NewRun(run_id, kind, goal, codec(Spec).dump_python(without_secrets(spec)), limits, facts), spec)


def _describe(agent: Agent) -> Json:
    billing = RUNTIMES[agent.runtime].access_for(agent).description
    return {"name": agent.name, "label": str(agent), "runtime": agent.runtime, "model": agent.model, "billing": billing}


def _project(context: Context, repository: Repository) -> Project:
    bootstrap = context.config.bootstrap
    commands = None if bootstrap.commands is None else tuple(bootstrap.commands)
    for pattern in bootstrap.files:
        if not any(context.folder.glob(pattern)):
            context.notes.append(f"`bootstrap.copy` names {pattern}, which {context.folder} does not have.")
    return Project(
        str(repository.root), str(context.folder.relative_to(repository.root)), tuple(bootstrap.files), commands
    )


async def _checks(context: Context, repository: Repository, project: Project, base: str) -> CheckPolicy:
    request, config = context.request, context.config
    if not all(map(str.strip, request.checks + request.hidden_checks + request.until)):
        raise StrettoError("A --check, --hidden-check or --until is empty; give it a value or leave it out.")
    commands = request.checks or tuple(filter(str.strip, [config.project.test_command, *config.checks.commands]))
    hidden = request.hidden_checks or tuple(config.checks.hidden)
    if not commands:
        tree = base if project.folder == "." else f"{base}:{project.folder}"
        if found := usual_check(context.folder, await repository.git.paths("ls-tree", "-r", "--name-only", tree)):
            commands = (found[0],)
            context.notes.append(f"No check was given; `{found[0]}` is the usual one for a project with {found[1]}.")
        elif not hidden:
            context.notes.append("No check was given or found, so the result will not be verified; --check adds one.")
    more = config.checks
    lists = (more.known_red + more.flaky, more.tests, more.settings, more.allow_changes)
    return CheckPolicy(commands, hidden, *map(tuple, lists))


def _project_around(start: Path) -> Path:
    """The nearest folder that looks like a project's, within the repository that holds `start`."""
    line = [start, *start.parents]
    top = next((depth for depth, folder in enumerate(line) if (folder / ".git").exists()), 0)
    for names in ((PROJECT_FILE,), MANIFESTS):
        for folder in line[: top + 1]:
            if any((folder / name).exists() for name in names):
                return folder
    return line[top]


def _read_goal(source: str | None, folder: Path) -> str:
    name = "The goal"
    if source == "-":
        data = sys.stdin.buffer.read(MAX_GOAL_BYTES + 1)
    elif source is None or source.startswith("@"):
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
