"""Choosing the agents for a run, and keeping their secrets out of the store."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from stretto.agents.agent import Agent
from stretto.agents.turn import RUNTIMES, secrets_of
from stretto.api.config import load
from stretto.api.schema import AgentConfig, Config
from stretto.core.errors import StrettoError
from stretto.core.text import nearest
from stretto.flows.spec import Spec
from stretto.store.redaction import MASK, Masker, secret_values

ROLES = ("developer", "reviewer")
CLIS = ("claude", "codex")


def find_agent(config: Config, reference: str) -> Agent:
    """`reference` is a name from the configuration, or `runtime[:model]`."""
    name, _, model = (reference, "", "") if reference in config.agents else reference.strip().partition(":")
    if name not in config.agents and name.lower() not in CLIS:
        known = [*config.agents, *CLIS]
        guess = nearest(name, known)
        advice = f"did you mean {guess!r}?" if guess else f"use {', '.join(known)}, or define it under `agents:`."
        raise StrettoError(f"There is no agent named {name!r}; {advice}")
    name = name if name in config.agents else name.lower()
    entry = config.agents.get(name) or AgentConfig(runtime=name)
    if entry.runtime == "custom" and not entry.binary:
        raise StrettoError(f"Agent {name} is `custom`, so it needs a `binary`; add one.")
    wanted = entry.binary or entry.runtime
    if not (binary := shutil.which(wanted)):
        problem = "is not executable" if Path(wanted).is_file() else "was not found"
        raise StrettoError(f"Agent {name} needs the program {wanted}, which {problem}; install it or correct `binary`.")
    model = model or entry.model
    chosen = None if model in ("", "default") else model
    return Agent(
        name, entry.runtime, str(Path(binary).absolute()), chosen, tuple(entry.cli_flags), entry.env, entry.billing
    )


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
            f"No {' or '.join(open_roles)} was named, and neither claude nor codex is installed; "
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
    models = RUNTIMES[sample.runtime].two_models(sample)
    for role in ROLES:
        free = [model for model in models if all(model not in (agent.model or "") for agent in agents.values())]
        if not agents[role].model:
            if not free:
                raise StrettoError(
                    f"Only {sample.runtime} is installed; name two of its models, as in --{role} RUNTIME:MODEL."
                )
            agents[role] = replace(agents[role], model=free[0])


def masker_for(spec: Spec) -> Masker:
    """Checks see the user's own variables, so what looks like a secret among those is masked too."""
    users = [value for value in secret_values(os.environ) if len(value) >= 12 and not value.startswith("/")]
    return Masker([*secrets_of(spec.agents.values()), *users])


def without_secrets(spec: Spec) -> Spec:
    """The form in which a spec is stored."""
    masker = masker_for(spec)

    def hide(agent: Agent) -> Agent:
        env = {name: masker.text(value) for name, value in agent.env.items()}
        return replace(agent, flags=tuple(map(masker.text, agent.flags)), env=env)

    return replace(spec, agents={role: hide(agent) for role, agent in spec.agents.items()})


def with_secrets(spec: Spec) -> Spec:
    """Read what `without_secrets` left out from the configuration again."""

    def reveal(agent: Agent) -> Agent:
        if not any(MASK.decode() in value for value in (*agent.flags, *agent.env.values())):
            return agent
        entry = load([Path(path) for path in spec.config if Path(path).exists()])[0].agents.get(agent.name)
        if not entry:
            raise StrettoError(
                f"Agent {agent.name} has secrets, which are never stored; put it back in {spec.config[-1]}."
            )
        return replace(agent, flags=tuple(entry.cli_flags), env=entry.env)

    return replace(spec, agents={role: reveal(agent) for role, agent in spec.agents.items()})
