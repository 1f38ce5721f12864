"""The check that a project's own files suggest."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path


def usual_check(folder: Path, files: list[str]) -> tuple[str, str] | None:
    """The command and the file that suggests it. `files` are those that the run will see, relative to `folder`."""

    def text(name: str) -> str:
        return (folder / name).read_text("utf-8-sig", "replace") if name in files and (folder / name).is_file() else ""

    for name in ("GNUmakefile", "makefile", "Makefile"):
        for target in ("test", "check"):
            if re.search(rf"(?m)^{target}\s*:(?!=)", text(name)):
                return f"make {target}", name
    with suppress(ValueError, LookupError, TypeError):
        if "no test specified" not in json.loads(text("package.json"))["scripts"]["test"]:
            tool = "pnpm" if "pnpm-lock.yaml" in files else "yarn" if "yarn.lock" in files else "npm"
            return f"{tool} test", "package.json"
    for name, command in (("Cargo.toml", "cargo test"), ("go.mod", "go test ./...")):
        if name in files:
            return command, name
    if test := next((name for name in files if re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name)), None):
        # As a module, so that a project that is not installed can import its own code.
        has_own = "uv.lock" in files or "poetry.lock" in files
        return f"{'python' if has_own or shutil.which('python') else 'python3'} -m pytest -q", test
    return None
