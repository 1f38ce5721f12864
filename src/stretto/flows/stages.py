"""A stage graph: each stage is a loop of its own, and a queue merges them into the run's branch one at a time."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from stretto.checks.gate import Judgement
from stretto.core.events import Json
from stretto.core.outcomes import Halt
from stretto.core.text import count, listing
from stretto.flows import children, evidence
from stretto.flows.crew import Crew
from stretto.flows.loop import Loop
from stretto.flows.merging import Merge, mark_the_rest, merge, merge_onto, no_markers
from stretto.flows.seats import Seats
from stretto.flows.spec import Assignment
from stretto.runtime.board import Board
from stretto.runtime.run import Attempt, Run
from stretto.runtime.tasks import uninterrupted
from stretto.store.tasks import NewTask, Task
from stretto.workspace.branch import require_free
from stretto.workspace.repository import Snapshot


async def run_stages(crew: Crew) -> None:
    run, spec, queue = crew.run, crew.seats.spec, Queue(crew)
    tasks = [
        NewTask(
            stage.name,
            {
                "goal": stage.task,
                "may_fail": stage.may_fail,
                "limits": {"wall_clock": stage.timeout} if stage.timeout else {},
            },
            stage.dependencies,
        )
        for stage in spec.stages
    ]
    await crew.work.release()  # the stages move its branch
    board = Board(run, "stage", partial(_stage, queue), spec.width, keep_going=spec.keep_going)
    run.say("phase", f"Starting {count(len(tasks), 'stage')}, up to {spec.width} at once", phase="running stages")
    while True:
        if trouble := await board.work(tasks):
            run.halt(trouble.halt)
            continue
        left = [task.id for task in run.store.tasks.all(run.id) if task.status in ("cancelled", "proposed")]
        if not (left := run.read("left out", left)):
            break
        message = f"A person stopped some of the work, so {crew.work.branch} lacks {listing(left)}."
        next_step = f"`stretto branch retry {run.id} STAGE` starts one again; `stretto approve {run.id}` goes on."
        run.halt(Halt("approval_pending", message, next_step, approval="leaving stages out"))
        if await run.receive("approval"):
            break
    if not await gather(crew):
        next_step = f"`stretto resume {run.id}` gives the whole goal to the developer."
        run.halt(Halt("no_change", "No stage was merged.", next_step))


async def gather(crew: Crew) -> dict[str, Json]:
    """Take up the branch as the stages left it. Returns the facts of those that were merged."""
    run = crew.run
    await crew.commit(0)
    merged = run.read("merged", {name: each.facts for name, each in children.attempts(run, "completed").items()})
    account = "\n\n".join(f"{name}: {facts.get('answer') or 'done'}" for name, facts in merged.items())
    reviewers = ", ".join(dict.fromkeys(filter(None, (facts.get("reviewed_by") for facts in merged.values()))))
    run.say("merged", f"Merged {count(len(merged), 'stage')}", answer=account, reviewed_by=reviewers)
    return merged


class Queue:
    """One stage merges at a time, to spare checks. The branch stays green because it moves by compare-and-swap."""

    def __init__(self, parent: Crew) -> None:
        self.parent, self.ref = parent, f"refs/heads/{parent.work.branch}"
        self._merging: set[str] = set()

    @asynccontextmanager
    async def turn(self, run: Run) -> AsyncIterator[None]:
        with run.clock.held():  # one that is paused holds up no other
            await run.link.until(lambda: all(map(run.store.control, self._merging)), also_every=0.5)
        self._merging.add(run.id)
        try:
            yield
        finally:
            self._merging.remove(run.id)

    async def checks_at(self, tip: str) -> list[str]:
        """Those of every stage that it holds."""
        commands = list[str]()
        for child in children.attempts(self.parent.run, "running", "completed").values():
            commit = child.facts.get("commit")
            if commit != child.facts.get("base") and await self.parent.repository.git.contains(tip, str(commit)):
                commands += child.facts["check_commands"]
        return list(dict.fromkeys(commands))


async def _stage(queue: Queue, task: Task, run: Run) -> None:
    parent = queue.parent
    stage = next(stage for stage in parent.seats.spec.stages if stage.name == task.id)
    assignment = Assignment(parent.run.goal, children.handoffs(parent.run, stage.dependencies))
    spec = await children.begin(run, parent, children.spec_of(stage, parent.seats.spec), assignment)
    async with Seats.open(run, spec, parent.seats) as seats, Crew.open(seats) as crew:
        await StageLoop(crew, queue, stage.name).run_rounds()


class StageLoop(Loop):
    def __init__(self, crew: Crew, queue: Queue, name: str) -> None:
        super().__init__(crew)
        self.queue, self.name = queue, name

    async def follow_up(self) -> bool:
        """Merge the work, or else bring what it collides with into its own branch for another round."""
        run, crew = self.run, self.crew
        while True:
            async with self.queue.turn(run):
                made, commands = await run.step("merge", tuple[Merge, list[str]], self._merge, crew.head.commit)
                crew.gate.require(commands)
                judgement = await run.step("recheck", Judgement, partial(self._recheck, made), made.commit)
                if made.conflicts or not judgement.passed:
                    break
                if await run.step("move", bool, partial(self._move, made), made.commit):
                    self.context["setback"] = None
                    return True
        await self._catch_up(made, judgement)
        return False

    def obstacle(self) -> Halt | None:
        halt = super().obstacle()
        if halt and self.context["setback"] and not halt.approval:
            return Halt("conflict", f"{self.context['setback']} {halt.message}", halt.next_step)
        return halt

    async def _merge(self, _: Attempt) -> tuple[Merge, list[str]]:
        self.run.emit("phase", facts={"phase": "merging"})
        tip = await self.crew.repository.git("rev-parse", self.queue.ref)
        made = await merge_onto(self.crew.gate.worktree, tip, self.crew.head.commit, f"Merge stage {self.name}")
        return made, await self.queue.checks_at(tip)

    async def _recheck(self, made: Merge, _: Attempt) -> Judgement:
        assert self.judgement
        gate = self.crew.gate
        same = made.tip == self.crew.base.commit and len(self.judgement.results) == len(gate.policy.all)
        return Judgement(made.commit, [] if made.conflicts or same else await gate.check(made.commit))

    async def _move(self, made: Merge, _: Attempt) -> bool:
        """False if the branch is no longer where the merge found it."""
        parent, git = self.queue.parent, self.crew.repository.git

        async def move() -> bool:
            await git.maybe("update-ref", self.queue.ref, made.commit, made.tip)
            if moved := await git.contains(self.queue.ref, made.commit):  # as it also does after a crash just past it
                self.run.emit("landed", text=f"Merged as {made.commit[:7]}", facts={"merged": made.commit})
                parent.run.emit("commit", facts={"commit": await git.resolve(self.queue.ref), "verified": False})
            elif await git.resolve(self.queue.ref) == made.tip:
                await git("update-ref", self.queue.ref, made.commit, made.tip)  # to learn why not
            return moved

        await require_free(parent.repository, parent.work.branch, parent.work.scratch)
        await self.run.unpaused()
        return await uninterrupted(move())

    async def _catch_up(self, made: Merge, judgement: Judgement) -> None:
        run, crew = self.run, self.crew

        async def bring_in(_: Attempt) -> Snapshot:
            await crew.work.advance(crew.head.commit)
            if conflicts := await merge(crew.work.git, made.tip, "Merge the other stages"):
                await mark_the_rest(crew.work.git, conflicts, crew.head.commit, made.tip)
            await crew.work.snapshot(crew.head, "Merge the other stages, with conflicts")
            return await crew.repository.snapshot(made.tip)

        if made.conflicts:
            setback = f"It conflicts with the stages that were merged before it, in {listing(made.conflicts)}."
            crew.gate.require([no_markers(made.conflicts)])
        else:
            setback = f"With the stages that were merged before it, it fails: {evidence.lines(judgement.failures)}."
        run.say("red", f"{setback} It goes back to the developer.", base=made.tip)
        self.extra_rounds += made.tip != crew.base.commit
        crew.base = self.start = await run.step("catch up", Snapshot, bring_in, made.tip)
        await crew.commit(self.round)
        await crew.hold_to_tests_of(made.tip)
        self.context["setback"], self.judgement = setback, Judgement("", judgement.results)
        self.waived, self.signed_off = self.round, False
        self.rounds[:-1] = []
