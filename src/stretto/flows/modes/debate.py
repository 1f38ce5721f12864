"""A debate, whose result is a report."""

from functools import partial

from stretto.core.events import Json
from stretto.core.outcomes import Halt
from stretto.core.text import count, listing, one_line
from stretto.flows.agent_pool import AgentPool
from stretto.flows.loop.review import Review, ReviewPanel
from stretto.flows.loop.stop_rules import STALEMATE_REVIEWS
from stretto.flows.modes.reports import answers_of_each, deliver_report
from stretto.workspace.workdir import Workdir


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
            positions |= await answers_of_each(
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
    await deliver_report(pool, "reviews/debate.md", result)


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
