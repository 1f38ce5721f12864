"""The examiner: an agent that writes tests from the goal and the base alone, while the developer works."""

from dataclasses import dataclass, replace

from stretto.agents.agent import Outcome
from stretto.core.text import clip, count
from stretto.flows.loop.judging_steps import JudgingSteps
from stretto.flows.loop.review import MAX_ACCOUNT
from stretto.runtime.concurrency import shielded
from stretto.runtime.past import digest
from stretto.runtime.run import Attempt
from stretto.workspace import untrusted
from stretto.workspace.worktrees.worktree import Worktree

SEAT = "examiner"
MAX_FILES = 50
MAX_FILE_BYTES = 200_000


@dataclass(frozen=True)
class Exam:
    """What the examiner's turn left. This is a stored format, so that an upgrade does not pay for it again."""

    outcome: Outcome
    files: dict[str, str]  # its tests, by their paths from the repository's root


class Examiner:
    """Gives `steps` the examiner's tests, once."""

    def __init__(self, steps: JudgingSteps) -> None:
        self.steps = steps
        self.run = steps.run
        self.pool = steps.pool
        self.base = steps.base.commit
        self._exam: Exam | None = None

    async def begin(self) -> None:
        """Take the turn, unless that has been done. It may go on beside another's, so a failure waits for `finish`."""
        if not self._exam:
            self._exam = await self.run.once(SEAT, Exam, self._turn)
            self.pool.record_outcome(SEAT, self._exam.outcome)

    async def finish(self) -> None:
        """Halt for as long as the turn fails without leaving a test."""
        await self.begin()
        while self._exam and self._exam.outcome.failure and not self._exam.files:
            self.run.halt(self.pool.failure_halt(SEAT, self._exam.outcome))
            self._exam = None
            await self.begin()
        assert self._exam
        self.steps.exam = self._exam.files

    async def _turn(self, attempt: Attempt) -> Exam:
        run = self.run
        pool = self.pool
        run.emit("seat", seat=SEAT, about=digest([self.base]))
        run.emit("phase", text=f"{pool.name(SEAT)} writes tests from the goal")
        worktree = Worktree(pool.launcher, pool.spec.project, SEAT)
        try:
            await worktree.show(self.base)
            outcome = await pool.run_turn(worktree, attempt, SEAT, pool.prompt(SEAT, "examine"), writes=True)
            files = await self._tests_in(worktree)
        finally:
            await shielded(worktree.remove())
        for path, text in files.items():
            run.write_artifact(f"examiner/{path}", text)
        run.emit("phase", text=f"The examiner wrote {count(len(files), 'file')} of tests.")
        return Exam(replace(outcome, answer=clip(outcome.answer, MAX_ACCOUNT)), files)

    async def _tests_in(self, worktree: Worktree) -> dict[str, str]:
        """New files of tests. Its other changes are dropped, so it cannot alter the code or what else is checked."""
        await worktree.mend()
        new = await worktree.git.paths("ls-files", "--others", "--exclude-standard")
        paths = [path for path in new if self.steps.gate.guard.holds_tests(path)][:MAX_FILES]
        contents = {path: untrusted.read(worktree.root, path, MAX_FILE_BYTES) for path in paths}
        return {path: self.run.masker.text(each.decode(errors="replace")) for path, each in contents.items() if each}
