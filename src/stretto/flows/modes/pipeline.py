"""A pipeline: a sequence of phases on one branch."""

from stretto.core.facts import Facts
from stretto.flows import children
from stretto.flows.agent_pool import AgentPool
from stretto.flows.loop import documents, recorded_state
from stretto.flows.loop.judge import Judge
from stretto.flows.loop.loop import Loop
from stretto.flows.loop.phases import DEV, DISCUSS, PLANNING
from stretto.flows.loop.steps import LoopSteps
from stretto.flows.modes.race import race, run_runner
from stretto.flows.modes.stages import run_stage, run_stages
from stretto.runtime.run import Attempt, Run
from stretto.store.tasks import Task


async def pipeline(pool: AgentPool) -> None:
    async with LoopSteps.open(pool) as steps:
        await _run_phases(steps)


async def run_part(parent: children.Parent, task: Task, run: Run) -> None:
    if parent.spec.race:
        await run_runner(parent, task, run)
    else:
        await run_stage(parent, task, run)


async def _run_phases(steps: LoopSteps) -> None:
    phases = steps.pool.spec.phases
    if "dev" in phases:
        steps.announce_base()
    for phase in phases:
        match phase:
            case "planning" | "discuss":
                await documents.write(steps, PLANNING if phase == "planning" else DISCUSS, last=phase == phases[-1])
            case "spec-check":
                await documents.spec_gate(steps)
            case "dev":
                await _develop(steps)
            case "review" if "dev" not in phases:  # else it is part of that loop, which meets its findings
                await _inspect(steps)


async def _develop(steps: LoopSteps) -> None:
    spec = steps.pool.spec
    if not spec.stages:
        await Loop(steps).run_rounds()
        return
    began = recorded_state.beginning(steps.run.past, DEV)
    start = steps.commit_before(began) if began else steps.head.commit
    if not recorded_state.taking_over(steps.run.past):
        await (race(steps) if spec.race else run_stages(steps))
    await children.inherit_approvals(steps)
    await Loop(steps).take_over(start)


async def _inspect(steps: LoopSteps) -> None:
    """One review of the project as it is. Findings are its result, and no reason to halt."""
    run = steps.run
    judge = Judge(steps)
    judge.passed_before = False
    judge.progress.number = 1
    await judge.check()
    while True:
        seen = set(run.record_value("amendments", [sent.id for sent in run.amendments()]))
        passed = await judge.review(whole=True) and judge.judgement.passed
        if await run.close_inbox(seen):
            break
    report = "\n\n".join(
        f"## {steps.pool.name(key)}\n\n{review.outcome.answer}" for key, review in judge.panel.reviews.items()
    )

    def deliver() -> None:
        for id in seen:
            run.store.inbox.deliver(id)

    async def keep(_: Attempt) -> None:
        facts: Facts = {"answer": report, "verdict": "pass" if passed else "findings", "rounds": 1}
        run.emit("report", facts=facts | {"report": str(run.write_artifact("reviews/inspection.md", report))})
        await run.commit(deliver)

    await run.step("report", type(None), keep)
