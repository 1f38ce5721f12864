"""Three real projects, each with a bug put in, taken through the README: `init`, `run` and `land`, with defaults.

.venv/bin/python benchmarks/repositories.py [NAME ...]

Fetches each source release with pip or npm into a temporary folder, and sets it up as its developers would. The real
Claude Code and Codex CLIs, which must be on PATH, talk to the scripted model server on loopback.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.model_server import ModelServer
from support.system.real_clis import CODEX_PROVIDER, CODEX_QUIET, PASSING

STRETTO = Path(sys.executable).with_name("stretto")
PIP = f"{sys.executable} -m pip"
QUIET = (
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
)


@dataclass(frozen=True)
class Release:
    name: str
    fetch: str
    set_up: str
    check: str  # as its developers would type it
    file: str
    right: str
    wrong: str
    goal: str
    activated: bool = False  # whether the user's shell has the project's .venv on PATH


def from_pypi(name, version, needs):
    return (
        name,
        f"{PIP} download --quiet --no-deps --no-binary {name} {name}=={version}",
        f"{sys.executable} -m venv --without-pip .venv; {PIP} --python .venv/bin/python install --quiet -e . {needs}",
        ".venv/bin/python -m pytest -q",
    )


RELEASES = (
    Release(
        *from_pypi("cachetools", "5.5.2", "pytest==8.3.5"),
        "src/cachetools/__init__.py",
        "self.__currsize -= size",
        "self.__currsize -= size + 0.5",
        "A cache reports the wrong size after an item is deleted",
    ),
    Release(
        *from_pypi("humanize", "4.12.3", "pytest==8.3.5 freezegun==1.5.1"),
        "src/humanize/filesize.py",
        "base = 1024 if",
        "base = 1023 if",
        "naturalsize is off for binary units",
        activated=True,
    ),
    Release(
        "json-stable-stringify",
        "npm pack --silent json-stable-stringify@1.0.1",
        "npm install --silent",
        "npm test",
        "index.js",
        "objectKeys(node).sort(",
        "objectKeys(node).reverse(",
        "Keys come out in the wrong order",
    ),
)


def shell(script, folder, env=None, expected=True):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    if (done.returncode == 0) != expected:
        sys.exit(f"`{script}` exited {done.returncode} in {folder.name}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done


def checkout(release, folder):
    """A repository as a developer would have it: dependencies installed, and what that made not committed."""
    (project := folder / release.name).mkdir()
    shell(f"{release.fetch}; tar xf *gz --strip-components 1 -C {release.name}", folder)
    text = (project / release.file).read_text()
    assert release.right in text and release.wrong not in text
    (project / release.file).write_text(text.replace(release.right, release.wrong))
    if not (project / ".gitignore").exists():  # most releases leave it out
        (project / ".gitignore").write_text(".venv/\n*.egg-info/\n__pycache__/\nnode_modules/\npackage-lock.json\n")
    shell("git init -q -b main; git config user.name benchmark; git config user.email benchmark", project)
    shell(f"git add -A; git commit -qm Release; {release.set_up}", project)
    shell(release.check, project, expected=False)
    return project


def logged_in(folder, claude, codex):
    """The user's environment, with both CLIs' settings in a folder of their own and pointed at loopback."""
    (folder / "claude").mkdir()
    (folder / "codex").mkdir()
    (folder / "codex/config.toml").write_text(CODEX_QUIET + CODEX_PROVIDER.format(url=codex.url))
    theirs = ("ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "STRETTO_")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | {
        "CLAUDE_CONFIG_DIR": str(folder / "claude"),
        "CODEX_HOME": str(folder / "codex"),
        "ANTHROPIC_BASE_URL": claude.url,
        "ANTHROPIC_API_KEY": "dummy-key",
        "DUMMY_KEY": "dummy-key",
        **dict.fromkeys(QUIET, "1"),
        "STRETTO_HOME": str(folder / "state"),
    }


def measure(release, folder):
    project = checkout(release, folder)
    turn = [{"shell": f"sed -i 's/{release.wrong}/{release.right}/' {release.file}"}, {"text": "Fixed.", "times": -1}]
    with ModelServer(turn) as claude, ModelServer([PASSING]) as codex:
        env = logged_in(folder, claude, codex)
        if release.activated:
            env |= {"PATH": f"{project}/.venv/bin{os.pathsep}{env['PATH']}", "VIRTUAL_ENV": f"{project}/.venv"}
        times = []
        outputs = []
        for command in ("init < /dev/null", f"run '{release.goal}' --id fix --json", "land fix"):
            began = time.perf_counter()
            outputs.append(shell(f"{STRETTO} {command}", project, env))
            times.append(f"{time.perf_counter() - began:.1f} s")
            print(f"$ stretto {command}\n{outputs[-1].stderr}", file=sys.stderr)
        assert any(release.right in json.dumps(request["body"]) for request in codex.requests), "Codex saw no diff"
    run = json.loads(outputs[1].stdout)
    assert run["verified"] and run["passed_before"] is False, run
    assert shell("git diff --name-only $(git rev-list --max-parents=0 HEAD)", project).stdout.split() == [release.file]
    shell(release.check, project)
    check = run["checks"][0]
    print(f"| {release.name} | `{check['command']}` | {check['summary']} | {run['rounds']} | {' | '.join(times)} |")


def main():
    if absent := [name for name in ("claude", "codex", "npm") if not shutil.which(name)]:
        sys.exit(f"Not on PATH: {', '.join(absent)}.")
    print("| Project | Check | Result | Rounds | `init` | `run` | `land` |\n" + "|---" * 7 + "|")
    for release in RELEASES:
        if release.name in (sys.argv[1:] or [release.name]):
            with tempfile.TemporaryDirectory() as folder:
                measure(release, Path(folder))


if __name__ == "__main__":
    main()
