"""The steps that a develop loop is made of, each with its rule for running twice."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stretto.agents.agent import MAX_ANSWER, Outcome
from stretto.checks.gate import Baseline, Gate, Judgement
from stretto.checks.verdict import Verdict, read_verdict
from stretto.core.outcomes import Halt
from stretto.core.text import clip, one_line, plain
from stretto.flows.prompts import render
from stretto.flows.seats import Seats
from stretto.flows.spec import Spec
from stretto.runtime.run import Attempt
from stretto.runtime.tasks import both
from stretto.workspace.branch import BranchWorktree, Snapshot, holds_work
from stretto.workspace.processes import Launcher
from stretto.workspace.worktree import SetupFailed

MAX_DIFF = 120_000
MAX_ACCOUNT = 20_000  # of an answer, in the journal


@dataclass(frozen=True)
class Review:
    outcome: Outcome
    verdict: Verdict


class Crew:
    def __init__(self, launcher: Launcher, seats: Seats, spec: Spec, base: str) -> None:
        self.run, self.seats, self.spec, self.base = launcher.run, seats, spec, base
        self.work = BranchWorktree(launcher, spec.project)
        self.gate = Gate(launcher, spec.project, spec.checks)
        self.head = Snapshot(spec.start or base, "")
        self.base_tree = ""
        self._unsaved = False
        self._diffs: dict[str, tuple[str, str]] = {}

    async def set_up(self) -> Baseline:
        """Make both worktrees ready and run the checks at the base, before any agent is paid."""

        start = self.head.commit

        async def prepare(_: Attempt) -> list[str]:
            await self.work.attach(start)
            return (await self.work.git("rev-parse", f"{self.base}^{{tree}}", f"{start}^{{tree}}")).split()

        async def measure(_: Attempt) -> Baseline:
            self.run.emit("phase", facts={"phase": "setting up"})
            again = f"then `stretto resume {self.run.id}`"
            try:
                baseline = await self.gate.baseline(self.base)
                for result in baseline.results:
                    if cause := result.cannot_start:
                        advice = f"Install what it needs and {again}, or start a new run with `bootstrap.commands` set."
                        raise Halt("setup_failed", f"The check `{result.command}` cannot start: {cause}.", advice)
                await self.work.attach(start)
                await self.work.bootstrap()
            except SetupFailed as error:
                raise Halt("setup_failed", str(error), f"See {error.result.log}, fix the cause, {again}.") from error
            return baseline

        self.base_tree, tree = await self.run.step("worktree", list[str], prepare, self.base, start)
        self.head = Snapshot(start, tree)
        return await self.run.step("baseline", Baseline, measure, self.base)

    async def rebase_tests(self, commit: str) -> Baseline:
        """From now on, hold the work to the tests that it has at this commit."""
        return await self.run.step("baseline", Baseline, lambda _: self.gate.baseline(commit), commit)

    async def develop(self, round: int, **context: Any) -> Outcome:
        async def turn(attempt: Attempt) -> Outcome:
            facts = {"phase": "developing", "rounds": round}
            self.run.emit(
                "phase", text=f"Round {round}: {self.spec.seats['developer'].agents[0]} develops", facts=facts
            )
            await self.work.attach(self.head.commit)
            if attempt.earlier:
                await self.work.snapshot(self.head, f"Unfinished work from round {round}")
            try:
                await self.work.bootstrap()
            except SetupFailed as error:  # the work broke it, so it is for the developer to mend
                self.run.emit("note", text=str(error))
            interrupted = context.pop("interrupted") or bool(attempt.count("turn"))
            return await self._turn(attempt, "developer", "develop", round=round, interrupted=interrupted, **context)

        self._unsaved = True  # until a commit step has finished, in this process or an earlier one
        return self.seats.note("developer", await self.run.step("develop", Outcome, turn, round))

    async def commit(self, round: int, account: str = "") -> bool:
        """Put the worktree on the branch, and say whether its files changed."""
        before = self.head
        message = f"{one_line(self.run.goal.strip().splitlines()[0].lstrip('# '), 72)}\n\n"
        message += (
            f"{plain(clip(account, 2000)).strip()}\n\n".lstrip() + f"Stretto-Run: {self.run.id}\nRound: {round}\n"
        )

        async def snapshot(_: Attempt) -> Snapshot:
            head = (await both(self.work.snapshot(before, message), self.gate.worktree.tidy()))[0]
            if head.commit != before.commit:
                self.run.emit("commit", facts={"commit": head.commit, "verified": False, "checks": []})
            return head

        self._unsaved = True
        self.head = await self.run.step("commit", Snapshot, snapshot, round)
        self._unsaved = False
        return self.head.tree != before.tree

    async def check(self, baseline: Baseline) -> Judgement:
        commit = self.head.commit

        async def judge(_: Attempt) -> Judgement:
            self.run.emit("phase", facts={"phase": "checking"})
            return (await both(self.gate.judge(commit, baseline), self._diff(commit)))[0]  # the diff is for the review

        return await self.run.step("check", Judgement, judge, commit, baseline.commit)

    async def review(self, **context: Any) -> Review:
        commit = self.head.commit

        async def turn(attempt: Attempt) -> Review:
            self.run.emit(
                "phase", text=f"{self.spec.seats['reviewer'].agents[0]} reviews", facts={"phase": "reviewing"}
            )
            await self._restore(commit)
            diff, stat = await self._diff(commit)
            changes = context["judgement"].changes
            if context["approved"]:  # the judgement then has only the changes made since
                changes = (await self.gate.guard.inspect(self.base, commit)).changes
            files = _ReviewFiles(self.work.cwd / "reviews")
            outcome = await self._turn(attempt, "reviewer", "review", diff=diff, stat=stat, changes=changes, **context)
            written = [self.run.masker.text(text) for text in files.take()]
            await self._restore(commit)
            verdict = Verdict(None) if outcome.failure else read_verdict(outcome.answer, *written)
            return Review(_brief(outcome), Verdict(verdict.word, [clip(text, 4000) for text in verdict.findings[:200]]))

        review = await self.run.step("review", Review, turn, commit)
        self.seats.note("reviewer", review.outcome)
        return review

    async def close(self, done: bool) -> None:
        """However the run ends, its edits are on the branch, and the branch is free to be checked out."""
        if self._unsaved:
            head = await self.work.snapshot(self.head, "Unfinished work")
            if head.commit != self.head.commit:
                self.run.emit("commit", facts={"commit": head.commit, "verified": False, "checks": []})
        await self.work.release()
        if done or self.run.store.control(self.run.id) == "stop":
            await self.gate.worktree.remove()
            if not await holds_work(self.work.root):
                await self.work.remove()

    async def _turn(self, attempt: Attempt, role: str, template: str, **context: Any) -> Outcome:
        prompt = render(template, goal=self.run.goal, spec=self.spec, **context)
        self.work.lend()
        outcome = await self.seats.take(self.work, attempt, role, prompt)
        return _brief(outcome) if role == "developer" else outcome

    async def _restore(self, commit: str) -> None:
        if aside := await self.work.restore(commit):
            self.run.emit("note", text=f"Changes that are no part of the checked commit were set aside as {aside}")

    async def _diff(self, commit: str) -> tuple[str, str]:
        if commit not in self._diffs:
            self._diffs = {commit: await self.work.repository.bounded_diff(self.base, commit, MAX_DIFF)}
        return self._diffs[commit]


def _brief(outcome: Outcome) -> Outcome:
    return replace(outcome, answer=clip(outcome.answer, MAX_ACCOUNT))


class _ReviewFiles:
    """A reviewer may write its verdict to a file in `reviews/`. One that was there before does not count."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._before = self._stamps()

    def take(self) -> list[str]:
        texts = []
        for path, stamp in sorted(self._stamps().items()):
            if self._before.get(path) != stamp:
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    texts.append(file.read(MAX_ANSWER))
                if path not in self._before:
                    path.unlink()
        return texts

    def _stamps(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in self._folder.rglob("*.md") if path.is_file()}
