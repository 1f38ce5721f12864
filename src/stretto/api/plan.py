"""From a request to a frozen plan. Whatever is wrong with a request is found here, before anything is spent."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from stretto.agents.agent import Agent
from stretto.agents.chain import Seat
from stretto.agents.runtimes import runtime
from stretto.api.casting import cast, find_agent, seat_for
from stretto.api.request import Context
from stretto.api.storing import masker_for, with_budgets, without_secrets
from stretto.checks.command import CheckPolicy
from stretto.checks.detect import usual_check
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.ids import new_id
from stretto.core.outcomes import Limits
from stretto.core.text import count, listing
from stretto.flows.spec import Spec
from stretto.runtime.run import codec
from stretto.store.home import require_space
from stretto.store.redaction import Masker
from stretto.store.store import NewRun
from stretto.workspace.branch import branch_of
from stretto.workspace.project import Project
from stretto.workspace.repository import Repository
from stretto.workspace.sandbox import Sandbox

SYSTEM_FOLDERS = ("/usr/", "/bin/", "/dev/", "/etc/", "/proc/")


@dataclass(frozen=True)
class Plan:
    run: NewRun  # as it is stored
    spec: Spec  # with its secrets
    amendments: tuple[str, ...] = ()


async def plan_loop(context: Context) -> Plan:
    request, config, notes = context.request, context.config, context.notes
    repository = await Repository.containing(context.folder)
    require_space(repository.root)
    agents, chosen = cast(config, {"developer": request.developer, "reviewer": request.reviewer})
    seats = {role: seat_for(config, role, agent) for role, agent in agents.items()}
    self_reviewed = judges_itself(context, seats["reviewer"].agents[:1], [agents["developer"]])
    run_id = await free_id(context, repository)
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
    project = replace(project, sandbox=_sandbox(context, checks))
    criteria = request.until or tuple(config.until)
    spec = Spec(project, seats, base, checks, criteria, request.human_gate or config.human_gate, config.plateau)
    spec = replace(spec, self_review=self_reviewed)
    facts = {
        **{"repository": str(repository.root), "folder": project.folder, "head": head, "target": target},
        **{"base": base, "branch": branch_of(run_id), "commit": base},
        **{"self_reviewed": self_reviewed, "passed_before": False},
        **{"check_commands": checks.commands, "hidden_checks": len(checks.hidden), "checks": [], "findings": []},
        "bootstrap": project.bootstrap(repository.root),
        "land_when_done": request.land,
    }
    return freeze(replace(context, notes=chosen + notes), run_id, "loop", spec, facts)


async def plan_call(context: Context, agent: str) -> Plan:
    seat, sandbox = (
        seat_for(context.config, "worker", find_agent(context.config, agent)),
        _sandbox(context, CheckPolicy()),
    )
    spec = Spec(Project(str(context.folder), sandbox=sandbox), {"worker": seat})
    if not context.folder.is_dir():
        raise StrettoError(f"The project folder {context.folder} does not exist; check its path.")
    with suppress(StrettoError):  # a call needs no repository
        repository = await Repository.containing(context.folder)
        project, (base, _) = _project(context, repository), await repository.head()
        if await repository.uncommitted():
            base = await repository.commit_uncommitted(base, project.copied())
        spec = replace(spec, project=replace(project, sandbox=sandbox), base=base)
    return freeze(context, context.request.id or new_id(Masker().text(context.goal[:1000])), "call", spec, {})


def judges_itself(context: Context, judges: Sequence[Agent], authors: Sequence[Agent]) -> bool:
    """Refused unless it was asked for."""
    own = all(any(map(judge.same_judge, authors)) for judge in judges)
    if own and not context.request.allow_self_review:
        raise StrettoError(
            f"The reviewer is the same agent as the developer ({judges[0]}) and would judge its own work; "
            "name another --reviewer, or pass --allow-self-review."
        )
    return own


async def free_id(context: Context, repository: Repository) -> str:
    run_id = context.request.id or new_id(Masker().text(context.goal[:1000]))
    for taken in (branch_of(run_id), "stretto"):  # git cannot have both `stretto` and `stretto/...`
        if await repository.git.resolve(f"refs/heads/{taken}"):
            raise StrettoError(f"The branch {taken} already exists and is in the way of run {run_id}; rename it.")
    return run_id


def freeze(context: Context, run_id: str, kind: str, spec: Spec, facts: Json) -> Plan:
    request, config = context.request, context.config
    masker = masker_for(spec)
    for command in (*spec.checks.commands, *spec.checks.hidden, *(spec.project.commands or ())):
        if Masker().text(command) != command:
            raise StrettoError(f"`{masker.text(command)}` holds a key, and commands are stored; pass it in a variable.")
    spec = replace(spec, criteria=tuple(map(masker.text, spec.criteria)), config=tuple(map(str, context.files)))
    if (goal := masker.text(context.goal)) != context.goal:
        context.notes.append("The goal holds what looks like a secret, which was masked; agents see it masked too.")
    configured = {
        **{"max_iterations": config.max_iterations, "wall_clock": config.wall_clock},
        **{"turn_timeout": config.per_agent_timeout, "check_timeout": config.checks.timeout},
        **{"budget_usd": config.budget.usd, "budget_tokens": config.budget.tokens or config.budget.per_task_limit},
    }
    limits = asdict(Limits()) | {name: value for name, value in configured.items() if value} | request.limits
    spec = with_budgets(spec, config)
    spec.project.sandbox.require(request.detach)
    context.notes.extend(_spending_notes(spec, limits))
    facts |= {"agents": {role: _describe(seat) for role, seat in spec.seats.items()}}
    facts |= {"criteria": spec.criteria, "notes": context.notes, "sandbox": spec.project.sandbox.describe()}
    return Plan(NewRun(run_id, kind, goal, codec(Spec).dump_python(without_secrets(spec)), limits, facts), spec)


def _describe(seat: Seat) -> Json:
    agent = seat.agents[0]
    return {
        **{"name": agent.name, "label": str(agent), "runtime": agent.runtime, "model": agent.model},
        "billing": runtime(agent.runtime).access_for(agent).description,
        "fallback": [str(other) for other in seat.agents[1:]],
    }


def _spending_notes(spec: Spec, limits: Json) -> list[str]:
    if limits["budget_usd"] or spec.daily.usd:
        silent = {str(agent) for agent in spec.everyone if runtime(agent.runtime).can.cost == "optional"}
        return (
            [f"The dollar limit counts only the cost that is reported by {listing(sorted(silent))}."] if silent else []
        )
    billed = {
        str(agent)
        for agent in spec.everyone
        if not agent.budget.usd and runtime(agent.runtime).access_for(agent).description.startswith("billed")
    }
    return (
        [f"A key is billed for {listing(sorted(billed))} with no dollar limit; --budget-usd sets one."]
        if billed
        else []
    )


def _sandbox(context: Context, checks: CheckPolicy) -> Sandbox:
    """Hidden from agents are the configuration that lists hidden checks, and the outside files that those name."""
    config = context.config.sandbox
    hide = [*config.hide, *(map(str, context.files) if context.config.checks.hidden else ())]
    shown = " ".join(checks.commands)
    for word in (word for command in checks.hidden for word in re.split(r"""[\s;&|()<>"'=:]+""", command)):
        path = Path(word).expanduser() if word.startswith(("/", "~/")) else None
        if path and path.exists() and word not in shown and not word.startswith(SYSTEM_FOLDERS):
            around = any(each.is_relative_to(path) for each in (context.folder, Path.home(), Path("/tmp")))
            hide += [] if around or path.parent.name == "bin" else [str(path)]
    return Sandbox(config.mode, config.unattended == "required", tuple(config.write), tuple(hide))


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
