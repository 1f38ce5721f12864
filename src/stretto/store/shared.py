"""Runs' logs and files in a place that every host reaches, which `STRETTO_FILES` names as a folder or an fsspec URL."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from stretto.core.errors import StrettoError
from stretto.core.extras import require_extra
from stretto.core.text import one_line
from stretto.store.home import Home

VARIABLE = "STRETTO_FILES"


class SharedFiles:
    """All of this blocks. Each host works in its own home, and copies from and to there."""

    def __init__(self, home: Home, url: str) -> None:
        require_extra("cluster", VARIABLE, "fsspec")
        import fsspec

        self._home = home
        self._copied = dict[Path, tuple[int, int]]()
        self._shown = re.sub(r"(?<=://).*@|\?.*", "", url)
        self._secrets = re.findall(r"://[^:/]*:(.+)@", url)
        if not ("://" in url or Path(url).expanduser().is_absolute()):
            raise StrettoError(f"{VARIABLE} is {url}, which depends on where you are; give the whole path.")
        with self._explained():
            self._system, root = fsspec.url_to_fs(url, use_listings_cache=False)
        self._root = root.rstrip("/")

    @classmethod
    def of(cls, home: Home) -> "SharedFiles | None":
        return cls(home, url) if (url := os.environ.get(VARIABLE)) else None

    @classmethod
    def required(cls, home: Home) -> "SharedFiles":
        if not (shared := cls.of(home)):
            raise StrettoError(f"Workers share no disk, so set {VARIABLE} to a folder or URL that every host reaches.")
        return shared

    def sign(self, worker: str) -> None:
        """Leave a mark by which others can tell that they have the same place, whatever each calls it."""
        with self._explained():
            self._system.makedirs(f"{self._root}/workers", exist_ok=True)
            self._system.pipe_file(self._mark(worker), b"")

    def require_signed(self, worker: str) -> None:
        with self._explained():
            signed = self._system.exists(self._mark(worker))
        if not signed:
            raise StrettoError(
                f"The worker {worker} does not keep its logs in {self._shown}; give all the same {VARIABLE}."
            )

    def publish(self, run_id: str) -> None:
        """What has changed since it was last copied."""
        with self._explained():
            for local, remote in self._folders(run_id):
                for path in local.rglob("*"):
                    if path.is_file() and not path.is_symlink() and self._copied.get(path) != (now := _stamp(path)):
                        target = PurePosixPath(remote, path.relative_to(local))
                        self._system.makedirs(str(target.parent), exist_ok=True)
                        self._system.put_file(str(path), str(target))
                        self._copied[path] = now

    def fetch(self, run_id: str) -> None:
        """What this home lacks, or has at another size."""
        with self._explained():
            for local, remote in self._folders(run_id):
                for name, entry in self._system.find(remote, detail=True).items():
                    path = Path(os.path.normpath(local / PurePosixPath(name).relative_to(remote)))
                    if path.is_relative_to(local) and not (path.exists() and path.stat().st_size == entry["size"]):
                        path.parent.mkdir(parents=True, exist_ok=True)
                        self._system.get_file(name, str(path))
                        self._copied[path] = _stamp(path)

    def _mark(self, worker: str) -> str:
        return f"{self._root}/workers/{worker.encode().hex()[:200]}"

    def _folders(self, run_id: str) -> list[tuple[Path, str]]:
        folders = self._home.logs(run_id), self._home.files(run_id)
        return [(folder, f"{self._root}/{folder.relative_to(self._home.root)}") for folder in folders]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each of fsspec's back ends raises its own
            cause = one_line(str(error) or type(error).__name__, 300)
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            raise StrettoError(f"Cannot use {self._shown} for logs and files ({cause}); check {VARIABLE}.") from None


def _stamp(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_size, status.st_mtime_ns
