"""What Stretto knows about each language's tools: a module for each, and the questions that are asked of them all."""

from stretto.toolchains.access import (
    credential_files,
    furnish,
    hosts_in,
    installations,
    local_dependencies,
    names_hosts,
    registry_hosts,
    tool_variables,
    without_credentials,
)
from stretto.toolchains.box import Box

__all__ = [
    "Box",
    "credential_files",
    "furnish",
    "hosts_in",
    "installations",
    "local_dependencies",
    "names_hosts",
    "registry_hosts",
    "tool_variables",
    "without_credentials",
]
