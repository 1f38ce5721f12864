"""A mixture of agents: several analyse apart, and one joins their analyses into a report."""

from dataclasses import dataclass

from stretto.core.events import Json
from stretto.flows.agent_pool import AgentPool
from stretto.flows.mode_table import MoaPurpose
from stretto.flows.modes.reports import answers_of_each, deliver_report
from stretto.flows.spec import ModeSettings


@dataclass(frozen=True)
class Moa(ModeSettings):
    """The settings of a mixture of agents."""

    key = "moa"

    rounds: int
    report: str  # the file that holds the result
    purpose: MoaPurpose = "analyze"
    target: str = ""
    scope: str = ""
    granularity: str = "auto"


async def moa(pool: AgentPool) -> None:
    """Parallel analyses and their synthesis. In each further round the analysts rebut it, and it is revised."""
    run = pool.run
    settings = Moa.of(pool.spec)
    synthesis = ""
    round = 0
    async with pool.view() as workdir:
        while round < settings.rounds or not await run.close_inbox(pool.seen):
            round += 1
            run.record_once("phase", f"Round {round}: {'rebuttals' if synthesis else 'analyses'}", rounds=round)
            analyses = await answers_of_each(
                pool, workdir, "worker", "analyze", f"moa-{{}}-round{round}", synthesis=synthesis
            )
            context: Json = {"analyses": analyses, "earlier": synthesis, "final": round >= settings.rounds}
            file = f"reviews/moa-synthesis-round{round}.md"
            synthesis = (
                await pool.turn_step_or_halt(workdir, "synthesizer", "synthesize", "synthesizing", file, **context)
            ).answer
    await deliver_report(pool, settings.report, synthesis)
