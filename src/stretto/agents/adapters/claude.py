"""Claude Code, over two-way stream-json."""

import json
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from stretto.agents.adapters.stream import StreamAdapter
from stretto.agents.agent import Access, Agent, Capabilities, Outcome, Request, Session, amount, counts, failure_of
from stretto.agents.provider_hosts import ANTHROPIC
from stretto.core.events import Json
from stretto.core.limits import Usage
from stretto.core.outcomes import Failure
from stretto.store.logs import Log

STREAM = (
    "-p",
    "--input-format",
    "stream-json",
    "--output-format",
    "stream-json",
    "--verbose",
    "--replay-user-messages",
)
# Skipping permissions altogether is refused to root.
WRITING = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")
READING = (
    "--tools",
    "Read,Grep,Glob,Write",
    "--allowedTools",
    "Edit(./reviews/**)",  # the rule for every tool that writes
    "--permission-mode",
    "dontAsk",
)
RUNNING = ("--tools", "Read,Grep,Glob,Write,Edit,Bash", *WRITING)
# The project's own settings are left out because their hooks would run, and the developer can write them.
USER_SETTINGS_ONLY = ("--setting-sources", "user", "--strict-mcp-config")
# The CLI sends what the user's `apiKeyHelper` prints along with any other key, to whatever address it has.
NO_KEY_HELPER = ("--settings", '{"apiKeyHelper": ""}')
OTHER_LOGINS = (
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
)

ERRORS: dict[str, Failure] = {
    **dict.fromkeys(("authentication_failed", "billing_error", "oauth_org_not_allowed", "account_on_hold"), "login"),
    "rate_limit": "quota",
    "overloaded": "overload",
    "server_error": "overload",
}


