"""A first `stretto.yaml`, from what the project and this machine have."""

import io
import shutil
from contextlib import suppress
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path

from ruamel.yaml import YAML

from stretto.agents import runtimes
from stretto.agents.agent import Agent
from stretto.app.planning.agent_catalog import CLIS
from stretto.app.planning.request import DEFAULT_GOAL
from stretto.config.text_files import read_text
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.flows import prompts
from stretto.flows.mode_table import MODES
from stretto.ledger.location import PROJECT_FILE
from stretto.toolchains.projects import usual_check
from stretto.workspace.git.command import Git

PRESETS = (
    "code-dev",
    "full-dev",
    "design-debate",
    "spec-driven",
    "agent-fix",
    "migrate",
    "a2a-debate",
    "inspect-only",
    "moa",
)
ROLE_PROMPTS = {
    "planner": "Plan the smallest design that reaches the goal. Say what you leave out, and why.",
    "developer": "Follow the conventions of the code around you, and test what you add.",
    "reviewer": "Ask for changes only where something is wrong, unsafe or untested. Name the file and the line.",
}


@dataclass
class Draft:
    """The choices from which the file is written."""

    root: Path
    mode: str
    developer: str
    reviewer: str
    check: str
    installed: list[str]


async def survey(root: Path, mode: str) -> Draft:
    if not root.is_dir():
        raise StrettoError(f"The project folder {root} does not exist; check its path.")
    files = [path.name for path in root.iterdir()]
    with suppress(StrettoError):
        files = await Git(root).paths("ls-files", "--cached", "--others", "--exclude-standard")
    installed = [cli for cli in CLIS if shutil.which(cli)]
    pair = installed[:2] if len(installed) > 1 else ["claude", "codex"]
    if len(installed) == 1:
        models = runtimes.runtime(cli := installed[0]).two_models(Agent(cli, cli, shutil.which(cli) or cli))
        pair = (
            [f"{cli}:{model}" for model in models[:2]]
            if len(models) > 1
            else [cli, next(each for each in CLIS if each != cli)]
        )
    return Draft(root, mode, pair[0], pair[1], (usual_check(root, files) or [""])[0], installed)


def require_new(folder: Path) -> None:
    if (folder / PROJECT_FILE).exists():
        raise StrettoError(f"{folder / PROJECT_FILE} exists already, and is never overwritten; edit it, or move it.")


def write(draft: Draft, folder: Path, description: str | None, with_prompts: bool) -> list[Path]:
    """Returns the files that it made. A goal or a prompt that exists is left as it is."""
    require_new(folder)
    files = {draft.root / DEFAULT_GOAL: description.strip()} if description and description.strip() else {}
    for path, goal in files.items():
        if path.exists() and read_text(path, "The goal", may_be_empty=True) != goal:
            raise StrettoError(f"{path} holds another goal, and is never overwritten; edit it, or give no description.")
    agents: Json = {}
    for role in MODES[draft.mode].roles:
        runtime, _, model = (draft.reviewer if role == "reviewer" else draft.developer).strip().partition(":")
        if not runtimes.known(runtime := runtime.lower()):
            raise StrettoError(f"{runtime!r} is not a runtime; use one of {', '.join(runtimes.names())}.")
        agents[role] = {"role": role, "runtime": runtime} | ({"model": model} if model else {})
        if with_prompts:
            agents[role]["system_prompt_path"] = f"prompts/{role}.md"
            files[draft.root / "prompts" / f"{role}.md"] = ROLE_PROMPTS[role]
    document: Json = {
        "version": "2.0",
        "project_root": relpath(draft.root, folder),
        "mode": draft.mode,
        "agents": agents,
    }
    YAML().dump(document | ({"project": {"test_command": draft.check}} if draft.check else {}), text := io.StringIO())
    files[folder / PROJECT_FILE] = f"# `stretto dry-run` shows what this would do.\n{text.getvalue()}"
    return _create(files)


def write_templates(folder: Path) -> list[Path]:
    return _create({folder / f"{name}{prompts.SUFFIX}": text for name, text in prompts.built_in().items()})


def _create(files: dict[Path, str]) -> list[Path]:
    new = [path for path in files if not path.exists()]
    for path in new:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{files[path].rstrip()}\n", "utf-8")
    return new
