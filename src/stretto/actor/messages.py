"""What people have said to a conversation, and how far each message has got."""

from collections.abc import Iterable
from functools import partial

from stretto.core.text import one_line
from stretto.runtime.run import Run
from stretto.store.inbox import PATIENT, Message


class Messages:
    def __init__(self, run: Run, role: str, steered: bool) -> None:
        """One that is not `steered` hears what was said before it began, and nothing after."""
        self._run, self._role, self._steered = run, role, steered
        self.heard = set(run.store.get(run.id).facts.get("heard", ()))  # by its model, or by the parent that briefed it
        self.decided: set[int] = set()  # as far as a running cell goes
        self.begun = False

    def unheard(self) -> list[Message]:
        listening = self._steered or not self.begun
        return [sent for sent in self._run.amendments() if sent.id not in self.heard] if listening else []

    def pressing(self, but: Iterable[int]) -> list[Message]:
        """Those that interrupt."""
        known = set(but)
        return [sent for sent in self.unheard() if self._steered and sent.urgency != PATIENT and sent.id not in known]

    def undecided(self) -> list[Message]:
        return self.pressing(self.decided)

    async def deliver(self, ids: Iterable[int]) -> None:
        run, ids = self._run, set(ids)
        for sent in run.amendments() if ids and self._steered else ():
            if sent.id in ids and sent.state == "queued":
                run.emit("delivered", text=f"The {self._role} has the message: {one_line(sent.text)}")
                await run.commit(partial(run.store.inbox.deliver, sent.id))
