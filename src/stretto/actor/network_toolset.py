"""The primitive by which an actor's code asks for a host that the sandbox refuses."""

import re
from dataclasses import dataclass

from stretto.actor.toolsets import ask_once
from stretto.core.errors import Forbidden, Invalid
from stretto.core.primitives import primitive
from stretto.core.text import one_line, sentence
from stretto.workspace.sandbox.network import host_entry
from stretto.workspace.workdir import Workdir

YES = re.compile(r"(?i)\W*(y|yes|ok|okay|sure|allow|approve)([\s,]+(please|it|allow|go ahead))*\W*")


@dataclass(frozen=True)
class NetworkToolset:
    workdir: Workdir

    @primitive("network.allow", "idempotent")
    async def allow(self, host: str, why: str) -> str:
        """Ask the user to let your code connect to a host that the sandbox refuses. It raises if they do not agree.
        Reading a web page needs no such leave."""
        launcher = self.workdir.launcher
        sandbox = self.workdir.project.sandbox
        try:
            entry = host_entry(host)
        except ValueError as error:
            raise Invalid(sentence(str(error))) from None
        if not sandbox.active or sandbox.open_network or entry in (*sandbox.network, *launcher.allowed_hosts()):
            return f"{entry} is allowed already."
        question = f"May this run's code connect to {entry}? Answer yes or no. Its reason: {one_line(why, 300)}"
        answer = await ask_once(self.workdir.run, question, consent=True)
        if not YES.fullmatch(answer):
            raise Forbidden(f"The user did not allow {entry}. They said: {one_line(answer, 500)}")
        await launcher.allow_host(entry)
        return f"{entry} is allowed for this run."
