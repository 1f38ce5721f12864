"""A PostgreSQL server of our own, on loopback and behind a password."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Self

from stretto.core.errors import StrettoError
from stretto.core.text import last_line

USER = "stretto"
START_SECONDS = 60


def programs() -> Path | None:
    """The folder of PostgreSQL's server programs, which Debian keeps off the PATH."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((each.parent for each in found), key=lambda folder: float(folder.parent.name), default=None)


class LocalPostgres:
    """Starts and stops the server.

    Its data stays in `folder`. PostgreSQL refuses to run as root, so then `nobody` must be able to reach that.
    """

    def __init__(self, folder: Path, **settings: object) -> None:
        if not (found := programs()):
            raise StrettoError("PostgreSQL is not installed; install it, and put `initdb` on the PATH.")
        self.folder = folder.resolve()
        self._programs = found
        self._settings = settings
        self._data = self.folder / "data"
        self._secret = self.folder / "password"
        self._server: subprocess.Popen[Any] | None = None
        self._as: dict[str, Any] = {"cwd": "/", "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]

    @property
    def password(self) -> str:
        return self._secret.read_text()

    @property
    def url(self) -> str:
        return self._url("postgres")

    def start(self) -> Self:
        if not (self._data / "PG_VERSION").exists():
            self._create()
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""} | self._settings
        command = [
            f"{self._programs}/postgres",
            f"-D{self._data}",
            *(f"--{name}={to}" for name, to in settings.items()),
        ]
        with (log := self.folder / "log").open("ab") as out:
            self._server = subprocess.Popen(command, stdout=out, stderr=out, start_new_session=True, **self._as)
        deadline = time.monotonic() + START_SECONDS
        while self._run("pg_isready", *self._where, check=False):
            if self._server.poll() is not None or time.monotonic() > deadline:
                self.stop(crash=True)
                raise StrettoError(f"PostgreSQL did not start ({last_line(log.read_text())}); see {log}.")
            time.sleep(0.02)
        return self

    def stop(self, crash: bool = False) -> None:
        """After a `crash`, it has to recover from its log."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._server.wait()
            self._server = None

    def restart(self, crash: bool = False) -> None:
        self.stop(crash)
        self.start()

    def new_database(self, *options: str) -> str:
        """The URL of an empty one. `options` are those of `createdb`."""
        name = f"store_{secrets.token_hex(4)}"
        self._run("createdb", *self._where, *options, name)
        return self._url(name)

    def drop_database(self, url: str) -> None:
        self._run("dropdb", *self._where, "--force", url.rpartition("/")[2])

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def _where(self) -> tuple[str, ...]:
        return "-h", "127.0.0.1", "-p", str(self.port), "-U", USER

    def _create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self._secret.write_text(secrets.token_urlsafe(18))
        for path in (self.folder, self._secret) if "user" in self._as else ():
            os.chown(path, self._as["user"], self._as["group"])
        options = ("--auth=scram-sha-256", f"--pwfile={self._secret}", "--encoding=UTF8", "--no-locale", "--no-sync")
        self._run("initdb", "-D", str(self._data), "-U", USER, *options)

    def _url(self, database: str) -> str:
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def _run(self, program: str, *arguments: str, check: bool = True) -> int:
        env = {"PATH": os.environ.get("PATH", ""), "PGPASSWORD": self.password, "PGDATABASE": "postgres"}
        done = subprocess.run(
            [self._programs / program, *arguments], env=env, capture_output=True, text=True, **self._as
        )
        if check and done.returncode:
            raise StrettoError(f"`{program}` failed for the server in {self.folder} ({last_line(done.stderr)}).")
        return done.returncode
