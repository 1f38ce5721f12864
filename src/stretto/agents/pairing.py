"""Which key and which address a CLI is given, so that a key or a login reaches only the host that it is for.

An exported key belongs to the exported address or, without one, to the provider. A login belongs to the provider.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from stretto.core.errors import StrettoError
from stretto.models.providers import NO_KEY, is_for_provider_alone, same_host

if TYPE_CHECKING:
    from stretto.agents.agent import Adapter, Agent


def paired(kind: type[Adapter], agent: Agent, inherited: dict[str, str]) -> dict[str, str]:
    """The agent's environment. `inherited` is what it may have of the user's, with no key in it."""
    own = agent.own_environment()
    exported_url = inherited.get(kind.endpoint, "")
    gateway = bool(exported_url) and not same_host(exported_url, kind.url)
    keys = {name: os.environ[name] for name in kind.keys if os.environ.get(name)}
    if gateway and kind.gateway_key in keys:  # any other is for the provider
        keys = {kind.gateway_key: keys[kind.gateway_key]}
    own_key = next(filter(None, map(own.get, (*kind.keys, *kind.login_variables))), None)
    own_url = own.get(kind.endpoint)
    without_address = {name: value for name, value in inherited.items() if name not in kind.with_endpoint}
    without_address.pop(kind.endpoint, None)

    if own_url and same_host(own_url, kind.url):
        if gateway:
            return without_address | own
    elif own_url and kind.url and (agent.billing == "subscription" or not same_host(own_url, exported_url)):
        env = _without_login(kind, without_address) | own
        return env if own_key else _key_for_another_host(kind, agent, keys) | env
    elif gateway and keys:
        if agent.billing == "subscription" or (own_key and is_for_provider_alone(own_key, next(iter(keys.values())))):
            return without_address | own
        return _without_login(kind, inherited) | ({} if own_key else keys) | own

    env = inherited | own
    needs_key = agent.billing == "api" or (agent.billing == "auto" and not kind.logged_in(env))
    return keys | env if needs_key and not own_key else env


def _key_for_another_host(kind: type[Adapter], agent: Agent, exported: dict[str, str]) -> dict[str, str]:
    """A CLI that is given no key sends its login, so it is given one that opens nothing."""
    if agent.billing == "subscription":
        raise StrettoError(
            f"Agent {agent.name} has `billing: subscription`, and its {kind.endpoint} would send that login to "
            "another host; remove one of the two."
        )
    return exported if agent.billing == "api" else {kind.gateway_key: NO_KEY}


def _without_login(kind: type[Adapter], env: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in kind.login_variables}
