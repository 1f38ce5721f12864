"""A mixture of agents: several analyse apart, and one joins their analyses into a report."""

from stretto.core.events import Json
from stretto.flows.agent_pool import AgentPool
from stretto.flows.modes.reports import answers_of_each, deliver_report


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
            analyses = await answers_of_each(
                pool, workdir, "worker", "analyze", f"moa-{{}}-round{round}", synthesis=synthesis
            )
            context: Json = {"analyses": analyses, "earlier": synthesis, "final": round >= spec.rounds}
            file = f"reviews/moa-synthesis-round{round}.md"
            synthesis = (
                await pool.turn_step_or_halt(workdir, "synthesizer", "synthesize", "synthesizing", file, **context)
            ).answer
    await deliver_report(pool, spec.report, synthesis)
