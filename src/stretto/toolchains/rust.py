"""Rust: Cargo and rustup."""

import re
from pathlib import Path

import tomli_w

from stretto.toolchains.box import Box, write_within
from stretto.toolchains.settings import Env, Settings, located, lookup, nothing, parse_toml, read, without_secret_keys
from stretto.toolchains.toolchain import Toolchain
from stretto.toolchains.urls import hosts_after, hosts_in_lines


class Rust(Toolchain):
    installed_in = (".rustup", ".cargo/bin")
    installed_by = ("RUSTUP_HOME", "CARGO_HTTP_CAINFO")
    variables = (
        r"CARGO_(HOME|REGISTRIES_\w+|REGISTRY_\w+|NET_\w+|HTTP_CAINFO)|RUSTUP_(HOME|TOOLCHAIN|DIST_SERVER|AUTO_INSTALL)"
    )
    credential_variables = r"CARGO_REGISTR(Y|IES_\w+)_(TOKEN|SECRET_KEY)"
    registries = ("crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org")
    host_files = r"Cargo\.(lock|toml)|\.cargo/config(\.toml)?"

    def installations(self, env: Env) -> list[Path]:
        config = _config(env).text(set_up=False)
        named = re.findall(r'(?m)^(?:directory|local-registry|cainfo) = "(/.*)"', config)
        return [_cargo_home(env) / "bin", *map(Path, named)]

    def settings(self, env: Env) -> list[Settings]:
        return [_config(env), Settings(_cargo_file(env, "credentials"), None, nothing)]

    def furnish(self, env: Env, box: Box) -> dict[str, str]:
        """Cargo rebuilds every dependency when its home moves. So that is in the cache, and tokens go by variables."""
        config = parse_toml(_config(env).text(set_up=False))
        if isinstance(build := config.get("build"), dict):
            # Worktrees that shared a folder for their builds could take one another's for their own.
            build.pop("target-dir", None)
            build.pop("build-dir", None)
        write_within(box.cache, "cargo/config.toml", tomli_w.dumps(config))
        variables = {"CARGO_HOME": str(box.cache / "cargo"), "RUSTUP_HOME": str(located(env, "RUSTUP_HOME", ".rustup"))}
        for name in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"):
            if name in env:
                variables[name] = "target"
        if box.proxy:
            variables["CARGO_HTTP_PROXY"] = box.proxy
        if box.set_up:
            variables |= {name: env.get(name, token) for name, token in self._tokens(env).items()}
        return variables

    def hosts_in(self, name: str, text: str) -> set[str]:
        if name == "Cargo.lock":
            return hosts_after(r'^source = "(?!registry\+https://github\.com/rust-lang/crates\.io-index)(.*)', text)
        if name == "Cargo.toml":
            return hosts_after(r"^[^#\n]*\bgit\s*=\s*(\S+)", text)
        return hosts_in_lines(text)

    def local_dependencies(self, env: Env, folder: Path) -> list[Path]:
        return [Path(path) for path in re.findall(r"""\bpath\s*=\s*["'](/[^"']+)""", read(folder / "Cargo.toml"))]

    def _tokens(self, env: Env) -> dict[str, str]:
        tokens = {}
        for file in self.settings(env):
            table = parse_toml(file.text(set_up=True))
            tokens["CARGO_REGISTRY_TOKEN"] = lookup(table, "registry.token") or tokens.get("CARGO_REGISTRY_TOKEN")
            if isinstance(registries := table.get("registries"), dict):
                for name, registry in registries.items():
                    if token := lookup(registry, "token"):
                        tokens[f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_TOKEN"] = token
        return {name: token for name, token in tokens.items() if isinstance(token, str)}


def _cargo_home(env: Env) -> Path:
    return located(env, "CARGO_HOME", ".cargo")


def _cargo_file(env: Env, name: str) -> Path:
    """Cargo prefers the old name, which has no suffix."""
    old = _cargo_home(env) / name
    return old if old.is_file() else old.with_suffix(".toml")


def _config(env: Env) -> Settings:
    return Settings(_cargo_file(env, "config"), None, without_secret_keys)
