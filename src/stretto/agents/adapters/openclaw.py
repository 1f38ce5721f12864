"""OpenClaw, through `agent exec`: its ACP bridge needs a running gateway."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

from stretto.agents.adapters.adapter import Adapter
from stretto.agents.agent import MAX_ANSWER, Capabilities, Outcome, amount, counts
from stretto.agents.provider_hosts import ANY_PROVIDER
from stretto.core.events import Json
from stretto.core.limits import Usage
from stretto.workspace.processes.launcher import Process


class OpenClaw(Adapter):
    can = Capabilities(cost="reported")
    program = "openclaw"
    state = (".openclaw",)
    settings = r"OPENCLAW_\w+|DO_NOT_TRACK"
    state_variables: ClassVar[Mapping[str, str]] = {".openclaw": "OPENCLAW_STATE_DIR"}
    credential_variables = ("OPENCLAW_CONFIG_PATH",)
    hosts = ANY_PROVIDER

    def argv(self) -> list[str]:
        # Its own timeout would count paused time, so Stretto's alone applies.
        common = ("agent", "exec", "--json", "--message-file", "-", "--timeout", "0", "--cwd", str(self.request.cwd))
        return [self.agent.binary, *common, *self.model_flag, *self.agent.flags]

    def feed(self, chunk: bytes) -> None:
        self.log.write(chunk)

    async def converse(self, process: Process) -> Outcome | None:
        process.stdin.write(self.request.prompt.encode(errors="replace"))
        process.stdin.write_eof()
        await process.wait()
        self.log.write(b"\n")
        if self._result.get("ok"):
            return Outcome(str(self._result.get("final") or ""))
        error = self._result.get("error")  # it has the HTTP status in prose alone, so the kind is unknown
        return Outcome(failure="crash", detail=str(error.get("message"))) if isinstance(error, dict) else None

    def usage(self) -> Usage:
        tokens = counts(self._result.get("usage"))
        cost = amount(self._result.get("costUsd")) or None
        inputs = sum(tokens.get(kind, 0) for kind in ("input", "cacheRead", "cacheWrite"))
        return Usage(inputs, tokens.get("output", 0), cost, self.access.basis if cost else "unknown")

    @cached_property
    def _result(self) -> Json:
        text = "\n" + self.log.excerpt(4 * MAX_ANSWER)
        try:
            return dict(json.JSONDecoder().raw_decode(text, text.rindex("\n{") + 1)[0])
        except (ValueError, RecursionError):
            return {}
