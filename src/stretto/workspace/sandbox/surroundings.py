"""What the user's machine and project add to every sandbox. It takes a while to find, so it is kept for a time."""

import os
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from stretto import toolchains
from stretto.workspace.sandbox import home, programs, system
from stretto.workspace.sandbox.paths import Located, locate

FRESH_SECONDS = 60


@dataclass(frozen=True)
class Surroundings:
    tools: list[Located]  # toolchains, and what the project's dependencies need
    search_path: dict[str, list[Located]]  # for each folder on PATH, what its programs need
    credentials: list[Path]  # for package registries
    secrets: list[str]
    registries: set[str]
    git_settings: list[tuple[str, str]]


def surroundings(checkout: Path, folder: str) -> Surroundings:
    return _find(checkout, folder, frozenset(os.environ.items()), int(time.monotonic() // FRESH_SECONDS))


@lru_cache(16)
def _find(checkout: Path, folder: str, variables: frozenset[tuple[str, str]], period: int) -> Surroundings:
    env = dict(variables)
    users = Path.home()
    folders = [entry for entry in env.get("PATH", "").split(os.pathsep) if entry.startswith("/")]
    tools = [*programs.of_stretto(), *toolchains.installations(env), *toolchains.local_dependencies(checkout, folder)]
    return Surroundings(
        tools=locate(tools),
        search_path={entry: locate(programs.on_path(Path(entry), users)) for entry in folders},
        credentials=toolchains.credential_files(env),
        secrets=system.secrets_elsewhere(env, users),
        registries=toolchains.registry_hosts(env),
        git_settings=home.git_settings(checkout, env),
    )
