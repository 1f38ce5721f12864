"""The rules for one process, from the defaults, its place, its own needs and the user's configuration."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from stretto.store.home import Home
from stretto.workspace.sandbox import programs, system
from stretto.workspace.sandbox.needs import Needs
from stretto.workspace.sandbox.paths import Located, Mounts, PathRules, locate
from stretto.workspace.sandbox.settings import Sandbox
from stretto.workspace.sandbox.surroundings import Surroundings


def path_rules(
    sandbox: Sandbox,
    store: Home,
    checkout: Path,
    mounts: Mounts,
    needs: Needs,
    around: Surroundings,
    env: Mapping[str, str],
) -> PathRules:
    """In order: a later rule replaces an earlier one for the same path."""
    users = Path.home()
    rules = PathRules()
    rules.show(locate(system.SYSTEM))
    rules.set("hide", [path for path in (users, checkout) if path != Path("/")])

    rules.set("write", [*mounts.writable, *needs.writable])
    rules.set("read", [*mounts.readable, *needs.fixed])
    rules.set("hide", around.secrets)
    if rules.access(os.path.realpath(users)) != "hide" or any(map(users.is_relative_to, _named(sandbox))):
        rules.set("hide", system.private_in_home(users))

    search_path = _search_path([*mounts.writable, *mounts.readable], around, env)
    rules.set("read", [tool.named for tool in around.tools if _is_private(rules, tool, users)])
    rules.show([*around.tools, *search_path, *locate(needs.programs)])
    rules.set("read" if needs.set_up else "hide", around.credentials)
    rules.set("read", needs.logins)

    _make_missing(sandbox.write, users)
    rules.set("read", [path for path in sandbox.read if rules.access(os.path.realpath(path)) != "write"])
    rules.set("write", sandbox.write)
    rules.set("read", [path for path in needs.unchanged if rules.access(os.path.realpath(path)) == "write"])

    rules.set("hide", [store.root, *(f"{store.database}{suffix}" for suffix in ("", "-wal", "-shm"))])
    rules.set("hide", [*mounts.hidden, *(() if needs.hidden_check else sandbox.hide)])
    return rules


def _named(sandbox: Sandbox) -> list[Path]:
    return [Path(path) for path in (*sandbox.read, *sandbox.write)]


def _is_private(rules: PathRules, tool: Located, users: Path) -> bool:
    """Whether it was hidden only for being a dot folder in the home, as `~/.rustup` is."""
    return rules.rules.get(tool.real) == "hide" and Path(tool.named).parent == users


def _search_path(place: list[Path], around: Surroundings, env: Mapping[str, str]) -> list[Located]:
    """What the programs on PATH need. A folder within the place opens nothing, since agents can put links there."""
    users = Path.home()
    own = tuple(f"{folder}/" for folder in place if not users.is_relative_to(folder))
    found: list[Located] = []
    for entry in dict.fromkeys([*around.search_path, *env.get("PATH", "").split(os.pathsep)]):
        if entry.startswith("/") and not entry.startswith(own):
            found += around.search_path.get(entry) or locate(programs.on_path(Path(entry), users))
    return found


def _make_missing(paths: tuple[str, ...], users: Path) -> None:
    """A process inside could not make them. A name with a suffix is taken for a file's.

    Such a file is made only in the home itself, since elsewhere its folder can be allowed.
    """
    for path in map(Path, paths):
        with suppress(OSError):
            if not path.suffix:
                path.mkdir(parents=True, exist_ok=True)
            elif path.parent == users and not path.name.startswith("."):
                path.open("x").close()
