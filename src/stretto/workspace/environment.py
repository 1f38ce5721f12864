"""Environments that lead to a worktree's code instead of the user's checkout."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from stretto.workspace.git import LOCATION_VARIABLES
from stretto.workspace.project import Project

PROVIDER_KEY = re.compile(
    r"(ANTHROPIC|CLAUDE_CODE|OPENAI|AZURE_OPENAI|CODEX|GEMINI|GOOGLE|OPENROUTER|XAI|GROK|GROQ|MISTRAL|DEEPSEEK"
    r"|MOONSHOT|KIMI|Z_?AI|GLM|TOGETHER|FIREWORKS|CEREBRAS|COHERE|PERPLEXITY)"
    r"_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN|ACCESS_TOKEN|CODING_KEY|ADMIN_KEY)|AWS_BEARER_TOKEN_BEDROCK"
)
SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "MYPYPATH")
PYTHON_HOOK = Path(__file__).with_name("hook")
# The first two would have an installer fill the user's environment with links to the worktree.
_NOT_INHERITED = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "OLDPWD", "PYTEST_CURRENT_TEST", *LOCATION_VARIABLES)
_OWN = ("STRETTO_", "TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY", "FSSPEC_")  # which may hold the cluster's secrets


def user_environment() -> dict[str, str]:
    """What checks and bootstrap commands start from."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _NOT_INHERITED and not PROVIDER_KEY.fullmatch(name) and not name.startswith(_OWN)
    }


def relocate(text: str, checkout: Path, worktree: Path) -> str:
    """Point paths into the checkout at the worktree, where it has them: not, say, the user's virtual environment."""

    def move(match: re.Match[str]) -> str:
        stem = re.split(r"(?<=/)[^/]*[*?[]", match[1])[0]  # of a glob, the folder that it starts from
        return f"{worktree}{match[1]}" if os.path.lexists(f"{worktree}{stem}") else match[0]

    return re.sub(rf"(?<![\w./-]){re.escape(str(checkout))}(?![\w.-])((?:/[^\s:;'\"&|)]*)?)", move, text)


def for_worktree(base: Mapping[str, str], project: Project, worktree: Path) -> dict[str, str]:
    checkout, folders = Path(project.repository), project.ancestry(worktree)
    env = {name: relocate(value, checkout, worktree) if name in SEARCH_PATHS else value for name, value in base.items()}
    tools = [folder / name for folder in folders for name in (".venv/bin", "node_modules/.bin")]
    tools = [folder for folder in tools if folder.is_dir()]
    venv = next((folder.parent for folder in tools if folder.name == "bin"), None)
    if not venv and (users := project.users_venv()):
        tools.append(users / "bin")  # without VIRTUAL_ENV, which would invite an installer to write there
    env["PATH"] = os.pathsep.join([*map(str, tools), env.get("PATH", os.defpath)])
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PYTHON_HOOK), env.get("PYTHONPATH")]))
    if venv:
        env["VIRTUAL_ENV"] = str(venv)
    return env | {
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "PWD": str(folders[0]),
        "STRETTO_CHECKOUT": str(checkout),
        "STRETTO_WORKTREE": str(worktree),
    }
