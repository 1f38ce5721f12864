"""Errors that a person can act on."""

import errno


class StrettoError(Exception):
    """A request was wrong or refused. The message names the cause and the next action."""


class LeaseLost(StrettoError):
    """Another process owns the run now, so this one may write nothing more."""


class DiskFull(StrettoError):
    def __init__(self, place: object) -> None:
        super().__init__(f"The disk that holds {place} is full; free some space and try again.")


def explain(error: Exception) -> str:
    """One sentence for any error that reaches a person."""
    if isinstance(error, StrettoError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        place = error.filename or "Stretto's files"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return str(DiskFull(place))
        return f"Cannot use {place} ({error.strerror}); fix that and try again."
    return f"Stretto itself failed ({type(error).__name__}: {error}); set STRETTO_DEBUG=1 to see where."
