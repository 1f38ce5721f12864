"""The secret values that a run's agents and checks may come across."""

import os
from pathlib import Path

from stretto.flows.spec import Spec
from stretto.store.redaction import named_secrets
from stretto.workspace.secrets.dotenv_secrets import copied_secrets, secrets_in


def known_secrets(spec: Spec) -> dict[str, str]:
    """Those of the environment, the agents' settings and the `.env` files, each with its name."""
    known = named_secrets(os.environ.items())
    for agent in spec.agents():
        known |= named_secrets((name, os.path.expandvars(value)) for name, value in agent.env.items())
    known |= secrets_in(map(Path, spec.acting.dotenv))
    known |= copied_secrets(spec.project)
    for stage in spec.chain:
        known |= known_secrets(stage.spec)
    return known
