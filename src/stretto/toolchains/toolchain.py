"""What Stretto has to know about one language's tools. Each default means that the toolchain has no such thing."""

from pathlib import Path

from stretto.toolchains.box import Box
from stretto.toolchains.settings import Env, Settings
from stretto.toolchains.urls import hosts_in_lines

NEVER = "(?!)"  # the pattern that matches nothing


class Toolchain:
    """A subclass in a module of its own, and a row in `TOOLCHAINS`, add a language."""

    # In the sandbox.
    installed_in: tuple[str, ...] = ()  # folders under the home, none of which may hold credentials
    installed_by: tuple[str, ...] = ()  # variables that name such folders, or files such as certificates
    variables = NEVER  # the user's variables that agents get too; logins are taken out of their URLs
    credential_variables = NEVER  # those that reach the set-up only
    project_settings: tuple[str, ...] = ()  # a project's files that may take credentials from variables
    registries: tuple[str, ...] = ()  # the default ones, and the hosts that they download from
    host_files = NEVER  # the paths of a project's files that say where to download from

    def installations(self, env: Env) -> list[Path]:
        """More of what must be readable for the tools to start."""
        return []

    def settings(self, env: Env) -> list[Settings]:
        """The user's files of settings, whether or not they exist."""
        return []

    def furnish(self, env: Env, box: Box) -> dict[str, str]:
        """Add to the box, into which the settings have been copied, and give the variables that lead tools to it."""
        return {}

    def configured_hosts(self, env: Env) -> set[str]:
        """The hosts that the user's settings name otherwise than by a URL."""
        return set()

    def hosts_in(self, name: str, text: str) -> set[str]:
        """The hosts that one of the `host_files` downloads from."""
        return hosts_in_lines(text)

    def local_dependencies(self, env: Env, folder: Path) -> list[Path]:
        """What a project in this folder of the user's checkout uses elsewhere on the machine."""
        return []
