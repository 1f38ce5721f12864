"""A helper's end of its pipe: one request, and one reply, on each line."""

import asyncio
import json
import re
import sys
from typing import Any

from stretto.core.events import Json
from stretto.core.text import one_line


async def serve(hand: object) -> None:
    """A request, even an empty one, cancels the one before it."""
    reader = asyncio.StreamReader(2**24)
    current = None
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    while line := await reader.readline():
        if current and current.cancel():
            await asyncio.wait([current])
        if request := json.loads(line):
            current = asyncio.ensure_future(_answer(hand, request))


async def _answer(hand: object, request: Json) -> None:
    reply: dict[str, Any] = {"id": request["id"]}
    try:
        reply["value"] = await getattr(hand, request["verb"])(*request["args"])
    except Exception as error:
        reply["error"] = one_line(
            re.sub(r"^\w+\.\w+: ", "", str(error).partition("Call log:")[0]) or "It did not respond.", 1200
        )
    print(json.dumps(reply), flush=True)
