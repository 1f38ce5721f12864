"""A message has come while a cell runs. A model decides whether the program carries on, stops or is patched."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from stretto.agents.model_agent import Caller
from stretto.core.errors import Invalid
from stretto.models.messages import Message, ModelFailure, Prompt
from stretto.records.skill import parse

Verb = Literal["continue", "stop", "patch"]
TRIES = 2
_DECISION = re.compile(r"(?im)^[\s#*_`>]*decision[*_]*:[\s*_`]*(continue|stop|patch)\b")
_PROGRAM = re.compile(r"(?ms)^(`{3,})(?:py\w*)?[ \t]*\n(.*?)^\1[ \t]*$")


@dataclass(frozen=True)
class Decision:
    """What a model decided about a running program."""

    verb: Verb
    program: str = ""
    why: str = ""  # for a stop that no model chose


async def decide(caller: Caller, question: str, note: Callable[[str], None]) -> Decision:
    """When in doubt it is a stop, which leaves the matter to the conversation and does nothing more."""
    messages = [Message("user", question)]
    problem = ""
    for _ in range(TRIES):
        try:
            reply = (await caller.ask(Prompt("", messages))).message
            return _read(reply.text)
        except ModelFailure as failure:
            return Decision("stop", why=f"no decision could be had ({failure.detail})")
        except Invalid as error:
            note(f"The decision was refused: {(problem := str(error))}")
            messages += [reply, Message("user", f"That was refused, and nothing has changed. {error} Answer again.")]
    return Decision("stop", why=f"no valid decision was given ({problem.rstrip('.')})")


def _read(text: str) -> Decision:
    verbs = {verb.lower() for verb in _DECISION.findall(_PROGRAM.sub("", text))}
    if len(verbs) != 1:
        raise Invalid("It needs one line that says DECISION: continue, stop or patch.")
    if verbs != {"patch"}:
        return Decision("stop" if verbs == {"stop"} else "continue")
    if len(programs := _PROGRAM.findall(text)) != 1 or not parse(program := programs[0][1], "The patch").body:
        raise Invalid("A patch is the whole program, in one fenced block.")
    return Decision("patch", program)
