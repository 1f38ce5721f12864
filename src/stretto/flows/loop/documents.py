"""The phases whose work is a document: the plan, the developer's proposal, and the gate over a specification."""

from dataclasses import replace

from stretto.checks import scenarios
from stretto.checks.command import CheckResult
from stretto.checks.judgement import Judgement
from stretto.core.outcomes import Halt
from stretto.core.text import count, listing
from stretto.flows.loop import recorded_state
from stretto.flows.loop.judge import Judge
from stretto.flows.loop.judging_steps import JudgingSteps
from stretto.flows.loop.loop import Loop
from stretto.flows.loop.phases import FOLDER, PLANNING, Phase
from stretto.flows.loop.recorded_state import LoopState
from stretto.flows.loop.steps import LoopSteps
from stretto.runtime.concurrency import gather_all
from stretto.runtime.run import Attempt
from stretto.workspace.git.repository import Blob, Revision

MAX_DOCUMENTS = 100


class _DocumentJudge(Judge):
    async def run_checks(self, review_follows: bool) -> Judgement:
        """The project's checks have nothing to say about a document."""
        commit = self.steps.head.commit
        if self.phase is not PLANNING or "spec-check" not in self.spec.phases:
            return Judgement(commit, [])
        found, problems = await _inspect(self.steps)
        summary = listing(problems, 3, "; ") or count(len(found), "scenario")
        self.run.record_once(
            "red" if problems else "checked", f"The spec gate {'failed' if problems else 'passed'}: {summary}"
        )
        result = CheckResult("the spec gate", False, not problems, summary, len(problems), "\n".join(problems), "")
        return Judgement(commit, [result])


class _DocumentLoop(Loop):
    """A loop whose work is a document."""

    judge_class = _DocumentJudge
    in_files = False  # the agent writes its documents itself

    async def restore(self, state: LoopState) -> None:
        """An answer that did not become the document was the account of an agent who writes its own."""
        await super().restore(state)
        repository = self.steps.repository
        for earlier in state.rounds:
            commit = self.steps.commit_before(earlier.produced)
            document = await repository.read(await repository.file(commit, self.steps.path(self.phase.document)))
            self.in_files |= not document.decode(errors="replace").rstrip().endswith(earlier.account.rstrip())
        if not self.in_files:
            self.briefing.summaries.clear()

    async def keep_answer(self, answer: str, before: Revision) -> bool:
        """Only documents are kept. An answer stands in for them, beneath any plan that was there before."""
        steps = self.steps
        path = self.steps.path(self.phase.document)

        async def survey(_: Attempt) -> tuple[dict[str, Blob | None], str]:
            changes = await steps.repository.changes(before.commit, steps.head.commit)
            blob = await steps.repository.file(self.start.commit, path) if self.phase.writes else None
            earlier = (await steps.repository.read(blob)).decode(errors="replace")
            return {change.path: change.before for change in changes}, earlier

        changed, earlier = await self.run.step(
            "documents", tuple[dict[str, Blob | None], str], survey, steps.head.commit
        )
        own = {name for name in changed if name.startswith(f"{steps.path(FOLDER)}/")}
        if strays := {
            name: blob for name, blob in changed.items() if name not in own and not name.lower().endswith(".md")
        }:
            await steps.put(strays, f"Undo what is no part of the {self.phase.subject}")
            self.run.record_once("note", f"Undone, as no part of the {self.phase.subject}: {listing(list(strays))}.")
        self.in_files |= bool(own)
        if self.in_files or not answer:
            return False
        heading = f"{earlier.rstrip()}\n\n## From the planner\n\n" if earlier.strip() else ""
        await steps.put({path: f"{heading}{answer}\n"}, f"Record the {self.phase.subject}")
        return True


async def write(steps: LoopSteps, phase: Phase, last: bool) -> None:
    """Further planners each give a draft, at once, and the first makes one plan of them."""
    run = steps.run
    pool = steps.pool
    loop = _DocumentLoop(steps, phase, ends_run=last)
    if ended := recorded_state.ending(run.past, phase):
        pool.skip_to(ended.seq)
        return
    if others := pool.spec.panel(phase.role)[1:] if phase is PLANNING else []:
        async with pool.view() as workdir:
            drafts = await gather_all(
                pool.turn_step(workdir, key, "draft", "drafting", f"prd/draft-{key}.md") for key in others
            )
        for key, draft in zip(others, drafts, strict=True):
            if draft.failure:
                run.record_once("note", f"{pool.failure_halt(key, draft).message} The plan is made without its draft.")
            else:
                loop.briefing.drafts[pool.name(key)] = draft.answer

    async def publish(_: Attempt) -> None:
        changes = await steps.repository.changes(loop.start.commit, steps.head.commit)
        kept = [
            run.write_artifact(change.path, (await steps.repository.read(change.after)).decode(errors="replace"))
            for change in changes[:MAX_DOCUMENTS]
            if change.after and change.path.lower().endswith((".md", ".txt", ".feature"))
        ]
        if kept:
            run.emit("document", text=f"The {phase.subject} is in {listing(list(map(str, kept)), 3)}")

    await loop.run_rounds()
    await run.step("publish", type(None), publish)


async def spec_gate(steps: LoopSteps) -> None:
    """Each scenario becomes a criterion for the work."""
    if known := steps.run.past.of("scenarios"):
        _hold_to(steps, known[-1].data["facts"]["scenarios"])
        return
    while (gate := await _inspect(steps))[1]:
        next_step = f"Mend them on {steps.work.branch}, then `stretto resume {steps.run.id}`."
        steps.run.halt(Halt("spec_gate", f"The specification falls short: {listing(gate[1], 8, '; ')}.", next_step))
        await steps.commit(0)
    _hold_to(steps, gate[0])
    steps.run.record_once("scenarios", f"The work is held to {count(len(gate[0]), 'scenario')}.", scenarios=gate[0])


def _hold_to(steps: LoopSteps, scenarios: list[str]) -> None:
    steps.pool.spec = replace(steps.pool.spec, criteria=(*steps.pool.spec.criteria, *scenarios))


async def _inspect(steps: JudgingSteps) -> tuple[list[str], list[str]]:
    commit = steps.head.commit
    folder = steps.pool.spec.project.folder
    return await steps.run.step(
        "spec", tuple[list[str], list[str]], lambda _: scenarios.inspect(steps.repository, commit, folder), commit
    )
