"""One agent, one turn."""

import time

from stretto.core.events import Json
from stretto.flows.seats import Seats
from stretto.runtime.view import describe


async def call(seats: Seats) -> None:
    """Also answers a question about another run, which the agent learns of from that run's journal."""
    run, subject = seats.run, seats.spec.subject
    async with seats.view() as place:
        while True:
            if subject:
                lines = [
                    f"{time.strftime('%H:%M:%S', time.localtime(event.at))} {text}"
                    for event in run.store.events(subject)
                    for text in (event.data.get("text"), event.data.get("facts", {}).get("answer"))
                    if text
                ]
                about: Json = {"run": describe(run.store, subject), "journal": "\n".join(lines)}
                outcome = await seats.insist(place, "worker", "ask", **about)
            else:
                outcome = await seats.insist(place, "worker", "call")
            if await run.close_inbox(seats.seen):
                break
    run.say("answer", "", answer=outcome.answer)
