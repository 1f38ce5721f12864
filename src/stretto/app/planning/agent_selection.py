"""Choosing the agents for a run."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from stretto.agents import runtimes
from stretto.agents.agent import Agent, Allowance
from stretto.agents.fallback import Seat
from stretto.agents.runtimes import runtime
from stretto.config.flow_schema import LaneConfig
from stretto.config.schema import AUTO, ROLES, AgentConfig, Config
from stretto.config.text_files import read_text
from stretto.core.errors import StrettoError
from stretto.core.text import did_you_mean, nearest
from stretto.flows.spec import SeatsByRole
from stretto.models.providers import EFFORTS, PROVIDERS, Options, default_model

if TYPE_CHECKING:
    from stretto.app.planning.request import Context

CLIS = ("claude", "codex", "gemini", "opencode")  # those that are used unasked, in this order


def find_agent(config: Config, reference: str, role: str = "") -> Agent:
    """`reference` is a name from the configuration, `runtime[:model]`, or `auto`, for which the `role` matters."""
    own = config.agents.get(reference)
    if config._auto and (own.runtime if own else reference.strip().lower()) == AUTO:
        return config._auto(role in ("reviewer", "verifier"))
    name, model = config.name_and_model(reference)
    if not is_agent(config, name):
        advice = did_you_mean(
            name, [*config.agents, *runtimes.names()], "`stretto doctor` lists those that are installed."
        )
        raise StrettoError(f"There is no agent named {name!r}; {advice}")
    entry = config.agents.get(name) or AgentConfig(runtime=name)
    kind = entry.runtime
    own_cli = not entry.binary and entry.billing != "api" and shutil.which("grok")
    if kind == "grok" and own_cli and runtime("grok-cli").logged_in(os.environ):
        kind = "grok-cli"
    named = bool(model)
    model = model or entry.model
    if kind == runtimes.ACTOR:
        reference = model or config.actor.model or default_model(config._dotenv or ())
        if (chosen := config.agents.get(reference)) and chosen.runtime != kind:
            return find_agent(config, reference)
        kind, model = _provider_and_model(reference)
        name = name if name in config.agents else kind
    if kind in PROVIDERS:
        model = model or PROVIDERS[kind].model or ""
        if not model:
            raise StrettoError(f"Agent {name} needs a model; name one, as in {kind}:NAME.")
        wanted = ""
    elif not (wanted := entry.binary or runtime(kind).program):
        raise StrettoError(f"Agent {name} is `{kind}`, so it needs a `binary`; add one.")
    box = entry.container
    away = config._offered is not None
    container = (box.engine if away else _program(name, box.engine), *box.flags, box.image) if box else ()
    lane = config.swarm.lanes.get(name) or LaneConfig()
    name = f"{name}:{model}" if named or (kind in PROVIDERS and name not in config.agents) else name
    return Agent(
        name=name,
        runtime=kind,
        binary=wanted if box or away or not wanted else _program(name, wanted),
        model=None if model in ("", "default") else model,
        flags=tuple(entry.cli_flags),
        env=lane.env | entry.env,
        billing=entry.billing,
        endpoints=tuple(entry.endpoints),
        container=container,
        budget=allowance_of(entry),
        max_parallel=lane.max_parallel or entry.max_parallel,
        timeout=lane.timeout or entry.timeout,
        allowed_paths=tuple(entry.allowed_paths),
        forbidden_paths=tuple(entry.forbidden_paths),
        options=_options(config, name, entry) if kind in PROVIDERS else Options(),
        away=away,
    )


def is_agent(config: Config, name: str) -> bool:
    return name in config.agents or runtimes.known(name)


def _provider_and_model(reference: str) -> tuple[str, str]:
    provider, _, model = reference.strip().partition(":")
    if provider.lower() not in PROVIDERS:
        first, _, rest = reference.partition("/")
        likely = "anthropic" if reference.lower().startswith("claude") else "openai"
        guess = f"{first.lower()}:{rest}" if first.lower() in PROVIDERS else f"{likely}:{reference}"
        raise StrettoError(
            f"{reference[:70]!r} names no provider ({', '.join(PROVIDERS)}); write it like {guess[:80]}."
        )
    return provider.lower(), model.strip()


def _options(config: Config, name: str, entry: AgentConfig) -> Options:
    if entry.reasoning_effort not in ("", *EFFORTS):
        raise StrettoError(f"Agent {name}'s `reasoning_effort` must be one of {', '.join(EFFORTS)}.")
    if entry.container or entry.binary or entry.cli_flags:
        raise StrettoError(
            f"Agent {name} is a model, so it takes no `binary`, `cli_flags` or `container`; remove that."
        )
    return Options(entry.wire, entry.reasoning_effort or None, entry.context_window, entry.cache, config._dotenv or ())


def allowance_of(entry: AgentConfig) -> Allowance:
    return Allowance(entry.budget.usd, entry.budget.tokens, entry.budget.time)


def entry_of(config: Config, agent: Agent) -> AgentConfig | None:
    return config.agents.get(agent.name) or config.agents.get(agent.name.partition(":")[0])


def references(config: Config, given: Sequence[str]) -> list[str]:
    """Each may be several, with commas between them."""
    names = [name.strip() for text in given for name in ([text] if text in config.agents else text.split(","))]
    if [name.lower() for name in names].count(AUTO) > 1 and AUTO not in config.agents:
        raise StrettoError("`auto` chooses one agent, so it can stand only once in a list; name the others.")
    return names


def usable(context: Context, names: Sequence[str], needed: bool = True) -> list[Agent]:
    """Of a configured list of candidates, those that this machine has."""
    found = []
    problems = []
    for name in names:
        try:
            found.append(available(context.config, name))
        except StrettoError as error:
            if not is_agent(context.config, context.config.name_and_model(name)[0]):
                raise
            problems.append(error)
    if problems and needed and not found:
        raise problems[0]
    context.notes.extend(note for error in problems if (note := f"Left out: {error}") not in context.notes)
    return found


def available(config: Config, name: str) -> Agent:
    """Raises why not, if neither this machine nor, for the cluster, any worker can run it."""
    runtimes.access_of(agent := find_agent(config, name))
    if config._offered and agent.offered_as not in config._offered:
        raise StrettoError(f"No worker has {agent.offered_as}; start one that does.")
    return agent


def installed(config: Config) -> list[str]:
    has = shutil.which if config._offered is None else config._offered.__contains__
    if not (found := [cli for cli in CLIS if has(cli)]):
        where = " on a worker" * (config._offered is not None)
        raise StrettoError(
            f"No agent was named for the work, and none of {', '.join(CLIS)} is installed{where}; "
            "install one, name a model such as openai:gpt-5.5, or define your own under `agents:` in stretto.yaml."
        )
    return found


def seating(role: str, seats: Sequence[Seat]) -> SeatsByRole:
    return {f"{role}{f'.{number}' * (number > 1)}": seat for number, seat in enumerate(seats, 1)}


def seat_for(context: Context, role: str, agent: Agent, *others: Agent) -> Seat:
    """With its downgrade, and the prompts that were written for this role."""
    config = context.config
    entry = entry_of(context.config, agent)
    chain = {each.name: each for first in (agent, *others) for each in _with_fallbacks(config, first)}
    seat = Seat(tuple(chain.values()), _downgrade(config, role, agent))
    if not entry:
        return seat
    seat = replace(seat, context_budget=entry.context_budget)
    if entry.seat not in (None, role):
        return seat
    if not entry.system_prompt_path:
        return replace(seat, task=entry.task_instruction.strip())
    roots = (context.folder, *(Path(config.project_root or path.parent) for path in reversed(context.files)))
    paths = [root / Path(entry.system_prompt_path).expanduser() for root in roots]
    prompt = read_text(next(filter(Path.exists, paths), paths[0]), f"Agent {agent.name}'s prompt", may_be_empty=True)
    return replace(seat, task=entry.task_instruction.strip(), instructions=prompt)


def _downgrade(config: Config, role: str, agent: Agent) -> Agent | None:
    rules = config.budget.downgrade_map
    for key in rules.keys() - {*ROLES, *config.agents}:
        if not runtimes.known(key):
            guess = nearest(key, [*ROLES, *config.agents], 0)
            raise StrettoError(
                f"`budget.downgrade_map` has {key!r}, which is no role or agent; did you mean {guess!r}?"
            )
    rule = rules.get(role) or rules.get(agent.name)
    applies = rule and rule.source in (None, agent.name, agent.runtime, agent.model)
    return find_agent(config, rule.to) if rule and applies else None


def _with_fallbacks(config: Config, agent: Agent) -> list[Agent]:
    chain: dict[str, Agent] = {}
    pending = [(agent, [agent.name])]
    while pending:
        member, path = pending.pop()
        if member.name not in chain:
            chain[member.name] = member
            for reference in reversed(entry.fallback if (entry := entry_of(config, member)) else []):
                if reference in path:
                    raise StrettoError(f"The fallbacks form a cycle ({' -> '.join([*path, reference])}); remove one.")
                pending.append((find_agent(config, reference), [*path, reference]))
    return list(chain.values())


def _program(agent: str, wanted: str) -> str:
    if not (found := shutil.which(wanted)):
        problem = "is not executable" if Path(wanted).is_file() else "was not found"
        raise StrettoError(
            f"Agent {agent} needs the program {wanted}, which {problem}; install it or correct `binary`."
        )
    return str(Path(found).absolute())


def select_agents(context: Context, roles: Sequence[str]) -> dict[str, list[Seat]]:
    """The seats of each role: those that flags name, else those configured, else what this machine has."""
    config = context.config
    seats = dict[str, list[Seat]]()
    for role in roles:
        names = references(config, getattr(context.request, role)) or config.holders(role)
        lanes = {"developer": config.swarm.agents, "reviewer": config.swarm.verifiers}.get(role)
        if names:
            seats[role] = [seat_for(context, role, find_agent(config, name, role)) for name in names]
        elif lanes and not config.swarm.spread:  # an order of fallback, as `swarm.conf` gives
            seats[role] = [seat_for(context, role, *usable(context, lanes))]
    if not (open_roles := [role for role in roles if role not in seats]):
        return seats
    clis = installed(config)
    agents = {role: each[0].agents[0] for role, each in seats.items()}
    taken = [seat.agents[0].runtime for each in seats.values() for seat in each]
    for role in open_roles:
        taken.append(next((cli for cli in clis if cli not in taken), clis[0]))
        agents[role] = find_agent(config, taken[-1])
    author = next((role for role in ("developer", "planner") if role in agents), None)
    if author and "reviewer" in agents and agents[author].runtime == agents["reviewer"].runtime:
        _give_two_models(agents, (author, "reviewer"), open_roles[-1])
    chosen = " and ".join(f"{agents[role]} as {role}" for role in open_roles)
    context.notes.insert(0, f"Of the installed CLIs ({', '.join(clis)}), using {chosen}.")
    return {role: [seat_for(context, role, agents[role]), *seats.get(role, [])[1:]] for role in roles}


def judges_itself(context: Context, judges: Sequence[Agent], authors: Sequence[Agent]) -> bool:
    """Refused unless it was asked for."""
    own = all(any(map(judge.same_judge, authors)) for judge in judges)
    if own and not context.request.allow_self_review:
        raise StrettoError(
            f"The reviewer, {judges[0]}, is the same agent as an author and would judge its own work; "
            "name another --reviewer, or pass --allow-self-review."
        )
    return own


def _give_two_models(agents: dict[str, Agent], roles: tuple[str, str], chosen_role: str) -> None:
    """Both are pinned, since a CLI's default model might be the very one that the other seat has."""
    sample = agents[chosen_role]
    models = runtime(sample.runtime).two_models(sample)
    for role in roles:
        free = [model for model in models if all(model not in (agent.model or "") for agent in agents.values())]
        if not agents[role].model:
            if not free:
                raise StrettoError(
                    f"Only {sample.runtime} is installed; name two of its models, as in --{role} RUNTIME:MODEL."
                )
            agents[role] = replace(agents[role], model=free[0])
