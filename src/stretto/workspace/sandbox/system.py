"""Which of a machine's files are the system's, and which are the user's secrets."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

SYSTEM = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/sys",
    "/nix",
    "/gnu",
    "/snap",
    "/run/current-system",
    "/run/opengl-driver",
    "/home/linuxbrew",
    "/var/cache/fontconfig",
    "/var/lib/ca-certificates",
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/var/lib/texmf",
    "/var/lib/snapd/snap",
    "/var/lib/xkb",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/dictionaries-common",
    "/etc/resolv.conf",  # often a link to a file elsewhere
    "/System",
    "/Library",
    "/Applications",
    "/private/var/db",
    "/private/var/select",  # macOS
)
# Root can read these, and in a container the user often is root.
SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private", "/etc/ssh")
SYSTEM_SECRETS_ON_MACOS = ("/Library/Keychains",)
# Besides those whose names begin with a dot.
PRIVATE_IN_HOME = ("Library", "snap")
# Each of these moves a credential, a history or a socket out of the home.
SECRET_PATH_VARIABLES = (
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_CONFIG_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_CONFIG_DIR",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "CLOUDSDK_CONFIG",
    "KUBECONFIG",
    "DOCKER_CONFIG",
    "GH_CONFIG_DIR",
    "GNUPGHOME",
    "PASSWORD_STORE_DIR",
    "PGPASSFILE",
    "HISTFILE",
    "XAUTHORITY",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "SSH_AUTH_SOCK",
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "TMUX",
    "XDG_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)


def is_system(path: str) -> bool:
    return path.startswith(("/usr/", "/bin/", "/sbin/", "/lib/", "/etc/"))


def private_in_home(home: Path) -> list[Path]:
    """What stays hidden when the home as a whole is not: credentials, keyrings, browsers' data and histories."""
    with suppress(OSError):
        return [path for path in home.iterdir() if path.name.startswith(".") or path.name in PRIVATE_IN_HOME]
    return []


def secrets_elsewhere(env: Mapping[str, str], home: Path) -> list[str]:
    """Those that may lie within a folder that is otherwise readable."""
    found = [path for path in (*SYSTEM_SECRETS, *SYSTEM_SECRETS_ON_MACOS) if _holds_secrets(path)]
    found.append(f"{env.get('TMUX_TMPDIR') or '/tmp'}/tmux-{os.getuid()}")
    for name in SECRET_PATH_VARIABLES:
        value = env.get(name, "").removeprefix("unix://")
        found += [path for path in re.split("[:,]", value) if path.startswith("/") and not home.is_relative_to(path)]
    with suppress(OSError):
        config = (home / ".ssh/config").read_text("utf-8", "replace")
        for key in re.findall(r'(?im)^\s*IdentityFile[\s=]+"?([^"\r\n]+)', config):
            found.append(re.sub(r"^(~|%d)", lambda _: str(home), key.strip()))
    return [path for path in found if path.startswith("/") and not is_device(path)]


def is_device(path: str) -> bool:
    return path.startswith("/dev/")


def _holds_secrets(path: str) -> bool:
    """For this user."""
    return os.geteuid() == 0 and os.access(path, os.R_OK)
