"""A small process that runs one command at a time for the driver, and lets nothing outlive it.

Agents' tools detach into sessions of their own. On Linux this process is a child subreaper, so they stay its
descendants whatever they do. It ends them all when the command exits, when the driver asks, and when the
driver dies, which it sees as the end of the socket that is its standard input.

The driver sends START with three file descriptors and a line of JSON, or END. The subreaper answers a START with
two lines of JSON: `process` or `error` at once, and `code` when no process is left.
"""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

from stretto.runtime.identity import identify

START = b"S"
END = b"E"
PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup, notify = os.pipe()
    os.set_blocking(notify, False)
    signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    driver = socket.socket(fileno=0)
    with suppress(ConnectionError, EOFError):
        while (request := socket.recv_fds(driver, 1, 3))[0]:
            if request[0] == START:
                _reply(driver, code=_run(driver, _read_command(driver), request[1], wakeup))


def _read_command(driver: socket.socket) -> Any:
    line = bytearray()
    while not line.endswith(b"\n"):  # the driver sends nothing more until this is answered
        if not (chunk := driver.recv(65536)):
            raise EOFError
        line += chunk
    return json.loads(line)


def _run(driver: socket.socket, command: Any, pipes: list[int], wakeup: int) -> int | None:
    try:
        child = subprocess.Popen(**command, stdin=pipes[0], stdout=pipes[1], stderr=pipes[2], start_new_session=True)
    except (OSError, ValueError) as error:
        _reply(driver, error=getattr(error, "strerror", None) or str(error))
        return None
    finally:
        for pipe in pipes:
            os.close(pipe)
    try:
        _reply(driver, process=identify(child.pid))
        while _reap(child) and child.returncode is None:
            if driver.fileno() in select.select([driver.fileno(), wakeup], [], [])[0]:
                break
            os.read(wakeup, 4096)
    finally:
        if _reap(child):
            from stretto.workspace.processes.process_tree import end_descendants

            end_descendants(os.getpid())
            _reap(child)
        if sys.platform != "linux":  # without a subreaper, orphans can be found by their process group alone
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
    return child.returncode


def _reap(child: "subprocess.Popen[bytes]") -> bool:
    """Collect the dead, and say whether any child still lives."""
    try:
        while (exited := os.waitpid(-1, os.WNOHANG))[0]:
            if exited[0] == child.pid:
                child.returncode = os.waitstatus_to_exitcode(exited[1])
    except ChildProcessError:
        return False
    return True


def _reply(driver: socket.socket, **answer: object) -> None:
    driver.sendall(json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    main()