class Claude(StreamAdapter):
    can = Capabilities(steer=True, resume=True, read_only=True, cost="reported", questions=True)
    program = "claude"
    endpoint = "ANTHROPIC_BASE_URL"
    state: ClassVar[tuple[str, ...]] = (".claude", ".claude.json")
    state_variables: ClassVar[Mapping[str, str]] = {".claude": "CLAUDE_CONFIG_DIR"}
    logins = (".credentials.json",)
    macos_logins: ClassVar[tuple[str, ...]] = ("Library/Keychains/login.keychain-db",)
    hosts: ClassVar[tuple[str, ...]] = ANTHROPIC
    # Its telemetry, its updates and its catalog of plugins.
    quiet_hosts = ("*.anthropic.com", "*.claude.ai", "*.datadoghq.com", "*.sentry.io", "raw.githubusercontent.com")
    # Not every CLAUDE_CODE_ variable: when Stretto is itself started from Claude Code, some describe that session.
    settings = (
        r"ANTHROPIC_(BASE_URL|CUSTOM_HEADERS|\w*MODEL|(BEDROCK|VERTEX|FOUNDRY)_\w+)|CLAUDE_CONFIG_DIR"
        r"|CLAUDE_CODE_(OAUTH_TOKEN|(USE|SKIP|DISABLE|MAX|CLIENT)_\w+|SUBAGENT_MODEL|EFFORT_LEVEL)"
        r"|DISABLE_(AUTOUPDATER|TELEMETRY|ERROR_REPORTING|PROMPT_CACHING)|MAX_THINKING_TOKENS|(API|BASH_\w+)_TIMEOUT_MS"
    )
    keys: ClassVar[tuple[str, ...]] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    url = "https://api.anthropic.com"
    gateway_key = "ANTHROPIC_AUTH_TOKEN"
    login_variables = ("CLAUDE_CODE_OAUTH_TOKEN",)
    with_endpoint = ("ANTHROPIC_CUSTOM_HEADERS",)

    def __init__(self, agent: Agent, access: Access, request: Request, log: Log) -> None:
        super().__init__(agent, access, request, log)
        self._started = False
        self._replies: dict[str, Json] = {}  # each model reply's usage, in case no result comes
        self._tokens: Counter[str] = Counter()  # of the results so far; a late message gets one of its own
        self._cost: float | None = None
        self._unheard: list[tuple[int, str]] = []
        self._error: object = None  # the CLI's name for the last API error
        self._resets_at: float | None = None

    @classmethod
    def logged_in(cls, env: Mapping[str, str]) -> bool:
        home = Path(env.get("HOME", "~")).expanduser()
        folder = Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude")
        # On macOS the credentials are in the keychain, and only the account is noted in a file.
        account = _read_json(Path(env.get("CLAUDE_CONFIG_DIR") or home, ".claude.json")).get("oauthAccount")
        helper = _read_json(folder / "settings.json").get("apiKeyHelper")
        return bool(account or helper or (folder / ".credentials.json").exists() or any(map(env.get, OTHER_LOGINS)))

    @classmethod
    def state_path(cls, name: str, env: Mapping[str, str]) -> Path:
        if name == ".claude.json" and env.get("CLAUDE_CONFIG_DIR"):
            return Path(env["CLAUDE_CONFIG_DIR"], name)
        return super().state_path(name, env)

    @classmethod
    def without_other_projects(cls, name: str, text: str) -> str:
        with suppress(ValueError, TypeError):
            return json.dumps(json.loads(text) | {"projects": {}, "githubRepoPaths": {}})
        return text

    @classmethod
    def two_models(cls, agent: Agent) -> list[str]:
        return ["sonnet", "opus"]

    def argv(self) -> list[str]:
        server = {"command": "".join(self.request.ask_user[:1]), "args": self.request.ask_user[1:]}
        return [
            self.agent.binary,
            *STREAM,
            *self._access_flags(),
            *self.model_flag,
            *(NO_KEY_HELPER if self._has_gateway_key() else ()),
            *(("--resume", self.session.id) if self.session else ()),
            *(("--mcp-config", json.dumps({"mcpServers": {"stretto": server}})) if server["command"] else ()),
            *(("--allowedTools", "mcp__stretto") if server["command"] else ()),
            *self.agent.flags,
        ]

    def _access_flags(self) -> tuple[str, ...]:
        if not self.request.read_only:
            return WRITING
        return (*(RUNNING if self.request.may_run else READING), *USER_SETTINGS_ONLY)

    def _has_gateway_key(self) -> bool:
        env = self.access.env
        return self.endpoint in env and any(map(env.get, self.keys))

    def environment(self) -> dict[str, str]:
        return {"MCP_TOOL_TIMEOUT": str(2**31 - 1)}  # a person may take all night to answer

    def begin(self) -> None:
        self.send({"type": "user", "message": {"role": "user", "content": self.request.prompt}})

    def steer(self, id: int, text: str) -> bool:
        if self.running:
            self._unheard.append((id, text))
            self.send({"type": "user", "message": {"role": "user", "content": text}})
        return self.running

    def send_interrupt(self) -> None:
        self.send({"type": "control_request", "request_id": "interrupt", "request": {"subtype": "interrupt"}})

    def handle(self, event: Json) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self._started = True
                self.model = event.get("model") or self.model
                if not self.session or self.session.id != event["session_id"]:
                    self.session = Session(str(event["session_id"]))
            case "system", "api_retry":
                self._note_retry(event)
            case "rate_limit_event", _ if event["rate_limit_info"]["status"] == "rejected":
                self._resets_at = event["rate_limit_info"].get("resetsAt")
            case "user", _ if event.get("isReplay"):
                echo = json.dumps(event["message"]["content"])
                self.heard += [id for id, text in self._unheard if json.dumps(text)[1:-1] in echo]
                self._unheard = [(id, text) for id, text in self._unheard if id not in self.heard]
            case "user", _ if isinstance(blocks := event["message"]["content"], list):
                self.running_tools -= {block.get("tool_use_id") for block in blocks}
            case "assistant", _:
                self._error = event.get("error")
                self._note_reply(event["message"])
            case "result", _:
                self._note_result(event)

    def is_essential(self, event: Json) -> bool:
        return event.get("type") == "result"

    def usage(self) -> Usage:
        if not self._tokens:  # without a result, the counts lack most of the output, and so give no cost
            replies = self._replies.values()
            return Usage(sum(map(_input_tokens, replies)), sum(map(_output_tokens, replies)))
        basis = "unknown" if self._cost is None else self.access.basis
        return Usage(_input_tokens(self._tokens), _output_tokens(self._tokens), self._cost, basis)

    def _note_retry(self, retry: Json) -> None:
        """One retry may refresh a token or ride out a blip. The other nine take three minutes."""
        self.activity.append({"text": f"Retrying after {retry.get('error') or 'an error'}"})
        status = retry.get("error_status")
        delay = retry.get("retry_delay_ms", 0) / 1000
        if retry["attempt"] > 1 or delay > 10:
            failure = failure_of(status) if status else "overload"
            stated = time.time() + delay if failure == "quota" and delay > 2 else None  # else its own back-off
            detail = f"the provider answered HTTP {status}" if status else "the provider cannot be reached"
            self.finish(Outcome(failure=failure, detail=detail, retry_at=self._resets_at or stated))

    def _note_reply(self, message: Json) -> None:
        self._replies[message.get("id", "")] = counts(message.get("usage"))
        for block in message["content"]:
            if block["type"] == "text":
                self.said = str(block["text"])
                self.activity.append({"text": self.said})
            elif block["type"] == "tool_use":
                subject = next(filter(None, map(block["input"].get, ("command", "file_path", "pattern", "url"))), "")
                self.did(block["name"], subject)
                self.running_tools.add(block.get("id"))

    def _note_result(self, result: Json) -> None:
        self._tokens.update(counts(result.get("usage")))
        self._tokens["results"] += 1
        if (total := amount(result.get("total_cost_usd"))) is not None:
            # The total runs on across resumed turns, unless the CLI was ended before it could save it.
            before = self.session.cost_usd if self.session and self.session.cost_usd <= total else 0.0
            if since := result.get("model_usage_since_last_result"):
                before = total - sum(amount(model["costUSD"]) or 0 for model in since.values())
            self._cost = (self._cost or 0.0) + total - before
            self.session = self.session and Session(self.session.id, total)
        text = str(result.get("result") or "; ".join(result.get("errors") or ()))
        if result.get("is_error"):
            detail = text or str(result.get("subtype"))
            self.finish(Outcome(failure=self._failure(result), detail=detail, retry_at=self._resets_at))
        elif self.ending or not self._unheard:  # a message that came during the last reply starts another
            self.finish(Outcome(text))

    def _failure(self, result: Json) -> Failure:
        if result.get("terminal_reason") in ("prompt_too_long", "blocking_limit"):
            return "context"
        if self.request.session and not self._started:
            return "session"
        return ERRORS.get(str(self._error)) or failure_of(result.get("api_error_status"))


def _input_tokens(usage: Mapping[str, int]) -> int:
    return sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_"))


def _output_tokens(usage: Mapping[str, int]) -> int:
    return int(usage.get("output_tokens") or 0)


def _read_json(path: Path) -> Json:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}
