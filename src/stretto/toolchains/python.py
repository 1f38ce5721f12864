"""Python: pip, uv and Poetry."""

import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote

import tomli_w

from stretto.toolchains.box import Box, link_within
from stretto.toolchains.settings import (
    Env,
    Settings,
    config_home,
    data_home,
    located,
    lookup,
    nothing,
    parse_toml,
    read,
    user_home,
    without_secret_keys,
)
from stretto.toolchains.toolchain import Toolchain
from stretto.toolchains.urls import hosts_after, hosts_in_lines, hosts_of

VENVS = (".venv", "venv")
_MAC_SUPPORT = "Library/Application Support"
_SYSTEM_COPIES = ".config/system"
# The parts of pyproject.toml that say where packages come from. Others hold links to home pages.
_SOURCES = (
    "build-system",
    "project.dependencies",
    "project.optional-dependencies",
    "dependency-groups",
    "tool.uv",
    "tool.pdm.source",
    "tool.poetry.source",
    "tool.poetry.dependencies",
    "tool.poetry.group",
)


class Python(Toolchain):
    installed_in = (".pyenv", ".local/lib", ".local/pipx/venvs", ".local/pipx/shared", "Library/Python", ".rye/py")
    installed_by = ("PYENV_ROOT", "UV_TOOL_DIR", "PIP_CERT", "REQUESTS_CA_BUNDLE")
    variables = (
        r"PIP_(\w*INDEX\w*|FIND_LINKS|TRUSTED_HOST|CERT|\w*TIMEOUT|DISABLE_PIP_VERSION_CHECK)|PYENV_(ROOT|VERSION)"
        r"|UV_(\w*INDEX\w*|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_TIMEOUT|\w+_MIRROR|PYTHON_DOWNLOADS)"
        r"|POETRY_(REPOSITORIES|CERTIFICATES)_\w+|PDM_PYPI_URL|PIPENV_PYPI_MIRROR|REQUESTS_CA_BUNDLE"
    )
    credential_variables = (
        r"UV_(INDEX_\w+|PUBLISH)_(USERNAME|PASSWORD|TOKEN)|POETRY_(HTTP_BASIC|PYPI_TOKEN)_\w+|HATCH_INDEX_(USER|AUTH)"
        r"|(TWINE|FLIT|PDM_PYPI|PDM_PUBLISH|MATURIN|(TEST_?)?PYPI)_(\w+_)?(USERNAME|PASSWORD|TOKEN)"
    )
    project_settings = ("requirements.txt", "requirements-dev.txt", "Pipfile")
    registries = ("pypi.org", "pypi.python.org", "files.pythonhosted.org", "releases.astral.sh")
    host_files = (
        r"(uv|poetry|pdm|Pipfile)\.lock|pylock[\w.-]*\.toml|(pyproject|uv)\.toml|Pipfile|pip\.conf"
        r"|[\w.-]*(requirements|constraints)[\w./-]*\.(txt|in)"
    )

    def installations(self, env: Env) -> list[Path]:
        found = [_uv_pythons(env), data_home(env) / "uv/tools"]
        for data in (data_home(env), user_home(env) / _MAC_SUPPORT):
            found += [data / "pipx/venvs", data / "pipx/shared", data / "pypoetry/venv", data / "pdm/venv"]
        if "PIPX_HOME" in env:
            found += [Path(env["PIPX_HOME"], "venvs"), Path(env["PIPX_HOME"], "shared")]
        if "POETRY_HOME" in env:
            found.append(Path(env["POETRY_HOME"], "venv"))
        named = [env.get(name, "") for name in ("PIP_FIND_LINKS", "UV_FIND_LINKS", "PIP_CONSTRAINT")]
        for file in self.settings(env):
            named += re.findall(r"(?m)^(?:cert|find-links|constraint|\S*index-url)\s*=(.*)", read(file.source))
        return found + [Path(path) for path in re.findall(r"(?:file://|^|(?<=[\s,\"]))(/[^\s,\"]+)", " ".join(named))]

    def settings(self, env: Env) -> list[Settings]:
        home = user_home(env)
        config = config_home(env)
        poetry_default = home / _MAC_SUPPORT / "pypoetry" if sys.platform == "darwin" else config / "pypoetry"
        poetry = located(env, "POETRY_CONFIG_DIR", poetry_default)
        files = [
            Settings(home / ".pip/pip.conf", ".pip/pip.conf"),
            Settings(config / "pip/pip.conf", ".config/pip/pip.conf"),
            Settings(home / _MAC_SUPPORT / "pip/pip.conf", ".config/pip/pip.conf"),
            Settings(config / "uv/uv.toml", ".config/uv/uv.toml", without_secret_keys),
            Settings(config / "pdm/config.toml", ".config/pdm/config.toml", without_secret_keys),
            Settings(poetry / "config.toml", ".config/pypoetry/config.toml", without_secret_keys),
            Settings(poetry / "auth.toml", ".config/pypoetry/auth.toml", nothing),
            Settings(home / ".pypirc", ".pypirc", nothing),
            Settings(
                data_home(env) / "uv/credentials/credentials.toml",
                ".local/share/uv/credentials/credentials.toml",
                nothing,
            ),
        ]
        for folder in ("/etc", *env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)):
            pip = Path("/etc/pip.conf") if folder == "/etc" else Path(folder, "pip/pip.conf")
            files.append(Settings(pip, f"{_SYSTEM_COPIES}/pip/pip.conf"))
            files.append(Settings(Path(folder, "uv/uv.toml"), f"{_SYSTEM_COPIES}/uv/uv.toml", without_secret_keys))
        if env.get("PIP_CONFIG_FILE"):
            files.append(Settings(Path(env["PIP_CONFIG_FILE"]), ".config/pip/chosen.conf"))
        if env.get("UV_CONFIG_FILE"):
            files.append(Settings(Path(env["UV_CONFIG_FILE"]), ".config/uv/chosen.toml", without_secret_keys))
        return files

    def furnish(self, env: Env, box: Box) -> dict[str, str]:
        variables = {
            "PIP_CACHE_DIR": str(box.cache / "pip"),
            "UV_CACHE_DIR": str(box.cache / "uv"),
            "UV_PYTHON_INSTALL_DIR": str(box.cache / "uv-python"),
            "UV_TOOL_DIR": str(box.home / ".uv-tools"),
            "UV_LINK_MODE": "copy",  # through a hard link, an edit to an installed package would reach the cache
            "POETRY_CACHE_DIR": str(box.cache / "poetry"),
            "POETRY_CONFIG_DIR": str(box.home / ".config/pypoetry"),
            "POETRY_KEYRING_ENABLED": "false",
        }
        _lend_uv_pythons(env, box)
        if (box.home / _SYSTEM_COPIES).is_dir():
            others = env.get("XDG_CONFIG_DIRS", "/etc/xdg")
            variables["XDG_CONFIG_DIRS"] = f"{box.home / _SYSTEM_COPIES}{os.pathsep}{others}"
        if env.get("PIP_CONFIG_FILE") == os.devnull:  # which turns all of pip's files off
            variables["PIP_CONFIG_FILE"] = os.devnull
        elif env.get("PIP_CONFIG_FILE"):
            variables["PIP_CONFIG_FILE"] = str(box.home / ".config/pip/chosen.conf")
        if (box.home / ".config/uv/chosen.toml").exists():
            variables["UV_CONFIG_FILE"] = str(box.home / ".config/uv/chosen.toml")
        if box.proxy:
            variables["PIP_PROXY"] = box.proxy
        return variables

    def hosts_in(self, name: str, text: str) -> set[str]:
        if name == "pyproject.toml":
            project = parse_toml(text)
            return hosts_of(tomli_w.dumps({keys: lookup(project, keys) or "" for keys in _SOURCES}))
        if name.endswith((".lock", ".toml")):
            return hosts_after(r"""\b(?:url|registry|git|index|index-url|find-links)"?\s*[=:]\s*(\S+)""", text)
        return hosts_in_lines(text)

    def local_dependencies(self, env: Env, folder: Path) -> list[Path]:
        found = []
        venvs = [folder / name for name in VENVS]
        venvs += [Path(env[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if env.get(name)]
        for venv in venvs:
            if (venv / "bin/python").exists():
                found += [venv, *_interpreters(venv), *_editable_sources(venv)]
        for file in (folder / "pyproject.toml", folder / "uv.lock", *folder.glob("requirements*.txt")):
            paths = re.findall(
                r"""(?m)(?:file://|\b(?:path|editable|directory) *= *["']|^-e +)(/[^\s"'#]+)""", read(file)
            )
            found += [Path(unquote(path)) for path in paths]
        return found + [Path(path) for path in env.get("PYTHONPATH", "").split(os.pathsep) if path.startswith("/")]


def _uv_pythons(env: Env) -> Path:
    return located(env, "UV_PYTHON_INSTALL_DIR", data_home(env) / "uv/python")


def _lend_uv_pythons(env: Env, box: Box) -> None:
    """uv finds the user's Pythons beside those that it downloads. It skips a link there, but not a folder of them."""
    for python in _uv_pythons(env).glob("*-*"):
        if not python.is_symlink() and not (box.cache / "uv-python" / python.name).exists():
            for part in python.glob("*"):
                link_within(box.cache, f"uv-python/{python.name}/{part.name}", part)


def _interpreters(venv: Path) -> list[Path]:
    """The installation that a virtual environment was made from, by the name it was given and by its real one."""
    programs = [(venv / "bin/python").resolve().parent]
    programs += map(Path, re.findall(r"(?m)^home *= *(/.*)$", read(venv / "pyvenv.cfg")))
    return [folder.parent for folder in programs if any(folder.parent.glob("lib/p*/os.py"))]


def _editable_sources(venv: Path) -> list[Path]:
    sources = []
    for packages in venv.glob("lib/*/site-packages"):
        for file in packages.glob("*.pth"):
            sources += [Path(line) for line in read(file).splitlines() if line.startswith("/")]
        for finder in packages.glob("__editable__*finder.py"):
            for mapping in re.findall(r"(?m)^MAPPING\b.*", read(finder)):
                for path in re.findall(r"'(/[^']+)'", mapping):
                    sources += [Path(path), Path(f"{path}.py")]
        for hook in packages.glob("_*editable_impl_*.py"):
            sources += [Path(path).parent for path in re.findall(r"'(/[^']+)'", read(hook))]
    return sources
