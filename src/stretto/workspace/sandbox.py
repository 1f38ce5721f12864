"""With bubblewrap, a process can write only where its work needs, and cannot read the store or hidden checks."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from stretto.core.errors import StrettoError
from stretto.core.text import last_line
from stretto.store.home import Home

# Without capabilities, even root cannot undo the mounts. A pid namespace hides every other process.
BASE = (
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
    "--unshare-pid",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
)
CACHES = {  # under the user's home, with the program that needs each
    ".cache": "",
    ".npm": "",
    ".local/share/pnpm/store": "pnpm",
    ".local/share/uv/python": "uv",
    ".yarn": "yarn",
    ".cargo": "cargo",
    "go/pkg": "go",
    ".m2/repository": "mvn",
    ".gradle/caches": "java",
}
NOT_CACHES = (".cargo/bin", ".cargo/config.toml", ".cargo/env")
CACHE_VARIABLES = ("XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache", "GOCACHE", "GOMODCACHE")


@dataclass
class Mounts:
    home: Home
    checkout: Path
    writable: list[Path]
    readable: list[Path]
    hidden: list[Path] = field(default_factory=list)


@cache
def _caches_in_use() -> list[str]:
    return [name for name, program in CACHES.items() if not program or shutil.which(program)]


@cache
def problem() -> str | None:
    """Why there can be no sandbox on this machine."""
    if not (bwrap := shutil.which("bwrap")):
        return "bubblewrap is not installed"
    tried = subprocess.run([bwrap, *BASE, "/bin/sh", "-c", ":"], capture_output=True, text=True, errors="replace")
    return f"bubblewrap does not work here ({last_line(tried.stderr)})" if tried.returncode else None


@dataclass(frozen=True)
class Sandbox:
    mode: Literal["auto", "required", "none"] = "none"
    unattended: bool = False  # whether it is required of a detached run
    write: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()  # from everything but hidden checks

    @property
    def active(self) -> bool:
        self.require(detached=False)
        return self.mode != "none" and not problem()

    def require(self, detached: bool) -> None:
        if self.mode == "required" or (detached and self.unattended):
            cause = "its mode is `none`" if self.mode == "none" else problem()
            if cause:
                raise StrettoError(f"A sandbox is required, but {cause}; see `stretto doctor`, or change `sandbox`.")

    def describe(self) -> str:
        return "bubblewrap" if self.active else f"none ({'by configuration' if self.mode == 'none' else problem()})"

    def wrap(self, argv: Sequence[str], cwd: Path, mounts: Mounts, reveal: bool) -> list[str]:
        user, store = Path.home(), mounts.home.database
        for folder in (
            *(user / name for name in _caches_in_use()),
            *(Path(path) for path in self.write if not Path(path).suffix),
        ):
            with suppress(OSError):  # since a process inside could not make it
                folder.mkdir(parents=True, exist_ok=True)
        caches: list[str | Path] = [
            *(user / name for name in CACHES),
            *filter(None, map(os.environ.get, CACHE_VARIABLES)),
        ]
        hidden: list[str | Path] = [
            mounts.home.root,
            *(f"{store}{suffix}" for suffix in ("", "-wal", "-shm")),
            *(() if reveal else self.hide),
            *mounts.hidden,
        ]
        rules: dict[Path, str] = {}
        layers: list[tuple[str, Sequence[str | Path]]] = [
            ("write", ["/tmp", "/var/tmp", os.environ.get("TMPDIR") or "/tmp", *caches]),
            ("read", [user, mounts.checkout, *(user / name for name in NOT_CACHES)]),
            ("write", [*self.write, *mounts.writable]),
            ("read", mounts.readable),
            ("hide", hidden),
        ]
        for rule, paths in layers:
            rules |= {Path(os.path.realpath(path)): rule for path in paths if Path(path).exists()}
        flags: list[str] = []
        for path in sorted(rules, key=lambda path: len(path.parts)):  # so that the rule for the deeper path wins
            if rules[path] != "hide":
                flags += ["--bind" if rules[path] == "write" else "--ro-bind", str(path), str(path)]
            elif not any(rules.get(parent) == "hide" for parent in path.parents):
                flags += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
        return [shutil.which("bwrap") or "bwrap", *BASE, *flags, "--chdir", str(cwd), "--", *argv]
