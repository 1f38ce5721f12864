"""Codex, over the JSON-RPC of its app-server."""

import json
import os
import subprocess
import tomllib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from stretto.agents.adapters.stream import StreamAdapter
from stretto.agents.agent import Access, Agent, Capabilities, Outcome, Request, Session, counts, failure_of
from stretto.agents.provider_hosts import OPENAI
from stretto.core.events import Json
from stretto.core.limits import Usage
from stretto.core.outcomes import Failure
from stretto.store.logs import Log

FAILURES: dict[str, Failure] = {
    "contextWindowExceeded": "context",
    "unauthorized": "login",
    "usageLimitExceeded": "quota",
    "rateLimitExceeded": "quota",
    "serverOverloaded": "overload",
    "internalServerError": "overload",
}
MODELS_OWN_ITEMS = ("userMessage", "agentMessage", "reasoning", "plan", "contextCompaction")  # any other is a tool


class Codex(StreamAdapter):
    can = Capabilities(steer=True, resume=True, read_only=True, cost="from tokens", questions=True)
    program = "codex"
    state = (".codex",)
    endpoint = "OPENAI_BASE_URL"
    settings = r"CODEX_(HOME|SQLITE_HOME|CA_CERTIFICATE)|OPENAI_(BASE_URL|ORGANIZATION|PROJECT)"
    state_variables: ClassVar[Mapping[str, str]] = {".codex": "CODEX_HOME"}
    records_paths = True
    unused_in_sandbox = ("CODEX_SQLITE_HOME",)
    credential_variables = ("CODEX_CA_CERTIFICATE",)
    logins = ("auth.json", ".credentials.json")
    hosts = OPENAI
    quiet_hosts = ("ab.chatgpt.com", "github.com", "api.github.com")  # its metrics, and its catalog of plugins
    keys = ("CODEX_API_KEY", "OPENAI_API_KEY")
    url = "https://api.openai.com/v1"
    gateway_key = "OPENAI_API_KEY"

    def __init__(self, agent: Agent, access: Access, request: Request, log: Log) -> None:
        super().__init__(agent, access, request, log)
        self._turn: str | None = None
        self._tokens: Counter[str] = Counter()
        self._total: object = None
        self._unheard: list[tuple[int, str]] = []
        self._retries = 0
        self._resets_at: float | None = None
        # The app-server ignores a key in its environment. It takes one by a login, which is kept off the disk.
        own_provider = _provider(access.env) is not None
        self._key = None if own_provider else next(filter(None, map(access.env.get, self.keys)), None)

    @classmethod
    def logged_in(cls, env: Mapping[str, str]) -> bool:
        in_keyring = _config(env).get("cli_auth_credentials_store") in ("keyring", "auto")
        return in_keyring or (_home(env) / "auth.json").exists()

    @classmethod
    def access_for(cls, agent: Agent) -> Access:
        access = super().access_for(agent)
        provider = _provider(access.env)
        if provider is None and not any(map(access.env.get, cls.keys)) and cls.logged_in(access.env):
            # Codex itself ignores this variable, so it was exported for another program, and not for this login.
            return replace(access, env={name: value for name, value in access.env.items() if name != cls.endpoint})
        if provider is None:
            return access
        key = provider.get("env_key", "")
        env = ({key: os.environ[key]} if key in os.environ else {}) | access.env
        return replace(access, env=env, basis="billed", description=f"billed to {key or 'its own provider'}")

    @classmethod
    def two_models(cls, agent: Agent) -> list[str]:
        """The first two in the CLI's own catalog, whose names change with every release."""
        with suppress(OSError, subprocess.SubprocessError, ValueError, LookupError, TypeError):
            argv = [agent.binary, "debug", "models", "--bundled"]
            listed = subprocess.run(argv, env=cls.access_for(agent).env, input=b"", capture_output=True, timeout=20)
            models = [model for model in json.loads(listed.stdout)["models"] if model["visibility"] == "list"]
            return [model["slug"] for model in sorted(models, key=lambda model: model["priority"])[:2]]
        return []

    def argv(self) -> list[str]:
        ephemeral = ("-c", 'cli_auth_credentials_store="ephemeral"') if self._key else ()
        return [self.agent.binary, "app-server", *ephemeral, *self.agent.flags]

    def begin(self) -> None:
        self._call("initialize", clientInfo={"name": "stretto", "version": "1"})

    def steer(self, id: int, text: str) -> bool:
        if not (self.running and self.session and self._turn):
            return False
        self._unheard.append((id, text))
        params = {"threadId": self.session.id, "expectedTurnId": self._turn, "input": [{"type": "text", "text": text}]}
        self.send({"id": id, "method": "turn/steer", "params": params})
        return True

    def send_interrupt(self) -> None:
        if self.session and self._turn:
            self._call("turn/interrupt", threadId=self.session.id, turnId=self._turn)

    def handle(self, event: Json) -> None:
        if "method" not in event:
            self._on_reply(event)
        elif "id" in event:
            self.send({"id": event["id"], "error": {"code": -32601, "message": "Nobody is here to answer."}})
        elif event["method"] == "account/rateLimits/updated":
            windows = filter(None, map(event["params"]["rateLimits"].get, ("primary", "secondary")))
            self._resets_at = max((each["resetsAt"] for each in windows if each["usedPercent"] >= 100), default=None)
        elif self.session and event["params"].get("threadId") == self.session.id:  # not one of its sub-agents
            self._on_notice(event["method"], event["params"])

    def usage(self) -> Usage:
        tokens = self._tokens
        return self.priced(
            "openai", tokens["inputTokens"], tokens["outputTokens"], cache_read_tokens=tokens["cachedInputTokens"]
        )

    def _call(self, method: str, **params: object) -> None:
        """Each method is called once in a turn, so its name serves as the request's id."""
        self.send({"id": method, "method": method, "params": params})

    def _on_reply(self, reply: Json) -> None:
        if isinstance(reply["id"], int) or reply["id"] == "turn/interrupt":
            return  # it came too late for the turn, or it shows up as an item
        if error := reply.get("error"):
            self.finish(
                Outcome(failure="session" if reply["id"] == "thread/resume" else "crash", detail=error["message"])
            )
            return
        match reply["id"]:
            case "initialize":
                self.send({"method": "initialized"})
                if self._key:
                    self._call("account/login/start", type="apiKey", apiKey=self._key)
                else:
                    self._open_thread()
            case "account/login/start":
                self._open_thread()
            case "thread/start" | "thread/resume":
                self.session = Session(str(reply["result"]["thread"]["id"]))
                self.model = reply["result"].get("model") or self.model
                self._call(
                    "turn/start", threadId=self.session.id, input=[{"type": "text", "text": self.request.prompt}]
                )
            case "turn/start":
                self._turn = reply["result"]["turn"]["id"]

    def _open_thread(self) -> None:
        settings: Json = {"cwd": str(self.request.cwd), "model": self.agent.model, "approvalPolicy": "never"}
        if self.request.read_only:  # and deaf to AGENTS.md, which the developer can write
            settings |= {"sandbox": "read-only", "config": {"project_doc_max_bytes": 0}}
        else:
            settings |= {"sandbox": "workspace-write", "config": {"sandbox_workspace_write.network_access": True}}
        settings["config"]["allow_login_shell"] = False  # a login profile would take the worktree's tools off PATH
        if self.request.sandboxed:  # its own sandbox cannot start inside another
            settings["sandbox"] = "danger-full-access"
        if command := self.request.ask_user:
            server = {"command": command[0], "args": command[1:], "required": True, "tool_timeout_sec": 30 * 86400}
            settings["config"]["mcp_servers.stretto"] = server | {"default_tools_approval_mode": "approve"}
        if (url := self.access.env.get(self.endpoint)) and _provider(self.access.env) is None:
            settings["config"]["openai_base_url"] = url
        elif url in self.agent.endpoints:
            settings["config"][f"model_providers.{_config(self.access.env)['model_provider']}.base_url"] = url
        if self.session:
            self._call("thread/resume", threadId=self.session.id, excludeTurns=True, **settings)
        else:
            self._call("thread/start", **settings)

    def _on_notice(self, method: str, params: Json) -> None:
        item = params.get("item", {})
        if method == "item/started" and item.get("type") not in MODELS_OWN_ITEMS:
            self.running_tools.add(item.get("id"))
        elif method == "item/completed":
            self.running_tools.discard(item.get("id"))
        match method, item.get("type"):
            case "turn/started", _:
                self._turn = params["turn"]["id"]
            case "item/started", "commandExecution":
                self.did("Shell", params["item"]["command"])
            case "item/started", "userMessage":
                texts = [part.get("text") for part in params["item"]["content"]]
                self.heard += [id for id, text in self._unheard if text in texts and id not in self.heard]
            case "item/started", "fileChange":
                paths = " ".join(change["path"] for change in params["item"]["changes"])
                self.did("Edit", paths)
            case "item/completed", "agentMessage":
                self.said = str(params["item"]["text"])
                self.activity.append({"text": self.said})
            case "thread/tokenUsage/updated", _:
                # A resumed thread first repeats its last count, and so does a request that fails.
                if params["turnId"] == self._turn and params["tokenUsage"]["total"] != self._total:
                    self._tokens.update(counts(params["tokenUsage"]["last"]))
                    self._retries = 0
                self._total = params["tokenUsage"]["total"]
            case "error", _ if params.get("willRetry"):
                # Left to itself, it sits out a retry-after of any length and never gives up on a refused connection.
                self.activity.append({"text": str(params["error"]["message"])})
                self._retries += 1
                if (outcome := self._failed(params["error"], "overload")).failure == "quota" or self._retries > 1:
                    self.finish(outcome)
            case "turn/completed", _:
                self.finish(self._outcome_of(params["turn"]))

    def _outcome_of(self, turn: Json) -> Outcome:
        if turn["status"] == "completed":
            return Outcome(self.said)
        return self._failed(turn.get("error") or {"message": f"its turn was {turn['status']}"}, "crash")

    def _failed(self, error: Json, otherwise: Failure) -> Outcome:
        info = error.get("codexErrorInfo")
        if isinstance(info, dict):  # a failure of the connection, with the HTTP status if it got that far
            status = next(iter(info.values())).get("httpStatusCode")
            failure = failure_of(status) if status else "overload"
        else:
            failure = FAILURES.get(str(info), otherwise)
        detail = error.get("additionalDetails") or error["message"]
        return Outcome(failure=failure, detail=detail, retry_at=self._resets_at)


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME", "~"), ".codex")).expanduser()


def _config(env: Mapping[str, str]) -> Json:
    with suppress(OSError, ValueError):
        return tomllib.loads((_home(env) / "config.toml").read_text())
    return {}


def _provider(env: Mapping[str, str]) -> Json | None:
    """The provider that the user's Codex configuration selects, if it has a login of its own."""
    config = _config(env)
    provider: Json | None = config.get("model_providers", {}).get(config.get("model_provider"))
    return None if provider and provider.get("requires_openai_auth") else provider
