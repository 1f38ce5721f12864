"""The optional parts of an install, and the command that adds one to this installation."""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stretto.core.errors import MissingExtra

NAME = "stretto"
# uv and pipx each leave one of these in an environment that they manage.
UV_RECEIPT = "uv-receipt.toml"
PIPX_RECEIPT = "pipx_metadata.json"


def is_installed(*modules: str) -> bool:
    """Name a package before the modules within it."""
    from importlib.util import find_spec

    return all(find_spec(module) for module in modules)


def require_extra(extra: str, what: str, *modules: str, instead: str = "") -> None:
    """Refuse `what` unless `modules`, which that extra brings, are installed."""
    if is_installed(*modules):
        return
    advice = f"install it with `{install_command(extra)}`"
    if instead:
        advice += f", or {instead}"
    raise MissingExtra(f"{what} needs the `{extra}` extra; {advice}.")


def install_command(extra: str) -> str:
    """The command that adds an extra of Stretto's, and keeps those that are there."""
    environment = Path(sys.prefix)
    if (environment / UV_RECEIPT).is_file():
        return _uv_command(extras=[extra])
    if (environment / PIPX_RECEIPT).is_file():
        return _pipx_command(extra)
    return _pip_command(f"{NAME}[{extra}]")  # which finds Stretto installed, and adds only what the extra lacks


def add_package_command(requirement: str) -> str:
    """The command that installs another package beside Stretto."""
    environment = Path(sys.prefix)
    if (environment / UV_RECEIPT).is_file():
        return _uv_command(packages=[requirement])
    if (environment / PIPX_RECEIPT).is_file():
        return shlex.join(["pipx", "inject", "--force", environment.name, requirement])
    return _pip_command(requirement)


def _pip_command(requirement: str) -> str:
    """An environment without pip is one that uv made."""
    if is_installed("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", requirement])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, requirement])


def _uv_command(extras: Sequence[str] = (), packages: Sequence[str] = ()) -> str:
    """uv removes whatever the command does not name, so it repeats all that was asked for before."""
    import tomllib

    receipt = tomllib.loads(Path(sys.prefix, UV_RECEIPT).read_text("utf-8"))
    own, *others = receipt["tool"]["requirements"]
    words = ["uv", "tool", "install"]
    if "editable" in own:
        words.append("--editable")
    words.append(_uv_requirement(own, extras))
    for other in others:
        words += ["--with-editable" if "editable" in other else "--with", _uv_requirement(other)]
    for package in packages:
        words += ["--with", package]
    return shlex.join(words)


def _uv_requirement(entry: dict[str, Any], more_extras: Sequence[str] = ()) -> str:
    name = _with_extras(entry["name"], [*entry.get("extras", ()), *more_extras])
    if "git" in entry or "url" in entry:
        return f"{name} @ {_origin(entry['name'])}"
    if path := entry.get("directory") or entry.get("editable") or entry.get("path"):
        return f"{name} @ {Path(sys.prefix, path).as_uri()}"
    return f"{name}{entry.get('specifier', '')}"


def _pipx_command(extra: str) -> str:
    """With `--force`, pipx installs into the same environment, and remembers the extras for its upgrades."""
    own = json.loads(Path(sys.prefix, PIPX_RECEIPT).read_text("utf-8"))["main_package"]
    extras = [extra]
    if earlier := re.search(r"\[([\w, -]+)\](\s*@|$|[<>=!~])", own["package_or_url"]):
        extras += earlier[1].replace(" ", "").split(",")
    words = ["pipx", "install", "--force"]
    if own.get("suffix"):
        words.append(f"--suffix={own['suffix']}")
    if "--editable" in own["pip_args"]:
        folder = own["package_or_url"].partition("[")[0]
        words += ["--editable", _with_extras(folder, extras)]
    elif origin := _origin(NAME):
        words.append(f"{_with_extras(NAME, extras)} @ {origin}")
    else:
        words.append(_with_extras(NAME, extras))
    return shlex.join(words)


def _with_extras(name: str, extras: Sequence[str]) -> str:
    if not extras:
        return name
    return f"{name}[{','.join(sorted(set(extras)))}]"


def _origin(package: str) -> str | None:
    """The URL that a package was installed from, as PEP 610 records it. None if it came from an index."""
    from importlib.metadata import distribution

    recorded = distribution(package).read_text("direct_url.json")
    if not recorded:
        return None
    origin = json.loads(recorded)
    url: str = origin["url"]
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}"
        if "requested_revision" in repository:
            url += f"@{repository['requested_revision']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    return url
