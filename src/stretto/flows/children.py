"""What stages, runners and the stages of a chain have in common, as runs beneath a run that has a branch."""

from dataclasses import dataclass, replace
from typing import Self, cast

from stretto.core.facts import Facts
from stretto.core.text import clip
from stretto.flows.agent_pool import AgentPool
from stretto.flows.loop.steps import LoopSteps
from stretto.flows.loop.withholding import Withholding
from stretto.flows.spec import Assignment, Spec, Stage
from stretto.runtime.run import Attempt, Run
from stretto.store.store import RunRow, Store
from stretto.workspace.processes.launcher import Launcher
from stretto.workspace.worktrees.branch_storage import branches_for
from stretto.workspace.worktrees.work_worktree import WorkWorktree, branch_of

MAX_HANDOFF = 4000


@dataclass(frozen=True)
class Parent:
    """All that a child needs of the run above it, which another host may be driving."""

    id: str
    goal: str
    spec: Spec
    pool: AgentPool | None = None  # if this process drives it

    @classmethod
    def of(cls, pool: AgentPool) -> Self:
        return cls(pool.run.id, pool.run.goal, pool.spec, pool)

    @property
    def branch(self) -> str:
        return branch_of(self.id)


def spec_of(stage: Stage, whole: Spec) -> Spec:
    seats = whole.seating_of(stage)
    checks = whole.checks if stage.checks is None else replace(whole.checks, commands=stage.checks, hidden=())
    if not whole.race:  # a stage may be a part that no test can show
        checks = replace(checks, proof_required=False)
    spec = replace(whole, seats=seats, checks=checks, stages=(), race=None, phases=("dev",), human_gate=False)
    return spec if whole.race else replace(spec, criteria=stage.criteria, scope=stage.scope or whole.scope)


async def begin(run: Run, parent: Parent, spec: Spec, assignment: Assignment | None = None) -> Spec:
    """A child starts from wherever its parent's branch is at that moment."""

    async def start(_: Attempt) -> str:
        tip = await branches_for(run, spec.project).tip(parent.branch)
        facts: Facts = {"repository": spec.project.repository, "folder": spec.project.folder, "base": tip}
        if spec.phases or spec.chain:
            facts |= {"branch": branch_of(run.id), "commit": tip, "head": tip, "target": parent.branch}
            facts |= {"check_commands": spec.checks.commands, "hidden_checks": len(spec.checks.hidden)}
        run.emit("start", facts=facts)
        return tip

    started = run.past.of("start")
    base = started[-1].data["facts"]["base"] if started else await run.step("start", str, start)
    return replace(spec, base=base, start=None, assignment=assignment)


def attempts(store: Store, run_id: str, *statuses: str) -> dict[str, RunRow]:
    """The latest attempt at each of the run's tasks that has one of these statuses."""
    tasks = store.tasks.all(run_id)
    return {task.id: store.get(task.run_id) for task in tasks if task.run_id and task.status in statuses}


def handoffs(store: Store, run_id: str, names: tuple[str, ...]) -> dict[str, str]:
    """What each of these tasks has to say to those that follow it."""
    return {
        name: clip(child.facts.get("answer") or "It is done, and left no account.", MAX_HANDOFF)
        if child.status == "done"
        else "It failed, so its work is not here."
        for name, child in attempts(store, run_id, "completed", "waived").items()
        if name in names
    }


async def inherit_approvals(steps: LoopSteps) -> None:
    """Changed tests and suspicious lines that were accepted in a child are not asked about again."""
    names = ("approved_tests", "changed_tests", "special_cases")
    done = attempts(steps.run.store, steps.run.id, "completed").values()
    stated = [{name: value for name, value in child.facts.items() if name in names} for child in done]
    inherited = cast(list[Facts], steps.run.record_value("approved", stated))
    for facts in inherited:
        steps.accepted.take_from(facts)
    if any(facts.get("approved_tests") for facts in inherited):
        commit = steps.run.past.fact("approved_tests") or steps.head.commit  # the branch may have gone on since
        await steps.accept_tests(commit, [], "person", "")


async def wind_up(spec: Spec, run: Run) -> None:
    """For a child that is stopped while nothing drives it: end what it left running, and save its edits."""
    facts = run.store.get(run.id).facts
    async with Launcher(run) as launcher:
        if facts.get("branch") and (work := WorkWorktree(launcher, spec.project)).root.exists():
            await work.attach(facts["commit"])
            previous = await work.repository.snapshot(facts["commit"])
            saved = await Withholding(work, spec).snapshot(previous, facts["base"], "Unfinished work")
            run.emit("commit", facts={"commit": saved.commit})
            await work.release()
    await run.unpaused()
