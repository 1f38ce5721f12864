"""Freezing and ending a process tree. Processes are found by descent from one that Stretto started, never by name."""

import signal
import time
from contextlib import suppress

import psutil

from stretto.runtime.identity import alive, pid_of

GRACE_SECONDS = 1.0  # between SIGTERM and SIGKILL
GIVE_UP_SECONDS = 10.0  # a process that is stuck in the kernel, or that changed user, cannot be ended


def end_descendants(root: int) -> None:
    """Looks again after every signal, since a dying process can still start another."""
    began = time.monotonic()
    known: set[psutil.Process] = set()  # kept, because a process whose parent dies may leave the tree
    while time.monotonic() - began < GIVE_UP_SECONDS:
        found = _descendants(root)
        living = [process for process in known | found if _living(process)]
        if not living:
            return
        for process in living:
            with suppress(psutil.Error):
                if time.monotonic() - began > GRACE_SECONDS:
                    process.kill()
                elif process not in known:
                    process.terminate()
                    process.send_signal(signal.SIGCONT)
        known |= found
        time.sleep(0.005)


def freeze_descendants(roots: list[int]) -> set[psutil.Process]:
    """Stop them all, looking again until no new one has been started meanwhile."""
    frozen: set[psutil.Process] = set()
    while fresh := {process for root in roots for process in _descendants(root)} - frozen:
        for process in fresh:
            with suppress(psutil.Error):
                process.suspend()
        frozen |= fresh
    return frozen


def thaw(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.resume()


def end_tree(identity: str) -> None:
    """End a recorded process and its descendants, unless its pid has since passed to another."""
    with suppress(psutil.Error):
        root = psutil.Process(pid_of(identity))
        if alive(identity):
            root.suspend()  # so that it starts nothing more, and its children stay findable
            end_descendants(root.pid)
            root.kill()
            deadline = time.monotonic() + GIVE_UP_SECONDS
            while alive(identity) and time.monotonic() < deadline:
                time.sleep(0.005)


def _descendants(root: int) -> set[psutil.Process]:
    try:
        return set(psutil.Process(root).children(recursive=True))
    except psutil.Error:
        return set()


def _living(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
