"""Errors that a person can act on."""

import errno


class StrettoError(Exception):
    """A request was wrong or refused. The message names the cause and the next action."""


class NotFound(StrettoError):
    """An id names nothing."""


class Invalid(StrettoError, ValueError):
    """The input has the wrong shape, or is past a limit."""


class StateConflict(StrettoError):
    """The request does not fit where things stand, or who asks."""


class GateRefused(StateConflict):
    """The evidence does not show that a task is done. `reason` is for programs."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Forbidden(StrettoError):
    """A remote client asked for what the server's configuration does not allow."""


class LeaseLost(StrettoError):
    """Another process owns the run now, so this one may write nothing more."""


class NoSandbox(StrettoError):
    """This machine has none, and the user has not agreed to go without."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause = cause
        self.remedy = remedy
        consent = "To let agents reach whatever you can instead, pass --no-sandbox or set `sandbox: none`."
        super().__init__(f"Nothing was started, since there is no sandbox: {cause}. {remedy} {consent}")


class DiskFull(StrettoError):
    def __init__(self, place: object) -> None:
        super().__init__(f"The disk that holds {place} is full; free some space and try again.")


class ReadOnly(StrettoError):
    def __init__(self, place: object) -> None:
        super().__init__(f"{place} is read-only; make it writable, or set STRETTO_HOME to another folder.")


class MissingExtra(StrettoError):
    """An optional part of Stretto is not installed. The message has the command that installs it."""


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
