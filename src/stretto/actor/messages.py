"""What people have said to a conversation, and how far each message has got."""

from collections.abc import Iterable

from stretto.agents.turn import acknowledge
from stretto.runtime.run import Run
from stretto.store.inbox import PATIENT, Message


class Messages:
    def __init__(self, run: Run, role: str, steered: bool) -> None:
        """One that is not `steered` hears what was said before it began, and nothing after."""
        self._run = run
        self._role = role
        self._steered = steered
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
        if self._steered:
            await acknowledge(self._run, self._role, set(ids))
