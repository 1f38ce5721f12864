"""From a spec to its flow."""

from contextlib import AbstractAsyncContextManager, nullcontext

from stretto.flows import children, in_place
from stretto.flows.agent_pool import AgentPool, Planner
from stretto.flows.loop.steps import LoopSteps
from stretto.flows.modes import debate, moa
from stretto.flows.modes.call import call, command
from stretto.flows.modes.chain import run_chain
from stretto.flows.modes.ledger_plan import draft_plan, run_task, work_plan
from stretto.flows.modes.pipeline import run_phases
from stretto.flows.modes.race import run_runner
from stretto.flows.modes.stages import run_stage
from stretto.flows.modes.swarm import swarm
from stretto.flows.modes.swarm_branch import answer_branch
from stretto.flows.spec import Spec
from stretto.runtime.concurrency import shielded
from stretto.runtime.run import Run
from stretto.store.tasks import Task


async def perform(run: Run, spec: Spec, above: AgentPool | None = None, planner: Planner | None = None) -> None:
    async with AgentPool.open(run, spec, above, planner) as pool, _outside_paths(run, spec, above):
        if spec.mode in ("act", "learn"):
            from stretto.flows.modes import act, skill_review  # which no other flow should have to load

            await (skill_review.learn if spec.learning else act.act)(pool)
        elif spec.phases or spec.chain:
            async with LoopSteps.open(pool) as steps:
                await (
                    run_chain(steps, perform) if spec.chain else work_plan(steps) if spec.plan else run_phases(steps)
                )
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
            await moa.moa(pool)
        else:
            await (debate.debate if spec.mode == "a2a-debate" else call)(pool)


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
