"""From a spec to its flow. A pipeline is a sequence of phases on one branch."""

from contextlib import AbstractAsyncContextManager, nullcontext

from stretto.flows import children, in_place
from stretto.flows.agent_pool import AgentPool, Planner
from stretto.flows.loop import documents, evidence, recorded_state
from stretto.flows.loop.loop import Loop
from stretto.flows.loop.phases import DEV, DISCUSS, PLANNING
from stretto.flows.loop.steps import LoopSteps
from stretto.flows.modes import council
from stretto.flows.modes.call import call, command
from stretto.flows.modes.chain import run_chain
from stretto.flows.modes.ledger_plan import draft_plan, run_task, work_plan
from stretto.flows.modes.race import race, run_runner
from stretto.flows.modes.stages import run_stage, run_stages
from stretto.flows.modes.swarm import swarm
from stretto.flows.modes.swarm_branch import answer_branch
from stretto.flows.spec import Spec
from stretto.runtime.concurrency import shielded
from stretto.runtime.run import Attempt, Run
from stretto.store.tasks import Task


async def perform(run: Run, spec: Spec, above: AgentPool | None = None, planner: Planner | None = None) -> None:
    async with AgentPool.open(run, spec, above, planner) as pool, _outside_paths(run, spec, above):
        if spec.mode in ("act", "learn"):
            from stretto.flows.modes import act, skill_review  # which no other flow should have to load

            await (skill_review.learn if spec.learning else act.act)(pool)
        elif spec.phases or spec.chain:
            async with LoopSteps.open(pool) as steps:
                await (run_chain(steps, perform) if spec.chain else work_plan(steps) if spec.plan else _phases(steps))
        elif spec.plan:
            await draft_plan(pool)
        elif spec.command:
            await command(pool)
        elif spec.swarm:
            try:
                await swarm(pool)
            finally:
                await shielded(in_place.conclude(run))
        elif spec.moa:
            await council.moa(pool)
        else:
            await (council.debate if spec.mode == "a2a-debate" else call)(pool)


def _outside_paths(run: Run, spec: Spec, above: AgentPool | None) -> AbstractAsyncContextManager[object]:
    """Any of the run's processes may write to `snapshots.external_paths`."""
    if above and above.spec.watch.paths == spec.watch.paths and not in_place.is_action(run):
        return nullcontext()
    return in_place.undoable(run, spec.watch)


async def perform_part(run: Run, parent: children.Parent, task: Task) -> None:
    """A stage or a branch, on another host than its parent."""
    if (spec := parent.spec).swarm:
        await answer_branch(parent, None, {}, task, run)
    else:
        await (run_task if spec.plan else run_runner if spec.race else run_stage)(parent, task, run)


async def _phases(steps: LoopSteps) -> None:
    phases = steps.pool.spec.phases
    results = steps.baseline.results
    if results and "dev" in phases:
        passed = all(result.passed for result in results)
        steps.run.record_once("baseline", f"At the base, {evidence.lines(results)}", passed_before=passed)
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
    loop = Loop(steps)
    loop.passed_before = False
    loop.progress.number = 1
    loop.progress.judgement = await loop.check()
    while True:
        seen = set(run.record_value("amendments", [sent.id for sent in run.amendments()]))
        passed = await loop.review(whole=True) and loop.progress.judgement.passed
        if await run.close_inbox(seen):
            break
    report = "\n\n".join(
        f"## {steps.pool.name(key)}\n\n{review.outcome.answer}" for key, review in loop.panel.reviews.items()
    )

    def deliver() -> None:
        for id in seen:
            run.store.inbox.deliver(id)

    async def keep(_: Attempt) -> None:
        facts = {"answer": report, "verdict": "pass" if passed else "findings", "rounds": 1}
        run.emit("report", facts=facts | {"report": str(run.write_artifact("reviews/inspection.md", report))})
        await run.commit(deliver)

    await run.step("report", type(None), keep)
