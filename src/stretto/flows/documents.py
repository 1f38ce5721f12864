"""The phases whose work is a document: the plan, the developer's proposal, and the gate over a specification."""

from dataclasses import replace

from stretto.checks import scenarios
from stretto.checks.command import CheckResult
from stretto.checks.gate import Judgement
from stretto.core.outcomes import Halt
from stretto.core.text import count, listing
from stretto.flows.crew import Crew
from stretto.flows.loop import Loop
from stretto.flows.phases import PLANNING, Phase
from stretto.runtime.run import Attempt
from stretto.runtime.tasks import each

MAX_DOCUMENTS = 100


class _DocumentLoop(Loop):
    async def check(self) -> Judgement:
        """The project's checks have nothing to say about a document."""
        commit = self.crew.head.commit
        if self.phase is not PLANNING or "spec-check" not in self.spec.phases:
            return Judgement(commit, [])
        found, problems = await _inspect(self.crew)
        summary = listing(problems, 3, "; ") or count(len(found), "scenario")
        self.run.say("red" if problems else "checked", f"The spec gate {'failed' if problems else 'passed'}: {summary}")
        result = CheckResult("the spec gate", False, not problems, summary, len(problems), "\n".join(problems), "")
        return Judgement(commit, [result])


async def write(crew: Crew, phase: Phase, last: bool) -> None:
    """Further planners each give a draft, at once, and the first makes one plan of them."""
    run, seats, loop = crew.run, crew.seats, _DocumentLoop(crew, phase, last=last)
    if others := seats.spec.panel(phase.role)[1:] if phase is PLANNING else []:
        async with seats.view() as place:
            drafts = await each(seats.consult(place, key, "draft", "drafting", f"prd/draft-{key}.md") for key in others)
        for key, draft in zip(others, drafts, strict=True):
            if draft.failure:
                run.say("note", f"{seats.failed(key, draft).message} The plan is made without its draft.")
            else:
                loop.context["drafts"][seats.name(key)] = draft.answer

    async def publish(_: Attempt) -> None:
        changes = await crew.repository.changes(loop.start.commit, crew.head.commit)
        kept = [
            run.keep(change.path, (await crew.repository.read(change.after)).decode(errors="replace"))
            for change in changes[:MAX_DOCUMENTS]
            if change.after and change.path.lower().endswith((".md", ".txt", ".feature"))
        ]
        if kept:
            run.emit("document", text=f"The {phase.subject} is in {listing(list(map(str, kept)), 3)}")

    await loop.run_rounds()
    await run.step("publish", type(None), publish)


async def spec_gate(crew: Crew) -> None:
    """Each scenario becomes a criterion for the work."""
    while (gate := await _inspect(crew))[1]:
        next_step = f"Mend them on {crew.work.branch}, then `stretto resume {crew.run.id}`."
        crew.run.halt(Halt("spec_gate", f"The specification falls short: {listing(gate[1], 8, '; ')}.", next_step))
        await crew.commit(0)
    crew.seats.spec = replace(crew.seats.spec, criteria=(*crew.seats.spec.criteria, *gate[0]))
    crew.run.say("scenarios", f"The work is held to {count(len(gate[0]), 'scenario')}.", scenarios=gate[0])


async def _inspect(crew: Crew) -> tuple[list[str], list[str]]:
    commit, folder = crew.head.commit, crew.work.project.folder
    return await crew.run.step(
        "spec", tuple[list[str], list[str]], lambda _: scenarios.inspect(crew.repository, commit, folder), commit
    )
