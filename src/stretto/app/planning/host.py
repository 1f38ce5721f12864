"""What this machine brings to a run that was planned on another: its programs, keys, checkouts and sandbox."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stretto.agents import runtimes
from stretto.agents.agent import Agent
from stretto.app.planning.agent_catalog import AgentCatalog, available
from stretto.config.schema import AUTO
from stretto.core.errors import StrettoError
from stretto.flows.spec import Spec
from stretto.models.providers import PROVIDERS
from stretto.store.redaction import MASK

OWN_PROGRAM = ("custom", "acp")


class Host:
    def __init__(self, catalog: AgentCatalog, only: Sequence[str] = ()) -> None:
        """With `only`, those agents alone, and each has to work."""
        config = catalog.config
        self.catalog = catalog
        self.config = config
        self.left_out = list[str]()
        found = [self._usable(name) for name in only]
        for name in () if only else [name for name, entry in config.agents.items() if entry.runtime != AUTO]:
            try:
                found.append(self._usable(name))
            except StrettoError as error:
                self.left_out.append(str(error))
        for name in () if only else set(runtimes.names()) - {runtimes.ACTOR, *config.agents}:
            with suppress(StrettoError):
                agent = self._usable(name)
                if not agent.hosted or runtimes.access_of(agent).has_key:
                    found.append(agent)
        self.agents = {agent.offered_as: agent for agent in found}
        self._named = {(agent.lane, agent.offered_as): agent for agent in found}

    def equip(self, spec: Spec) -> Spec:
        """An agent that this machine lacks stays `away`, and takes no turn."""

        def equip(each: Spec) -> Spec:
            dotenv = self.catalog.dotenv
            sandbox = each.project.sandbox
            mode = "required" if self.config.sandbox.mode == "required" else sandbox.mode
            sandbox = self.config.sandbox.added_to(replace(sandbox, mode=mode, hide=(*sandbox.hide, *dotenv)))
            return replace(
                each.map_agents(self._agent),
                authors=tuple(map(self._agent, each.authors)),
                project=replace(each.project, sandbox=sandbox),
                acting=replace(each.acting, dotenv=dotenv),
            )

        return spec.map_all(equip)

    def _usable(self, name: str) -> Agent:
        needs_model = name in PROVIDERS and name not in self.config.agents
        return available(self.catalog, f"{name}:default" if needs_model else name)

    def _agent(self, asked: Agent) -> Agent:
        """The model, limits and path rules are the run's. The program and the secrets are this machine's."""
        namesake = self._named.get((asked.lane, asked.offered_as))
        own = namesake or self.agents.get(asked.offered_as)
        if not (own and asked.away):
            return asked
        whole = own.runtime in OWN_PROGRAM or own.container or not all(map(_known, asked.flags))
        env = {name: text for name, text in asked.env.items() if _known(text)}
        kind = runtimes.runtime(own.runtime)
        if not namesake and any(name in own.env for name in (*kind.keys, kind.endpoint)):
            # The key of another agent is not for the address that this one was given, nor the other way round.
            env = {name: text for name, text in env.items() if name not in (*kind.keys, kind.endpoint)}
        return replace(
            asked,
            **{name: getattr(own, name) for name in ("runtime", "binary", "container", "billing")},
            model=asked.model or (namesake.model if namesake else None),
            flags=own.flags if whole or not asked.flags else asked.flags,
            env=env | own.env,
            endpoints=own.endpoints if kind.keys else asked.endpoints,
            options=replace(asked.options, dotenv=own.options.dotenv),
            away=False,
            known_as=asked.key,
        )


def _known(text: str) -> bool:
    return MASK.decode() not in text and all(name in os.environ for name in re.findall(r"\$\{(\w+)\}", text))


def with_local_paths(spec: Spec, root: Path) -> Spec:
    return spec.map_all(lambda each: replace(each, project=replace(each.project, repository=str(root))))
