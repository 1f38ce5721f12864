"""The modes whose result is a report: a mixture of agents, and a debate."""

from functools import partial

from stretto.core.events import Json
from stretto.core.outcomes import Halt
from stretto.core.text import count, listing, one_line
from stretto.flows.agent_pool import AgentPool
from stretto.flows.loop.review import Review, ReviewPanel
from stretto.flows.loop.stop_rules import STALEMATE_REVIEWS
from stretto.runtime.concurrency import gather_all
from stretto.runtime.run import Attempt
from stretto.workspace.workdir import Workdir


async def moa(pool: AgentPool) -> None:
    """Parallel analyses and their synthesis. In each further round the analysts rebut it, and it is revised."""
    run = pool.run
    spec = pool.spec.moa
    assert spec
    synthesis = ""
    round = 0
    async with pool.view() as workdir:
        while round < spec.rounds or not await run.close_inbox(pool.seen):
            round += 1
            run.record_once("phase", f"Round {round}: {'rebuttals' if synthesis else 'analyses'}", rounds=round)
            analyses = await _from_each(
                pool, workdir, "worker", "analyze", f"moa-{{}}-round{round}", synthesis=synthesis
            )
            context: Json = {"analyses": analyses, "earlier": synthesis, "final": round >= spec.rounds}
            file = f"reviews/moa-synthesis-round{round}.md"
            synthesis = (
                await pool.turn_step_or_halt(workdir, "synthesizer", "synthesize", "synthesizing", file, **context)
            ).answer
    await _report(pool, spec.report, synthesis)


async def debate(pool: AgentPool) -> None:
    """Positions and critiques, until no critic objects. Without reviewers, the debaters are each other's critics."""
    run = pool.run
    spec = pool.spec
    panel = ReviewPanel(pool, spec.panel("reviewer"), spec.unanimous)
    positions: dict[str, str] = {}
    objections: list[frozenset[str]] = []

    async def critique(workdir: Workdir, round: int, key: str, again: bool) -> Review:
        others = {name: text for name, text in positions.items() if name != pool.name(key)}
        file = f"reviews/critique-{key}-round{round}.md"
        context: Json = {"findings": panel.findings_of(key), "again": again}
        return Review.of(
            await pool.turn_step(workdir, key, "critique", "criticising", file, positions=others, **context)
        )

    async with pool.view() as workdir:
        while True:
            round = len(objections) + 1
            run.record_once("phase", f"Round {round}: positions", rounds=round)
            context: Json = {"positions": dict(positions), "findings": panel.findings.open}
            positions |= await _from_each(
                pool, workdir, "planner", "position", f"position-{{}}-round{round}", **context
            )
            agreed = await panel.judge(round, partial(critique, workdir, round))
            objections.append(frozenset(finding.id for finding in panel.findings.open))
            if not (agreed or await _overruled(pool, panel, objections)):
                continue
            result = next(iter(positions.values()))
            if len(positions) > 1:
                context = {"analyses": positions, "earlier": "", "final": True}
                result = (
                    await pool.turn_step_or_halt(workdir, "synthesizer", "synthesize", "synthesizing", **context)
                ).answer
            if await run.close_inbox(pool.seen):
                break
    await _report(pool, "reviews/debate.md", result)


async def _overruled(pool: AgentPool, panel: ReviewPanel, objections: list[frozenset[str]]) -> bool:
    """Halts a debate that is not converging. True if a person then closed the objections."""
    run = pool.run
    round = len(objections)
    stuck = objections[-STALEMATE_REVIEWS:].count(objections[-1]) == STALEMATE_REVIEWS
    while round >= (cap := run.record_value("cap", run.limits.max_iterations)) or stuck:
        still = listing([f"{finding.id}: {one_line(finding.text, 120)}" for finding in panel.findings.open], 5, "; ")
        raised = f" --max-iterations {round + 3}" if round >= cap else ""
        more = f"`stretto resume {run.id}{raised}`"
        message = f"The debate did not converge in {count(round, 'round')}. Open: {still}"
        next_step = f"{more} goes on, and `stretto approve {run.id}` closes the objections and finishes."
        run.halt(Halt("stalemate" if stuck else "max_iterations", message, next_step, approval="the open findings"))
        if await run.receive("approval"):
            panel.findings.close(round, "person", panel.findings.open)
            run.record_once(
                "approved", "A person closed the objections.", findings=panel.findings.facts(), approved=True
            )
            return True
        stuck = False
    return False


async def _from_each(
    pool: AgentPool, workdir: Workdir, role: str, template: str, file: str, **context: object
) -> dict[str, str]:
    """The answers of a role's seats, asked at once. One that fails is left out, unless all do."""
    keys = pool.spec.panel(role)
    while True:
        outcomes = await gather_all(
            pool.turn_step(
                workdir,
                key,
                template,
                "thinking",
                f"reviews/{file.format(f'agent{n}')}.md",
                writes=False,
                number=n,
                **context,
            )
            for n, key in enumerate(keys, 1)
        )
        halts = [
            pool.failure_halt(key, outcome) for key, outcome in zip(keys, outcomes, strict=True) if outcome.failure
        ]
        grave = [halt for halt in halts if halt.reason == "risk" or len(halts) == len(keys)]
        if not grave:
            break
        pool.run.halt(grave[0])
    absent = [pool.name(key) for key, outcome in zip(keys, outcomes, strict=True) if outcome.failure]
    for halt in halts:
        pool.run.record_once("note", f"{halt.message} This round goes on without it.", absent=absent)
    return {pool.name(key): outcome.answer for key, outcome in zip(keys, outcomes, strict=True) if not outcome.failure}


async def _report(pool: AgentPool, name: str, text: str) -> None:
    async def keep(_: Attempt) -> None:
        pool.run.emit("report", facts={"answer": text, "report": str(pool.run.write_artifact(name, text))})

    await pool.run.step("report", type(None), keep)
