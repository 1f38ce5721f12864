"""The sandbox: one policy for files and the network, and two back ends that enforce it."""

from stretto.workspace.sandbox.paths import Mounts
from stretto.workspace.sandbox.settings import Sandbox

__all__ = ["Mounts", "Sandbox"]
