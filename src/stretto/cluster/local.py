"""`make cluster`: PostgreSQL, Temporal and two workers on this machine, and a run of two stages on them."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stretto.app.admin import demo
from stretto.cluster.postgres import LocalPostgres
from stretto.cluster.temporal import LocalTemporal
from stretto.cluster.worker import JOINED
from stretto.core.errors import StrettoError
from stretto.core.text import last_line

STRETTO = (sys.executable, "-P", "-m", "stretto")
STAGES = [
    {"name": "weeks", "task": demo.GOAL},
    {"name": "docs", "task": "Write a README", "checks": ["test -s README.md"]},
]


class LocalWorker:
    """A worker with a home of its own. `wait` returns once it has joined."""

    def __init__(self, home: Path, env: Mapping[str, str], *options: str) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.log = home.with_suffix(".log")
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*STRETTO, "worker", f"--name={home.name}", *options],
                env={**env, "STRETTO_HOME": str(home)}, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True,
            )  # fmt: skip

    def wait(self) -> None:
        while JOINED not in self.log.read_text():
            if self.process.poll() is not None:
                raise StrettoError(f"The worker did not start. {last_line(self.log.read_text())}")
            time.sleep(0.02)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def servers(folder: Path) -> Iterator[dict[str, str]]:
    """The variables that lead to them."""
    folder.chmod(0o711)  # so that PostgreSQL's user can reach its own
    temporal = LocalTemporal(folder / "temporal")
    with ExitStack() as stack:
        postgres = stack.enter_context(LocalPostgres(folder / "postgres", max_connections=300))
        stack.callback(temporal.stop)
        temporal.start()
        files = str(folder / "files")
        yield {"STRETTO_STORE": postgres.new_database(), "STRETTO_FILES": files, "TEMPORAL_ADDRESS": temporal.address}


def show(folder: Path) -> int:
    request = asyncio.run(demo.prepare(folder))
    config = folder / "stretto.yaml"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"dag": STAGES}))
    subprocess.run(["git", "clone", "--quiet", "--bare", str(request.project), "remote.git"], cwd=folder, check=True)
    subprocess.run(["git", "remote", "add", "origin", str(folder / "remote.git")], cwd=request.project, check=True)
    print("Starting PostgreSQL, Temporal and two workers. The agents are scripts, not models.\n", file=sys.stderr)
    with servers(folder) as variables, ExitStack() as stack:
        variables["STRETTO_HOME"] = str(folder / "home")
        env = {name: value for name, value in os.environ.items() if not name.startswith(("STRETTO_", "TEMPORAL_"))}
        env |= variables
        workers = [LocalWorker(folder / name, env, "--capacity=1", f"--pipeline={config}") for name in ("one", "two")]
        for worker in workers:
            stack.callback(worker.stop)
        for worker in workers:
            worker.wait()
        run = ["run", "Read ISO week dates, and say so", "--cluster", "--id=demo", f"--check={request.checks[0]}"]
        code = subprocess.run([*STRETTO, *run, f"--pipeline={config}"], cwd=request.project, env=env).returncode
        if sys.stdin.isatty() and not code:
            (script := folder / "env.sh").touch(0o600)
            script.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()))
            print(f"\nThe cluster runs until Ctrl-C. In another terminal: . {script}; stretto workers", file=sys.stderr)
            with suppress(KeyboardInterrupt):
                signal.pause()
    return code


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="stretto-cluster-", ignore_cleanup_errors=True) as scratch:
        try:
            sys.exit(show(Path(scratch).resolve()))
        except StrettoError as error:
            sys.exit(f"Error: {error}")
        except KeyboardInterrupt:
            sys.exit(130)
