"""Files that hold the runner's settings or tests among other things.

Each function takes the base's text and the work's, and returns the work's with the runner's part as it was at
the base, or None if that part has not changed. A text that cannot be parsed raises ValueError.
"""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import tomli_w

Restore = Callable[[str, str], str | None]

PYPROJECT = (
    *("tool.pytest", "tool.coverage", "tool.tox", "tool.hatch.envs", "tool.pdm.scripts", "tool.poe", "tool.taskipy"),
    *("tool.ruff", "tool.mypy", "tool.pyright", "tool.pylint", "project.entry-points.pytest11"),
)
CARGO = (
    *("test", "package.autotests", "profile.test", "workspace.default-members", "workspace.exclude", "lints"),
    *(f"{target}.{key}" for target in ("lib", "bin") for key in ("test", "doctest", "harness")),
)
PACKAGE_JSON = ("jest", "vitest", "mocha", "ava", "tap", "nyc", "c8", "eslintConfig", "config")
SETUP_CFG = re.compile(r"tool:pytest|coverage:|tox:|testenv|flake8|mypy|aliases")
_NPM_HOOK = re.compile(r"install|prepare|(pre|post)(install|prepare|test)")
_RUST_TOKEN = re.compile(
    r"""(?P<test>\#\[(?:cfg\(test\)|(?:\w+::)*test)\])|(?P<open>[{(\[])|(?P<close>[})\]])|;"""
    r"""|\bmod\s+(?P<module>\w+)\s*\{"""
    r"""|//[^\n]*|/\*.*?(?:\*/|\Z)|\bb?r(?P<raw>\#*)".*?(?:"(?P=raw)|\Z)|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.[^']{0,8})'""",
    re.DOTALL,
)


def restorer(path: str) -> Restore | None:
    file = PurePosixPath(path)
    return _rust if file.suffix == ".rs" else _BY_NAME.get(file.name)


def rust_names(text: str) -> set[str]:
    """What a Rust file defines, its tests apart."""
    code = "".join(item.text for item in _rust_items(text) if not item.is_test)
    return set(re.findall(r"\b(?:fn|struct|enum|trait)\s+(\w+)", code))


def _toml(keys: Sequence[str], base_text: str, text: str) -> str | None:
    base, work = tomllib.loads(base_text), tomllib.loads(text)
    changed = [_copy(base, work, key.split(".")) for key in keys]
    return tomli_w.dumps(work) if any(changed) else None


def _package_json(base_text: str, text: str) -> str | None:
    """Scripts call one another, so all of the base's are restored. New ones stay, unless npm runs them unasked."""
    base, work = json.loads(base_text or "{}"), json.loads(text or "{}")
    try:
        old, new = dict(base.get("scripts", {})), dict(work.get("scripts", {}))
    except (AttributeError, TypeError) as error:
        raise ValueError("not a package") from error
    hooks = [name for name in new if _NPM_HOOK.fullmatch(name) or re.sub("^(pre|post)", "", name) in old]
    paths = [[key] for key in PACKAGE_JSON] + [["scripts", name] for name in (*old, *hooks)]
    changed = [_copy(base, work, path) for path in paths]
    return json.dumps(work, indent=2, ensure_ascii=False) + "\n" if any(changed) else None


def _copy(base: Any, work: Any, path: list[str]) -> bool:
    """Make `work` agree with `base` at `path`, and say whether it differed."""
    if isinstance(work, list):  # an array of tables
        olds = base if isinstance(base, list) else []
        return any([_copy(old, new, path) for old, new in zip(olds, work, strict=False)])  # noqa: C419
    key, old = path[0], base.get(path[0]) if isinstance(base, dict) else None
    if not isinstance(work, dict) or work.get(key) == old:
        return False
    if len(path) > 1:
        branch = work.get(key, {})
        if changed := _copy(old, branch, path[1:]):
            work[key] = branch
        return changed
    if old is None:
        del work[key]
    else:
        work[key] = old
    return True


def _setup_cfg(base_text: str, text: str) -> str | None:
    def parse(source: str) -> tuple[configparser.ConfigParser, dict[str, dict[str, str]]]:
        parser = configparser.ConfigParser(interpolation=None)
        try:
            parser.read_string(source)
        except configparser.Error as error:
            raise ValueError(error.message) from error
        return parser, {name: dict(parser[name]) for name in parser.sections() if SETUP_CFG.match(name)}

    (_, old), (work, new) = parse(base_text), parse(text)
    if old == new:
        return None
    for name in new:
        work.remove_section(name)
    work.read_dict(old)
    work.write(restored := io.StringIO())
    return restored.getvalue()


def _rust(base_text: str, text: str) -> str | None:
    """Rust keeps unit tests in the source file, as items marked `#[cfg(test)]` or `#[test]`, in any module."""
    old, new = list(_rust_items(base_text)), list(_rust_items(text))
    old_tests = [item.text for item in old if item.is_test]
    changed = [test.strip() for test in old_tests] != [item.text.strip() for item in new if item.is_test]
    bodies = {item.module: item.text[item.body : -1] for item in old if item.module}
    code = []
    for item in (item for item in new if not item.is_test):
        inner = _rust(bodies[item.module], item.text[item.body : -1]) if item.module in bodies else None
        code.append(item.text if inner is None else f"{item.text[: item.body]}{inner}}}")
        changed |= inner is not None
    return "\n".join([*code, *old_tests]) + "\n" if changed else None


class _RustItem(NamedTuple):
    text: str  # with the attributes and comments before it
    is_test: bool = False
    module: str = ""  # its name, if it is a module with a body
    body: int = 0  # where that begins


def _rust_items(text: str) -> Iterator[_RustItem]:
    depth = start = body = 0
    is_test, module = False, ""
    for token in _RUST_TOKEN.finditer(text):
        if depth == 0:
            is_test |= bool(token["test"])
            if token["module"]:
                module, body = token["module"], token.end() - start
        depth += bool(token["open"] or token["module"]) - bool(token["close"])
        if depth == 0 and token[0] in ("}", ";") and text[token.end() : token.end() + 1] != ";":
            yield _RustItem(text[start : token.end()], is_test, module, body)
            start, is_test, module = token.end(), False, ""
    yield _RustItem(text[start:])


_BY_NAME: dict[str, Restore] = {
    "pyproject.toml": partial(_toml, PYPROJECT),
    "Cargo.toml": partial(_toml, CARGO),
    "package.json": _package_json,
    "setup.cfg": _setup_cfg,
}
