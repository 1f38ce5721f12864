"""Effects are steps, known by their arguments and by how many identical ones came before, and never by position.

The counts start afresh only after a cell that made effects has ended well. So a program that is patched, run again
after a crash, or rewritten after an error repeats nothing, while the same call made twice is two effects.
"""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from stretto.core.text import count, one_line
from stretto.runtime.run import Attempt, Run

UNKNOWN = "It was cut short, so whether it took effect is unknown. It was not made again; find out before you do."
MAX_LISTED = 200


@dataclass(frozen=True)
class Recorded:
    cell: int
    value: Any = None
    error: str | None = None


class Effects:
    def __init__(self, run: Run, scope: str) -> None:
        self._run, self._scope = run, scope
        self.era = 0
        self._cell, self._step = 0, ""
        self._counts: Counter[str] = Counter()
        self.made: dict[str, str] = {}  # in this cell: each step's key, and the call in brief
        self.recalled = 0

    def open_cell(self, cell: int, attempt: Attempt) -> None:
        self._cell, self._step = cell, self._run.current_step or ""
        self.made = {event.data["key"]: event.data["call"] for event in attempt.earlier if event.kind == "effect"}

    def rewind(self) -> None:
        self._counts.clear()
        self.recalled = 0

    async def record(
        self, digest: str, call: str, perform: Callable[[str], Awaitable[tuple[Any, str | None]]], idempotent: bool
    ) -> tuple[str, Recorded]:
        """`perform` is given the step's key, and returns a value or an error. A later cell may retry what failed."""
        run, call = self._run, one_line(self._run.masker.text(call), 300)

        async def act(attempt: Attempt) -> Recorded:
            if attempt.earlier and not idempotent:
                return Recorded(self._cell, error=UNKNOWN)
            return Recorded(self._cell, *run.masker.value(await perform(key)))

        while True:
            self._counts[digest] += 1
            key = f"{self._scope}/effect {self.era} {digest} {self._counts[digest]}"
            if not (known := run.has_finished(key)):
                run.journal("effect", self._step, {"key": key, "call": call})
                self.made[key] = call
            outcome = await run.keyed(key, Recorded, act)
            if not known:
                await run.commit(lambda: None, sync=False)
            elif outcome.error and outcome.cell != self._cell:
                continue
            self.made[key] = call
            self.recalled += known
            return key, outcome

    def account(self) -> str:
        """The cell's effects so far, for a model."""
        lines = []
        for key, call in list(self.made.items())[-MAX_LISTED:]:
            error = self._run.result_of(key)["error"] if self._run.has_finished(key) else UNKNOWN
            lines.append(
                f"- {call}: {'outcome unknown' if error == UNKNOWN else f'failed, {error}' if error else 'done'}"
            )
        earlier = len(self.made) - len(lines)
        return "\n".join([f"- and before these, {count(earlier, 'other')}"] * bool(earlier) + lines)
