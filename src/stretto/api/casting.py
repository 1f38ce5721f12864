"""Choosing the agents for a run."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from stretto.agents import runtimes
from stretto.agents.agent import Agent, Allowance
from stretto.agents.chain import Seat
from stretto.agents.runtimes import runtime
from stretto.api.schema import AgentConfig, Config
from stretto.core.errors import StrettoError
from stretto.core.text import nearest

ROLES = ("developer", "reviewer")
CLIS = ("claude", "codex", "gemini", "opencode")  # those that are used unasked, in this order


def find_agent(config: Config, reference: str) -> Agent:
    """`reference` is a name from the configuration, or `runtime[:model]`."""
    name, _, model = (reference, "", "") if reference in config.agents else reference.strip().partition(":")
    if name not in config.agents and not runtimes.known(name := name.lower()):
        guess = nearest(name, [*config.agents, *runtimes.names()])
        advice = f"did you mean {guess!r}?" if guess else "`stretto doctor` lists those that are installed."
        raise StrettoError(f"There is no agent named {name!r}; {advice}")
    entry = config.agents.get(name) or AgentConfig(runtime=name)
    kind = entry.runtime
    own_cli = not entry.binary and entry.billing != "api" and shutil.which("grok")
    if kind == "grok" and own_cli and runtime("grok-cli").logged_in(os.environ):
        kind = "grok-cli"
    if not (wanted := entry.binary or runtime(kind).program):
        raise StrettoError(f"Agent {name} is `{kind}`, so it needs a `binary`; add one.")
    box = entry.container
    container = (_program(name, box.engine), *box.flags, box.image) if box else ()
    name, model = f"{name}:{model}" if model else name, model or entry.model
    return Agent(
        name=name,
        runtime=kind,
        binary=wanted if box else _program(name, wanted),
        model=None if model in ("", "default") else model,
        flags=tuple(entry.cli_flags),
        env=entry.env,
        billing=entry.billing,
        endpoints=tuple(entry.endpoints),
        container=container,
        budget=allowance_of(entry),
    )


def allowance_of(entry: AgentConfig) -> Allowance:
    return Allowance(entry.budget.usd, entry.budget.tokens, entry.budget.time)


def entry_of(config: Config, agent: Agent) -> AgentConfig | None:
    return config.agents.get(agent.name) or config.agents.get(agent.name.partition(":")[0])


def seat_for(config: Config, role: str, agent: Agent) -> Seat:
    """The agent, then its fallbacks and theirs, and its downgrade."""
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
    rule = config.budget.downgrade_map.get(role) or config.budget.downgrade_map.get(agent.name)
    seat = Seat(tuple(chain.values()))
    return replace(seat, downgrade=find_agent(config, rule.to), downgrade_from=rule.source) if rule else seat


def _program(agent: str, wanted: str) -> str:
    if not (found := shutil.which(wanted)):
        problem = "is not executable" if Path(wanted).is_file() else "was not found"
        raise StrettoError(
            f"Agent {agent} needs the program {wanted}, which {problem}; install it or correct `binary`."
        )
    return str(Path(found).absolute())


def cast(config: Config, named: dict[str, str | None]) -> tuple[dict[str, Agent], list[str]]:
    """The developer and the reviewer, and a note on any that Stretto chose."""
    roles = {name: agent.pipeline_role or agent.role for name, agent in config.agents.items()}
    if "planner" in roles.values():
        raise StrettoError("This version has no planning mode; take the `planner` role out of the configuration.")
    agents = {}
    for role in ROLES:
        holders = [named[role]] if named[role] is not None else [name for name in roles if roles[name] == role]
        if len(holders) > 1:
            raise StrettoError(f"Several agents have the role {role}; choose one with --{role}.")
        if holders:
            agents[role] = find_agent(config, holders[0] or "")
    if not (open_roles := [role for role in ROLES if role not in agents]):
        return agents, []
    for name, given in roles.items():
        if given and given not in ROLES:  # probably meant for the open seat, which must not go to a paid CLI instead
            raise StrettoError(f"Agent {name} has the role {given!r}; did you mean {nearest(given, open_roles, 0)!r}?")
    installed = [cli for cli in CLIS if shutil.which(cli)]
    if not installed:
        raise StrettoError(
            f"No {' or '.join(open_roles)} was named, and none of {', '.join(CLIS)} is installed; "
            "install one, or define your own under `agents:` in stretto.yaml."
        )
    for role in open_roles:
        unused = [cli for cli in installed if all(agent.runtime != cli for agent in agents.values())]
        agents[role] = find_agent(config, (unused or installed)[0])
    if agents["developer"].runtime == agents["reviewer"].runtime:
        _give_two_models(agents, open_roles[-1])
    chosen = " and ".join(f"{agents[role]} as {role}" for role in open_roles)
    return {role: agents[role] for role in ROLES}, [f"Of the installed CLIs ({', '.join(installed)}), using {chosen}."]


def _give_two_models(agents: dict[str, Agent], chosen_role: str) -> None:
    """Both are pinned, since a CLI's default model might be the very one that the other seat has."""
    sample = agents[chosen_role]
    models = runtime(sample.runtime).two_models(sample)
    for role in ROLES:
        free = [model for model in models if all(model not in (agent.model or "") for agent in agents.values())]
        if not agents[role].model:
            if not free:
                raise StrettoError(
                    f"Only {sample.runtime} is installed; name two of its models, as in --{role} RUNTIME:MODEL."
                )
            agents[role] = replace(agents[role], model=free[0])
