"""Stretto runs AI agents until their work is shown to be done.

The `stretto` command is the public interface. Every module in this package is internal.
"""

__all__: list[str] = []
