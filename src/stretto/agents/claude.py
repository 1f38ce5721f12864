"""Claude Code, over two-way stream-json."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from stretto.agents.agent import Access, Agent, Failure, Outcome, Request, Session, failure_of
from stretto.agents.stream import StreamAdapter
from stretto.core.events import Json
from stretto.core.outcomes import Usage
from stretto.store.logs import Log

STREAM = ("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
# Skipping permissions altogether is refused to root.
WRITING = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")
# The project's own settings are left out because their hooks would run, and the developer can write them.
READING = (
    "--tools",
    "Read,Grep,Glob",
    "--permission-mode",
    "dontAsk",
    "--setting-sources",
    "user",
    "--strict-mcp-config",
)
OTHER_LOGINS = (
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
)


class Claude(StreamAdapter):
    # Not every CLAUDE_CODE_ variable: when Stretto is itself started from Claude Code, some describe that session.
    settings = (
        r"ANTHROPIC_(BASE_URL|CUSTOM_HEADERS|\w*MODEL|(BEDROCK|VERTEX|FOUNDRY)_\w+)|CLAUDE_CONFIG_DIR"
        r"|CLAUDE_CODE_(OAUTH_TOKEN|(USE|SKIP|DISABLE|MAX|CLIENT)_\w+|SUBAGENT_MODEL|EFFORT_LEVEL)"
        r"|DISABLE_(AUTOUPDATER|TELEMETRY|ERROR_REPORTING|PROMPT_CACHING)|MAX_THINKING_TOKENS|(API|BASH_\w+)_TIMEOUT_MS"
    )
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

    def __init__(self, agent: Agent, access: Access, request: Request, log: Log) -> None:
        super().__init__(agent, access, request, log)
        self._started = False
        self._replies: dict[str, Json] = {}  # each model reply's usage, in case no result comes
        self._usage: Usage | None = None

    @classmethod
    def logged_in(cls, env: Mapping[str, str]) -> bool:
        home = Path(env.get("HOME", "~")).expanduser()
        folder = Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude")
        # On macOS the credentials are in the keychain, and only the account is noted in a file.
        account = _read_json(Path(env.get("CLAUDE_CONFIG_DIR") or home, ".claude.json")).get("oauthAccount")
        helper = _read_json(folder / "settings.json").get("apiKeyHelper")
        return bool(account or helper or (folder / ".credentials.json").exists() or any(map(env.get, OTHER_LOGINS)))

    @classmethod
    def two_models(cls, agent: Agent) -> list[str]:
        return ["sonnet", "opus"]

    def argv(self) -> list[str]:
        return [
            self.agent.binary,
            *STREAM,
            *(READING if self.request.read_only else WRITING),
            *(("--model", self.agent.model) if self.agent.model else ()),
            *(("--resume", self.session.id) if self.session else ()),
            *self.agent.flags,
        ]

    def begin(self) -> None:
        self.send({"type": "user", "message": {"role": "user", "content": self.request.prompt}})

    def send_interrupt(self) -> None:
        self.send({"type": "control_request", "request_id": "interrupt", "request": {"subtype": "interrupt"}})

    def handle(self, event: Json) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self._started = True
                self.model = event.get("model") or self.model
                if not self.session or self.session.id != event["session_id"]:
                    self.session = Session(str(event["session_id"]))
            case "system", "api_retry" if event.get("error_status") == 401 and event["attempt"] > 1:
                # One retry may refresh a token. The other nine take three minutes and change nothing.
                self.finish(Outcome(failure="login", detail="the provider refused its login (HTTP 401)"))
            case "system", "api_retry":
                self.activity.append({"text": f"Retrying after {event.get('error') or 'an error'}"})
            case "assistant", _:
                self._note_reply(event["message"])
            case "result", _:
                self._note_result(event)

    def usage(self) -> Usage:
        if self._usage:
            return self._usage
        # These counts lack most of the output, so they give no cost.
        replies = self._replies.values()
        return Usage(sum(map(_input_tokens, replies)), sum(map(_output_tokens, replies)))

    def _note_reply(self, message: Json) -> None:
        self._replies[message.get("id", "")] = message.get("usage") or {}
        for block in message["content"]:
            if block["type"] == "text":
                self.said = str(block["text"])
                self.activity.append({"text": self.said})
            elif block["type"] == "tool_use":
                subject = next(filter(None, map(block["input"].get, ("command", "file_path", "pattern", "url"))), "")
                self.activity.append({"text": f"{block['name']} {subject}", "tool": block["name"]})

    def _note_result(self, result: Json) -> None:
        tokens = result.get("usage") or {}
        self._usage = Usage(_input_tokens(tokens), _output_tokens(tokens))
        if isinstance(total := result.get("total_cost_usd"), int | float):
            # The total runs on across resumed turns, unless the CLI was ended before it could save it.
            before = self.session.cost_usd if self.session and self.session.cost_usd <= total else 0.0
            if since := result.get("model_usage_since_last_result"):
                before = total - sum(model["costUSD"] for model in since.values())
            self._usage = Usage(self._usage.input_tokens, self._usage.output_tokens, total - before, self.access.basis)
            self.session = self.session and Session(self.session.id, total)
        text = str(result.get("result") or "; ".join(result.get("errors") or ()))
        if result.get("is_error"):
            self.finish(Outcome(failure=self._failure(result), detail=text or str(result.get("subtype"))))
        else:
            self.finish(Outcome(text))

    def _failure(self, result: Json) -> Failure:
        if result.get("terminal_reason") in ("prompt_too_long", "blocking_limit"):
            return "context"
        if self.request.session and not self._started:
            return "session"
        return failure_of(result.get("api_error_status"))


def _input_tokens(usage: Json) -> int:
    return sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_"))


def _output_tokens(usage: Json) -> int:
    return int(usage.get("output_tokens") or 0)


def _read_json(path: Path) -> Json:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}
