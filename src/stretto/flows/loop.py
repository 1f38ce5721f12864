"""The verified loop: develop, commit, check, and review when green, until it passes or a stop rule halts it."""

from dataclasses import asdict

from stretto.checks.findings import Findings
from stretto.checks.gate import Baseline, Judgement
from stretto.core.errors import LeaseLost
from stretto.core.outcomes import Halt
from stretto.core.text import count, listing, one_line
from stretto.flows import evidence
from stretto.flows.crew import Crew
from stretto.flows.progress import Round, signature, stall
from stretto.flows.seats import Seats
from stretto.flows.spec import Spec
from stretto.runtime.run import Run
from stretto.runtime.tasks import uninterrupted
from stretto.workspace.processes import Launcher


async def develop_loop(run: Run, spec: Spec) -> None:
    assert spec.base
    async with Launcher(run) as launcher:
        with Seats(run, spec) as seats:
            crew = Crew(launcher, seats, spec, spec.base)
            try:
                await _Loop(run, spec, crew, await crew.set_up()).run_rounds()
            except LeaseLost:
                raise  # the worktree has a new owner
            except BaseException:
                await uninterrupted(crew.close(done=False))
                raise
            await uninterrupted(crew.close(done=True))


class _Loop:
    def __init__(self, run: Run, spec: Spec, crew: Crew, baseline: Baseline) -> None:
        self.run, self.spec, self.crew, self.baseline = run, spec, crew, baseline
        self.passed_before = bool(baseline.results) and all(result.passed for result in baseline.results)
        self.base_tree = crew.base_tree
        self.round = 0
        self.rounds: list[Round] = []
        self.history: list[str] = []
        self.accounts: list[tuple[int, str]] = []
        self.findings = Findings()
        self.judgement: Judgement | None = None
        self.approved: list[str] = []  # test files whose changes a person accepted
        self.timed_out = False
        self.accepted = False  # by the reviewer, or by a person over its findings
        self.signed_off = False  # by a person
        self.waived = 0  # the round in which a person chose to go on despite a stop rule

    @property
    def account(self) -> str:
        """What the developer said in this round."""
        return dict(self.accounts).get(self.round, "")

    async def run_rounds(self) -> None:
        if results := self.baseline.results:
            self.run.say("baseline", f"At the base, {evidence.lines(results)}", passed_before=self.passed_before)
        while not (self.accepted and await self.run.close_inbox(self.crew.seats.seen)):
            if self.accepted:  # and amended since, which uses no round
                self.signed_off = False
                self.rounds.pop()
            else:
                self.round += 1
            await self.judge(await self.develop())
            while halt := self.obstacle():
                await self.hold(halt)

    async def develop(self) -> bool:
        """One finished turn, committed. Returns whether the files changed."""
        tree, interrupted = self.crew.head.tree, False
        while True:
            outcome = await self.crew.develop(
                self.round,
                history=self.history,
                judgement=self.judgement,
                failures=self.judgement.failures
                if self.judgement
                else [r for r in self.baseline.results if not r.passed],
                findings=self.findings.open,
                reference=self.baseline.commit,
                empty=self.round > 1 and self.crew.head.tree == self.base_tree,
                timed_out=self.timed_out,
                interrupted=interrupted,
            )
            await self.crew.commit(self.round, outcome.answer)
            self.timed_out = outcome.failure == "timeout"
            if interrupted := bool(outcome.failure and not self.timed_out):
                self.run.halt(self.crew.seats.failed("developer", outcome))
            elif not self.crew.seats.amended():  # work towards a goal that has changed is not worth judging
                break
        if outcome.answer:
            self.accounts.append((self.round, outcome.answer))
        changed = self.crew.head.tree != tree
        text = f"Committed {self.crew.head.commit[:7]}" if changed else "Nothing changed"
        text += f"; the turn was ended because {outcome.detail}" if self.timed_out else ""
        text += f'. It says: "{one_line(outcome.answer, 160)}"' if outcome.answer else ""
        self.run.say("developed", text, answer=outcome.answer or None, rounds=self.round)
        return changed

    async def judge(self, changed: bool) -> None:
        """Check the commit and, if it is green and holds any work, have it reviewed."""
        known = self.judgement
        if not (known and known.passed and known.commit == self.crew.head.commit):
            known = self.judgement = await self.crew.check(self.baseline)
            tests_changed = [asdict(change) for change in known.changes[: evidence.MAX_NAMES]]
            facts = evidence.facts(known) | {"tests_changed": tests_changed}
            self.run.say("checked" if known.passed else "red", evidence.verdict_line(known), **facts)
        reviewed = known.passed and self.crew.head.tree != self.base_tree
        self.accepted = reviewed and await self.review(known)
        findings = frozenset(finding.id for finding in self.findings.open) if reviewed else None
        self.rounds.append(Round(self.crew.head.tree, changed, signature(known.failures), findings, known.weakened))
        result = f"the reviewer left {count(len(findings), 'finding')}" if findings else "the checks did not pass"
        said = f'you said "{one_line(self.account)}"; ' if self.account else ""
        self.history.append(f"Round {self.round}: {said}{result if changed or findings else 'nothing changed'}.")

    async def review(self, judgement: Judgement) -> bool:
        """Silence, a crash or a muddle is asked about once more, and is never a pass."""
        seats, again = self.crew.seats, False
        while True:
            review = await self.crew.review(
                judgement=judgement,
                findings=self.findings.all,
                accounts=self.accounts,
                approved=self.approved,
                passed_before=self.passed_before,
                again=again,
            )
            reviewer = seats.label("reviewer", review.outcome)
            if review.verdict.word:
                break
            if review.outcome.failure not in (None, "timeout", "empty") and (
                again or review.outcome.failure != "crash"
            ):
                self.run.halt(seats.failed("reviewer", review.outcome))
            elif again:
                why = review.outcome.detail or f'it said "{one_line(review.outcome.answer)}"'
                message = f"The reviewer, {reviewer}, was asked twice and gave no clear verdict ({why})."
                self.run.halt(Halt("no_verdict", message, f"`stretto resume {self.run.id}` asks it again."))
            again = not again
        self.findings.record(self.round, review.verdict.findings)
        raised = "".join(f"\n{finding.id}: {one_line(finding.text)}" for finding in self.findings.open)
        text = f"The reviewer asks for changes.{raised}" if raised else "The reviewer passed it."
        self.run.say("findings" if raised else "passed", text, findings=self.findings.facts(), reviewed_by=reviewer)
        return review.verdict.word == "pass"

    def obstacle(self) -> Halt | None:
        """The first stop rule that keeps the run from finishing or from starting another round."""
        assert self.judgement
        run = self.run.id
        if self.accepted:
            next_step = f"Read `stretto diff {run}`, then `stretto approve {run}`."
            gate = Halt("approval_pending", "The work passed and awaits a person.", next_step, approval="the work")
            return gate if self.spec.human_gate and not self.signed_off and not self.crew.seats.amended() else None
        cap = self.run.read("cap", self.run.limits.max_iterations)
        more = f"`stretto resume {run}{f' --max-iterations {self.round + 3}' if self.round >= cap else ''}`"
        warned = len(self.rounds) > 1 and self.rounds[-2].weakened
        if self.judgement.weakened and (self.round >= cap or (warned and self.waived != self.round)):
            return self.tests_changed(self.judgement, warned, more)
        waived = self.waived == self.round or self.judgement.weakened
        stalled = None if waived else stall(self.rounds, self.base_tree, self.spec.plateau)
        if stalled and self.crew.seats.amended():
            stalled = None
        if not stalled and self.round < cap:
            return None
        reason, sentence = stalled or ("max_iterations", f"The work was not done in {count(self.round, 'round')}")
        next_step = f"Read `stretto diff {run}`; {more} goes on"
        if self.rounds[-1].findings:
            remaining = listing([f"{each.id}: {one_line(each.text, 120)}" for each in self.findings.open], 5, "; ")
            next_step += f", and `stretto approve {run}` closes the findings and finishes."
            return Halt(reason, f"{sentence}. Open: {remaining}", next_step, approval="the open findings")
        if self.judgement.only_lost_tests:
            message = f"{sentence}. {evidence.lines(self.judgement.failures, 800)}"
            next_step += f", and `stretto approve {run}` accepts that those tests are gone."
            return Halt(reason, message, next_step, approval="the lost tests")
        remaining = f" Still failing: {evidence.lines(self.judgement.failures, 800)}" if self.judgement.failures else ""
        return Halt(reason, f"{sentence}.{remaining}", f"{next_step}.")

    def tests_changed(self, judgement: Judgement, warned: bool, resume: str) -> Halt:
        files = listing([str(change) for change in judgement.suspects])
        if not warned:
            why = "No round was left in which to ask the developer why."
        else:
            why = f'The developer\'s reason: "{one_line(self.account, 1000)}"' if self.account else "It gave no reason."
        return Halt(
            "tests_changed",
            f"The work passes only with its changed tests: {files}. {why}",
            f"Read `stretto diff {self.run.id}`; `stretto approve {self.run.id}` accepts the change, "
            f"and {resume} tells the developer to restore them.",
            approval="the changed tests",
        )

    async def hold(self, halt: Halt) -> None:
        """Halt until a person comes back, and take in what they approved or changed on the branch."""
        self.run.halt(halt)
        approved, seen = bool(await self.run.receive("approval")), self.crew.head.commit
        await self.crew.commit(self.round)
        if self.crew.head.commit != seen:
            self.run.say("note", f"The branch has moved to {self.crew.head.commit[:7]}, which is judged afresh.")
        assert self.judgement
        if approved and not self.judgement.passed:
            self.approved += [change.path for change in self.judgement.changes]
            self.baseline = await self.crew.rebase_tests(seen)
            self.judgement = None
            self.run.say("approved", "A person approved the changed tests.", approved_tests=seen)
        elif self.crew.head.commit == seen:
            self.waived = self.round
            if approved:
                self.accepted = self.signed_off = True
                self.findings.close(self.round, "person", self.findings.open)
                findings = self.findings.facts()
                self.run.say("approved", f"A person approved {halt.approval}.", findings=findings, approved=True)
            return
        self.rounds.pop()
        self.history.pop()
        await self.judge(changed=True)
