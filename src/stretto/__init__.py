"""Stretto runs AI agents until their work is shown to be done.

The names in `__all__` and the `stretto` command are the public interface. Every module is internal.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from stretto.agents.acp import Acp as AcpRuntime
    from stretto.agents.agent import Capabilities
    from stretto.agents.custom import Custom as CommandRuntime
    from stretto.api.public import Handle, RunState, attach, start
    from stretto.core.errors import StrettoError
    from stretto.core.events import Event

__all__ = [
    "AcpRuntime",
    "Capabilities",
    "CommandRuntime",
    "Event",
    "Handle",
    "RunState",
    "StrettoError",
    "attach",
    "start",
]

# Loaded on first use, so that the command starts fast.
_HOMES = {
    **{name: f"api.public:{name}" for name in ("Handle", "RunState", "attach", "start")},
    **{"AcpRuntime": "agents.acp:Acp", "CommandRuntime": "agents.custom:Custom"},
    **{
        "Capabilities": "agents.agent:Capabilities",
        "Event": "core.events:Event",
        "StrettoError": "core.errors:StrettoError",
    },
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'stretto' has no attribute {name!r}")
    from pkgutil import resolve_name

    return resolve_name(f"stretto.{_HOMES[name]}")
