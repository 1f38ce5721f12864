"""Temporal's development server on loopback, for the demo, the tests and the benchmarks."""

import shutil
import socket
import subprocess
import time
from pathlib import Path

from stretto.core.errors import StrettoError
from stretto.core.text import last_line

START_TIMEOUT = 60.0


class LocalTemporal:
    def __init__(self, folder: Path) -> None:
        if not (program := shutil.which("temporal")):
            raise StrettoError("The program `temporal` is not on PATH; install the Temporal CLI.")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self._program = program
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Returns once it answers. Its state is on disk, so it can be stopped and started again."""
        self._folder.mkdir(parents=True, exist_ok=True)
        serve = ("server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={self._port}", "--log-level=error")
        state = (f"--db-filename={self._folder / 'state.db'}", "--sqlite-pragma=synchronous=off")
        with (log := self._folder / "log").open("wb") as output:
            self._process = subprocess.Popen(
                [self._program, *serve, *state], stdout=output, stderr=output, start_new_session=True
            )
        deadline = time.monotonic() + START_TIMEOUT
        while f":{self._port}" not in log.read_text(errors="replace"):  # which it prints when it is ready
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise StrettoError(f"Temporal did not start ({last_line(log.read_text(errors='replace'))}).")
            time.sleep(0.02)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
