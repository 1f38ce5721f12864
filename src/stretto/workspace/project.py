"""What a project needs in a fresh worktree, and the defaults that its files imply."""

import hashlib
import os
import tomllib
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path

from stretto.workspace.git import Git
from stretto.workspace.sandbox import Sandbox

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "package.json", "go.mod", "Cargo.toml")
# The first lock file found in each group decides.
INSTALLERS = (
    {"uv.lock": "uv sync --frozen", "poetry.lock": "poetry install --no-interaction"},
    {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "package-lock.json": "npm ci",
        "npm-shrinkwrap.json": "npm ci",
    },
)
LOCK_FILES = (*INSTALLERS[1], "*.lock", "requirements*.txt", "go.sum")
UNLOCKED = "npm install --no-package-lock"
# Where in pyproject.toml a build is told to write the version.
VERSION_FILES = ("setuptools_scm.write_to", "setuptools_scm.version_file", "hatch.build.hooks.vcs.version-file")
TEST_EXTRAS = ("dev", "test", "tests", "testing")


@dataclass(frozen=True)
class Project:
    """`folder` is where commands run, relative to the repository's root."""

    repository: str
    folder: str = "."
    copy: tuple[str, ...] = ()  # ignored files that each worktree gets from the user's checkout
    commands: tuple[str, ...] | None = None  # None: whatever the lock files call for
    sandbox: Sandbox = Sandbox()  # noqa: RUF009
    remote: str | None = None  # the URL through which its code travels, for a run on the cluster

    def bootstrap(self, checkout: Path, ignored: Container[Path] = ()) -> list[str]:
        if self.commands is not None:
            return list(self.commands)
        commands = []
        present = {folder: os.listdir(folder) for folder in self.ancestry(checkout) if folder.is_dir()}  # noqa: PTH208
        for group in INSTALLERS:
            locks = (folder / name for folder, names in present.items() for name in group if name in names)
            if lock := next((lock for lock in locks if lock not in ignored), None):
                up = "../" * len((checkout / self.folder).relative_to(lock.parent).parts)
                # uv finds its workspace's lock by itself, and installs the member that it is run in.
                move = f"cd {up} && " if up and lock.name != "uv.lock" else ""
                commands.append(move + _adapt(group[lock.name], lock, checkout / self.folder))
            elif group is INSTALLERS[1] and self._installs_unlocked(checkout):
                commands.append(UNLOCKED)
        return commands

    def planned(self) -> list[str]:
        """The bootstrap of a worktree that is yet to be made, which will lack the lock files that git ignores."""
        root = Path(self.repository)
        locks = (folder / name for folder in self.ancestry(root) for group in INSTALLERS for name in group)
        present = [str(lock.relative_to(root)) for lock in locks if lock.exists()]
        return self.bootstrap(root, {root / path for path in _ignored(root, present)})

    def _installs_unlocked(self, checkout: Path) -> bool:
        """Many libraries commit no lock file. That the user has installed their packages shows that they are needed."""
        installed = Path(self.repository, self.folder, "node_modules")
        return installed.is_dir() and (checkout / self.folder / "package.json").is_file()

    def users_venv(self) -> Path | None:
        """The checkout's virtual environment, unless the user has activated one or sets worktrees up themselves."""
        chosen = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"
        if chosen or self.commands is not None:
            return None
        venvs = (folder / name for folder in self.ancestry(Path(self.repository)) for name in (".venv", "venv"))
        return next((venv for venv in venvs if (venv / "bin/python").exists()), None)

    def fingerprint(self, checkout: Path) -> str:
        """Changes when the bootstrap has to run again: with the lock files or, lacking any, the manifests."""
        folders = self.ancestry(checkout)
        files = {file for folder in folders for pattern in LOCK_FILES for file in folder.glob(pattern)}
        if files and self._installs_unlocked(checkout) and UNLOCKED in self.bootstrap(checkout):
            files.add(checkout / self.folder / "package.json")
        digest = hashlib.sha256()
        for file in sorted(files or {folder / name for folder in folders for name in MANIFESTS}):
            if file.is_file():
                digest.update(file.name.encode() + file.read_bytes())
        return digest.hexdigest()

    def copied(self) -> list[str]:
        """The paths, from the repository's root, that come from the user's checkout."""
        found = (path for pattern in self.copy for path in Path(self.repository, self.folder).glob(pattern))
        return sorted(str(path.relative_to(self.repository)) for path in found)

    def ancestry(self, checkout: Path) -> list[Path]:
        """The project's folder, then each one above it up to the checkout's root."""
        return [checkout / folder for folder in (Path(self.folder), *Path(self.folder).parents)]


def version_files(folder: Path) -> list[str]:
    """The ignored modules that installing the project wrote into its source, without which it cannot be imported."""
    paths = []
    for keys in VERSION_FILES:
        with suppress(OSError, ValueError, LookupError, TypeError):
            tools = tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))["tool"]
            if (folder / (path := reduce(getitem, keys.split("."), tools))).resolve().is_relative_to(folder.resolve()):
                paths.append(path)
    return _ignored(folder, paths)


def _ignored(folder: Path, paths: list[str]) -> list[str]:
    listing = (
        "ls-files",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--",
        *(f":(literal){path}" for path in paths),
    )
    return [os.fsdecode(line).rstrip("\n") for line in Git(folder).stream(*listing)] if paths else []


def _adapt(command: str, lock: Path, project: Path) -> str:
    if lock.name == "yarn.lock" and b"__metadata:" in lock.read_bytes()[:1000]:  # Yarn 2 and later
        return "yarn install --immutable"
    if lock.name in INSTALLERS[0]:
        # Both install dependency groups unasked, but many projects keep their test tools in an extra.
        with suppress(OSError, ValueError):
            extras = tomllib.loads((project / "pyproject.toml").read_text()).get("project", {})
            flag = "--extra" if lock.name == "uv.lock" else "--extras"
            for extra in TEST_EXTRAS:
                if extra in extras.get("optional-dependencies", ()):
                    command += f" {flag} {extra}"
    return command
