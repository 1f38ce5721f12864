"""What the user asked of the sandbox, which back end this machine has, and consent to go without one."""

import os
import sys
from dataclasses import dataclass
from typing import Literal

from stretto.core.errors import NoSandbox, StrettoError
from stretto.store.home import Home
from stretto.workspace.sandbox import bubblewrap, nono
from stretto.workspace.sandbox.backend import Backend

CHOICE = "STRETTO_SANDBOX"  # names one back end, or is `none`, which is what --no-sandbox sets
BACKENDS = (bubblewrap.BACKEND, nono.BACKEND)  # the stronger first


@dataclass(frozen=True)
class Sandbox:
    mode: Literal["auto", "required", "none"] = "none"
    unattended: bool = False  # whether it is required of a detached run
    write: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()  # from everything but hidden checks
    read: tuple[str, ...] = ()
    network: tuple[str, ...] = ()  # more hosts
    open_network: bool = False

    @property
    def turned_off(self) -> bool:
        return self.mode == "none" or _choice() == "none"

    @property
    def backend(self) -> Backend | None:
        """None if processes are to run unconfined, which takes the user's consent."""
        if self.turned_off:
            return None
        if found := available():
            return found
        if self.mode == "required":
            raise StrettoError(f"A sandbox is required, but {problem()}. {remedy()}")
        if not Home.from_environment().consent.exists():
            raise NoSandbox(problem(), remedy())
        return None

    @property
    def active(self) -> bool:
        return self.backend is not None

    def require(self, detached: bool) -> None:
        """Refuse a run that would go unconfined against the user's wishes, or without their consent."""
        if not self.active and detached and self.unattended:
            cause = "it is turned off" if self.turned_off else problem()
            raise StrettoError(f"A sandbox is required of a detached run, but {cause}; see `stretto doctor`.")

    def describe(self) -> str:
        if backend := self.backend:
            return backend.name
        if self.turned_off:
            return "none (by --no-sandbox)" if _choice() == "none" else "none (by configuration)"
        return f"none (by your consent, since {problem()})"


def available() -> Backend | None:
    """The best back end that works on this machine."""
    return next((backend for backend in _candidates() if not backend.problem()), None)


def problem() -> str:
    """Why each back end that does not work here does not."""
    return ", and ".join(filter(None, (backend.problem() for backend in _candidates())))


def problem_with_better(backend: Backend) -> str | None:
    """Why a stronger back end is not used, on a system that could have it."""
    if sys.platform == "linux" and backend is not bubblewrap.BACKEND:
        return bubblewrap.problem()
    return None


def remedy() -> str:
    """How to get a sandbox, or a stronger one."""
    if sys.platform != "linux":
        return nono.remedy() or "Reinstall Stretto, which brings the package nono-py."
    if not bubblewrap.problem():  # so it was passed over by choice
        return f"{nono.remedy()} To use bubblewrap, which works here, unset {CHOICE}.".strip()
    return f"{bubblewrap.remedy()} {nono.remedy()}".strip()


def _candidates() -> list[Backend]:
    named = [backend for backend in BACKENDS if backend.name == _choice()]
    return named or list(BACKENDS)


def _choice() -> str:
    choice = os.environ.get(CHOICE, "").strip().lower()
    known = ["none", *(backend.name for backend in BACKENDS)]
    if choice and choice not in known:
        raise StrettoError(f"{CHOICE} is {choice[:40]!r}; unset it, or make it one of {', '.join(known)}.")
    return choice
