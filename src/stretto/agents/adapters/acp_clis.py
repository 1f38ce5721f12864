"""What is particular to each CLI that speaks ACP."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from stretto.agents.adapters.acp import Acp
from stretto.agents.agent import Agent, Capabilities, Outcome, failure_of
from stretto.agents.provider_hosts import ANY_PROVIDER, GOOGLE, XAI
from stretto.core.events import Json

# Plan mode is not enough: the model can leave it, and then everything is approved.
GEMINI_READ_ONLY = """[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode", "write_file", "replace", "run_shell_command"]
decision = "deny"
priority = 999
"""


class Gemini(Acp):
    # A second prompt would cancel the tool that is running, so a message waits for the next turn.
    can = Capabilities(resume=True, read_only=True, cost="from tokens", questions=True)
    program = "gemini"
    state = (".gemini",)
    endpoint = "GOOGLE_GEMINI_BASE_URL"
    provider = "google"
    sets_model = False
    settings = r"GEMINI_(CLI_HOME|MODEL)|GOOGLE_(GEMINI_BASE_URL|CLOUD_\w+|GENAI_USE_\w+|APPLICATION_CREDENTIALS)"
    keys = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    unused_in_sandbox = ("GEMINI_CLI_HOME",)
    credential_variables = ("GOOGLE_APPLICATION_CREDENTIALS",)
    logins = ("oauth_creds.json", "mcp-oauth-tokens.json")
    hosts = GOOGLE
    quiet_hosts = ("play.googleapis.com",)  # its usage statistics

    @classmethod
    def state_path(cls, name: str, env: Mapping[str, str]) -> Path:
        return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME", "~"), name).expanduser()

    url = "https://generativelanguage.googleapis.com"
    gateway_key = "GEMINI_API_KEY"

    @classmethod
    def two_models(cls, agent: Agent) -> list[str]:
        return ["flash", "pro"]

    @classmethod
    def logged_in(cls, env: Mapping[str, str]) -> bool:
        folder = cls.state_path(".gemini", env)
        with suppress(OSError, ValueError, LookupError, TypeError):
            chosen = json.loads((folder / "settings.json").read_bytes())["security"]["auth"]["selectedType"]
            return bool(chosen != "gemini-api-key")
        return (folder / "oauth_creds.json").exists()

    def argv(self) -> list[str]:
        access = ["--approval-mode", "yolo"]
        if self.request.read_only and not self.request.may_run:
            (policy := self.request.scratch / f"read-only-{self.request.call}.toml").write_text(GEMINI_READ_ONLY)
            access = ["--policy", str(policy)]
        return [self.agent.binary, "--acp", "--skip-trust", *access, *self.model_flag, *self.agent.flags]

    def on_update(self, update: Json) -> None:
        """It announces each of ten retries as a thought, with the provider's error. One is enough for a blip."""
        super().on_update(update)
        thought = update["content"]["text"] if update["sessionUpdate"] == "agent_thought_chunk" else ""
        if retry := re.fullmatch(r"(?s)\[Retry (\d+)/\d+\] (.*)\. Retrying in \d+s\.\.\.", thought):
            status = re.search(r'"code": ?(\d{3})\b', retry[2])
            failure = failure_of(int(status[1])) if status else "overload"
            if failure == "quota" or retry[1] != "1":
                self.finish(Outcome(failure=failure, detail=retry[2]))


class OpenCode(Acp):
    can = Capabilities(steer=True, resume=True, read_only=True, cost="reported", questions=True)
    program = "opencode"
    arguments = ("acp",)
    settings = r"OPENCODE_\w+"
    state = (".local/share/opencode", ".local/state/opencode", ".config/opencode")
    state_variables: ClassVar[Mapping[str, str]] = {".config/opencode": "OPENCODE_CONFIG_DIR"}
    credential_variables = ("OPENCODE_CONFIG",)
    logins = ("auth.json", "mcp-auth.json")
    hosts = (*ANY_PROVIDER, "opencode.ai")

    def environment(self) -> dict[str, str]:
        if not self.request.read_only:
            return {}
        denied = {} if self.request.may_run else {"OPENCODE_PERMISSION": '{"edit": "deny", "bash": "deny"}'}
        return denied | {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}

    def steer(self, id: int, text: str) -> bool:
        """A second prompt joins the running turn, and returns when that ends."""
        if ready := self.running and self.used_tools:
            self.prompt(text, id)
            self._unanswered += 1
        return ready

    _unanswered = 0
    _last: Json | None = None

    def on_reply(self, reply: Json) -> None:
        if isinstance(reply["id"], int):
            self._unanswered -= 1
            self.heard += [reply["id"]] if "result" in reply else []
        elif reply["id"] == "session/prompt":
            self._last = reply
        else:
            super().on_reply(reply)
        if self._last and (self.ending or not self._unanswered):
            last = self._last
            self._last = None
            super().on_reply(last)


class Hermes(Acp):
    can = Capabilities(resume=True, questions=True)
    program = "hermes"
    arguments = ("acp",)
    state = (".hermes",)
    settings = r"HERMES_\w+"
    state_variables: ClassVar[Mapping[str, str]] = {".hermes": "HERMES_HOME"}
    logins = ("auth.json",)
    hosts = (*ANY_PROVIDER, "*.nousresearch.com")

    def send_interrupt(self) -> None:
        """Its cancel leaves the session unusable, whereas one that is ended and loaded again goes on."""

    def ended(self, result: Json) -> Outcome:
        # An API error comes as an ordinary reply. What gives it away is that no tokens were used.
        if result.get("stopReason") == "end_turn" and not result.get("usage"):
            return Outcome(failure="crash", detail=self.partial_answer() or "no model answered")
        return super().ended(result)


class GrokCli(Acp):
    """xAI's own CLI, which bills its subscription."""

    program = "grok"
    state = (".grok",)
    settings = r"GROK_(HOME|CONFIG)"
    keys = ("XAI_API_KEY",)
    provider = "x-ai"
    sets_model = False
    state_variables: ClassVar[Mapping[str, str]] = {".grok": "GROK_HOME"}
    credential_variables = ("GROK_CONFIG",)
    logins = ("auth.json",)
    hosts = XAI

    @classmethod
    def logged_in(cls, env: Mapping[str, str]) -> bool:
        return Path(env.get("GROK_HOME") or Path(env.get("HOME", "~"), ".grok"), "auth.json").expanduser().exists()

    def argv(self) -> list[str]:
        return [self.agent.binary, "agent", "--no-leader", *self.model_flag, *self.agent.flags, "stdio"]
