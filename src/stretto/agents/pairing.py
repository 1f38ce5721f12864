"""Which key and which address a CLI is given, so that a key or a login reaches only the host that it is for.

An exported key belongs to the exported address or, without one, to the provider. A login belongs to the provider.
"""

import os
from collections.abc import Mapping
from typing import Protocol

from stretto.agents.agent import Agent
from stretto.core.errors import StrettoError
from stretto.models.providers import NO_KEY, is_for_provider_alone, same_host


class Cli(Protocol):
    """What an adapter's class declares about its keys and its address. `Adapter` explains each."""

    endpoint: str
    url: str
    keys: tuple[str, ...]
    gateway_key: str
    login_variables: tuple[str, ...]
    with_endpoint: tuple[str, ...]

    def logged_in(self, env: Mapping[str, str]) -> bool: ...


def paired(cli: Cli, agent: Agent, inherited: dict[str, str]) -> dict[str, str]:
    """The agent's environment. `inherited` is what it may have of the user's, with no key in it."""
    own = agent.own_environment()
    exported_url = inherited.get(cli.endpoint, "")
    gateway = bool(exported_url) and not same_host(exported_url, cli.url)
    keys = {name: os.environ[name] for name in cli.keys if os.environ.get(name)}
    if gateway and cli.gateway_key in keys:  # any other is for the provider
        keys = {cli.gateway_key: keys[cli.gateway_key]}
    own_key = next(filter(None, map(own.get, (*cli.keys, *cli.login_variables))), None)
    own_url = own.get(cli.endpoint)
    without_address = {name: value for name, value in inherited.items() if name not in cli.with_endpoint}
    without_address.pop(cli.endpoint, None)

    if own_url and same_host(own_url, cli.url):
        if gateway:
            return without_address | own
    elif own_url and cli.url and (agent.billing == "subscription" or not same_host(own_url, exported_url)):
        env = _without_login(cli, without_address) | own
        return env if own_key else _key_for_another_host(cli, agent, keys) | env
    elif gateway and keys:
        if agent.billing == "subscription" or (own_key and is_for_provider_alone(own_key, next(iter(keys.values())))):
            return without_address | own
        return _without_login(cli, inherited) | ({} if own_key else keys) | own

    env = inherited | own
    needs_key = agent.billing == "api" or (agent.billing == "auto" and not cli.logged_in(env))
    return keys | env if needs_key and not own_key else env


def _key_for_another_host(cli: Cli, agent: Agent, exported: dict[str, str]) -> dict[str, str]:
    """A CLI that is given no key sends its login, so it is given one that opens nothing."""
    if agent.billing == "subscription":
        raise StrettoError(
            f"Agent {agent.name} has `billing: subscription`, and its {cli.endpoint} would send that login to "
            "another host; remove one of the two."
        )
    return exported if agent.billing == "api" else {cli.gateway_key: NO_KEY}


def _without_login(cli: Cli, env: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in cli.login_variables}
