"""A run's agents at work: whose turn it is, the session that each continues, and who may judge whom."""

from collections import defaultdict
from functools import partial
from typing import Self

from stretto.agents.agent import Agent, Outcome, Session
from stretto.agents.chain import Chain, failed
from stretto.agents.questions import Questions
from stretto.agents.turn import Turn
from stretto.core.outcomes import Halt
from stretto.flows.spec import Spec
from stretto.runtime.run import Attempt, Run
from stretto.workspace.place import Place


class Seats:
    def __init__(self, run: Run, spec: Spec) -> None:
        self._run, self._spec = run, spec
        self._sessions: dict[str, dict[str, Session | None]] = defaultdict(dict)
        self.seen: set[int] = set()  # the amendments that the one who does the work has had

    def __enter__(self) -> Self:
        self._questions = Questions(self._run)
        return self

    def __exit__(self, *exception: object) -> None:
        self._questions.close()

    async def take(self, place: Place, attempt: Attempt, role: str, prompt: str) -> Outcome:
        """Call within a step, and pass the step's outcome to `note`."""
        spec = self._spec
        turn = Turn(place, role, prompt, spec.daily, self._questions)
        chain = Chain(turn, spec.seats[role], spec.downgrade, partial(self._eligible, role), dict(self._sessions[role]))
        return await chain.take(attempt)

    def note(self, role: str, outcome: Outcome) -> Outcome:
        self._sessions[role][outcome.agent] = outcome.session
        if role != "reviewer" and outcome.failure in (None, "timeout"):
            self.seen.update(outcome.seen)
        return outcome

    def amended(self) -> bool:
        """Whether there is an amendment that the one who does the work has not had."""
        return self._run.read("amended", any(sent.id not in self.seen for sent in self._run.amendments()))

    def label(self, role: str, outcome: Outcome) -> str:
        return next(str(agent) for agent in self._spec.seats[role].everyone if agent.name == outcome.agent)

    def failed(self, role: str, outcome: Outcome) -> Halt:
        return failed(self._run, self._spec.seats[role], role, outcome)

    def _eligible(self, role: str, agent: Agent) -> bool:
        """No fallback makes an author the judge, or leaves the work without one."""
        spec = self._spec
        if spec.self_review or role not in ("developer", "reviewer"):
            return True
        writers, judges = spec.seats["developer"].everyone, spec.seats["reviewer"].agents
        if not any(
            one.same_judge(other) for one in (*writers, *spec.authors) for other in spec.seats["reviewer"].everyone
        ):
            return True
        wrote = {
            call.turn["agent"]
            for call in self._run.store.spend.beneath(self._run.id)
            if call.turn["role"] == "developer"
        }
        authors = [*spec.authors, *(each for each in writers if each.name in wrote)]
        if role == "reviewer":
            return not any(map(agent.same_judge, authors))
        return any(not any(map(judge.same_judge, [*authors, agent])) for judge in judges)
