"""The files in a project from which agents' CLIs take instructions or settings, without being asked to."""

from pathlib import Path

from stretto.agents.adapters.acp_clis import Gemini
from stretto.agents.agent import Agent

CONVENTIONS = ("AGENTS.md", "CLAUDE.md")

# Names of files and folders, at any depth. They are every CLI's, since CLIs read each other's, and since a custom
# agent may start any of them.
LOADED_BY_CLIS = (
    *CONVENTIONS,
    "AGENTS.override.md", ".agents", ".codex",
    "CLAUDE.local.md", ".claude", ".mcp.json",
    "GEMINI.md", ".gemini", ".geminiignore",
    "opencode.json", "opencode.jsonc", ".opencode",
    "HERMES.md", ".hermes.md", ".cursorrules", ".cursor",
    "SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md", "MEMORY.md", "BOOTSTRAP.md", "HEARTBEAT.md",
    "GROK.md", ".grok",
)  # fmt: skip


def loaded_by(agents: list[Agent]) -> tuple[str, ...]:
    """Gemini also takes its own variables from a `.env`, and one of them replaces its system prompt."""
    if any(Gemini.program in (agent.runtime, Path(agent.binary).name) for agent in agents):
        return (*LOADED_BY_CLIS, ".env")
    return LOADED_BY_CLIS
