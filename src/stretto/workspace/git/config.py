"""What the user's git configuration means for a worktree: which part agents get, and where its commands run."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from stretto.workspace.git.command import Git

# What a private repository takes over. Anything else could hold a credential, or lead back to the user's checkout.
_SHARED = re.compile(
    r"user\.(name|email)"
    r"|core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|abbrev)"
    r"|extensions\.(objectformat|partialclone)"
    r"|remote\..+\.(url|fetch|promisor|partialclonefilter)"
    r"|filter\..+\.(clean|smudge|process|required)"
    r"|merge\..+\.driver"
)
_PRIVATE_SETTINGS = {
    "core.bare": "false",
    "core.fsmonitor": "false",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.active": ".",
}
_DEFAULT_IDENTITY = {"user.name": "Stretto", "user.email": "stretto@localhost"}
_NO_PUSH = "this-repository-is-private-and-cannot-push"

_COMMAND = re.compile(r"filter\..+\.(clean|smudge|process)|merge\..+\.driver|core\.sshcommand")
_LFS = re.compile(r"git[- ]lfs ")
_ANNEX = re.compile(r"git[- ]annex ")
_MERGED_FILE = re.compile(r"""(["']?)(%[OAB])\1""")


@dataclass(frozen=True)
class GitConfig:
    values: dict[str, str]

    @classmethod
    async def of(cls, git: Git) -> Self:
        values = {}
        for entry in await git.paths("config", "--list"):
            key, has_value, value = entry.partition("\n")
            values[key] = value if has_value else "true"
        return cls(values)

    def excludes(self) -> bytes:
        """The user's own list of what to ignore in every repository."""
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        file = Path(self.values.get("core.excludesfile") or default).expanduser()
        return file.read_bytes() if file.is_file() else b""

    def for_private_repository(self) -> bytes:
        """The text of its configuration file."""
        shared = {key: value for key, value in self.values.items() if _SHARED.fullmatch(key)}
        values = _DEFAULT_IDENTITY | shared | _PRIVATE_SETTINGS
        has_extensions = any(key.startswith("extensions.") for key in shared)
        values["core.repositoryformatversion"] = "1" if has_extensions else "0"
        for key, url in shared.items():
            if key.endswith(".url"):
                values[key] = without_credentials(url).partition("?")[0]
                values[key.removesuffix("url") + "pushurl"] = _NO_PUSH
        return os.fsencode("".join(_entry(key, value) for key, value in values.items()))

    def commands_outside_the_tree(self) -> tuple[str, ...]:
        """Settings that start each filter and merge driver in the user's checkout, and not among an agent's files.

        A command such as `./clean.sh` or `python -m strip` then runs the user's code, whatever the agent has written.
        They need the variables of `command_variables`.
        """
        settings = []
        for key, command in self.values.items():
            if not (command and _COMMAND.fullmatch(key)) or _ANNEX.match(command):  # git-annex reads the file itself
                continue
            # Git LFS would take a file's size from the file of that name in the checkout, and cut the content there.
            folder = "STRETTO_USERS_GIT" if _LFS.match(command) else "STRETTO_USERS_CHECKOUT"
            if key.startswith("merge."):
                command = _MERGED_FILE.sub(r'"$STRETTO_TREE"/\2', command)
            move = f'unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_PREFIX; cd "${folder}" || exit'
            settings.append(f"{key}={move}; {command}")
        return tuple(settings)


def command_variables(tree: Path, users_checkout: Path, users_git: Path) -> dict[str, str]:
    return {
        "STRETTO_TREE": str(tree),
        "STRETTO_USERS_CHECKOUT": str(users_checkout),
        "STRETTO_USERS_GIT": str(users_git),
    }


def without_credentials(url: str) -> str:
    return re.sub(r"^(https?://)[^/]*@|^(\w+://[^/:@]*):[^/]*(?=@)", r"\1\2", url)


def _entry(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{header}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
