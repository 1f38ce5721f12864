"""The verified loop: produce, commit, check, and review when green, until it passes or a stop rule halts it."""

from dataclasses import asdict, replace
from typing import Any

from stretto.checks.gate import Judgement
from stretto.core.outcomes import Halt
from stretto.core.text import count, listing, one_line
from stretto.flows.loop import evidence, secret_guard
from stretto.flows.loop import recorded_state as recorded
from stretto.flows.loop.phases import DEV, Phase
from stretto.flows.loop.policy import Oversight
from stretto.flows.loop.recorded_state import CHANGED_TESTS, LOST_TESTS, OPEN_FINDINGS, LoopState
from stretto.flows.loop.review import Review, ReviewPanel
from stretto.flows.loop.steps import LoopSteps
from stretto.flows.loop.stop_rules import Round, signature, stall
from stretto.workspace.git.repository import Revision
from stretto.workspace.policy import Risk


def human_gate(run_id: str) -> Halt:
    next_step = f"Read `stretto diff {run_id}`, then `stretto approve {run_id}`."
    return Halt("approval_pending", "The work passed and awaits a person.", next_step, approval="the work")


def _history_line(number: int, account: str, round: Round, accepted: bool) -> str:
    """What later prompts say of a round."""
    if accepted:
        result = "it passed"
    elif round.findings:
        result = f"the review left {count(len(round.findings), 'finding')}"
    elif round.changed:
        result = "the checks did not pass"
    else:
        result = "nothing changed"
    said = f'you said "{one_line(account)}"; ' if account else ""
    return f"Round {number}: {said}{result}."


class Loop:
    """`last` is whether the run ends with it."""

    def __init__(self, steps: LoopSteps, phase: Phase = DEV, *, last: bool = True) -> None:
        self.run = steps.run
        self.steps = steps
        self.pool = steps.pool
        self.phase = phase
        self.last = last
        self.spec = steps.pool.spec
        results = steps.baseline.results
        self.passed_before = phase is DEV and bool(results) and all(result.passed for result in results)
        self.start = steps.base if self.spec.start else steps.head
        self.panel = ReviewPanel(self.pool, self.spec.panel("reviewer"), self.spec.unanimous)
        self.findings = self.panel.findings
        self.oversight = Oversight(steps)
        self.round = self.extra_rounds = 0
        self.rounds: list[Round] = []
        self.history: list[str] = []
        self.accounts: list[tuple[int, str]] = []
        self.context: dict[str, Any] = {"drafts": {}, "setback": None}  # for the prompt
        self.judgement: Judgement | None = None
        self.approved: list[str] = []  # test files whose changes a person accepted
        self.timed_out = False
        self.accepted = False  # by the reviewers, or by a person over their findings
        self.followed_up = ""  # the commit that last passed `follow_up`
        self.signed_off = False  # by a person
        self.waived = 0  # the round in which a person chose to go on despite a stop rule

    @property
    def account(self) -> str:
        """What the agent said in this round."""
        return dict(self.accounts).get(self.round, "")

    async def run_rounds(self) -> None:
        await self.go_on()
        await self._further_rounds()

    async def _further_rounds(self) -> None:
        while not (self.accepted and await self.closed()):
            if self.accepted:  # and amended since, which uses no round
                self.signed_off = False
                self.rounds.pop()
            else:
                self.round += 1
            await self.judge(await self.produce())
            await self.settle()

    async def take_over(self, start: str) -> None:
        """Finish work that child runs did and had reviewed. It goes to a developer only if the whole falls short."""
        self.start = await self.run.step("start", Revision, lambda _: self.steps.repository.snapshot(start), start)
        self.pool.note_delivered()
        if not await self.go_on():
            await self.judge(changed=True, reviewed_before=not self.spec.criteria)
            await self.settle()
        await self._further_rounds()

    async def go_on(self) -> bool:
        """Finish the round in which an earlier version left the loop. False if there is none.

        The work is checked again, by today's rules. Its turns and reviews come from the record.
        """
        steps = self.steps
        if not (state := recorded.loop_state(self.run.past, self.phase)):
            return False
        await self.restore(state)
        before = await steps.repository.snapshot(steps.commit_before(state.since))
        if state.produced:
            if state.held:
                await steps.commit(self.round)
            taken_over = state.round == 0
            as_gathered = taken_over and steps.head == before and not self.spec.criteria
            await self.judge(taken_over or steps.head.tree != before.tree, reviewed_before=as_gathered)
        else:
            steps.head = before
            if self.rounds:
                self.judgement = await self.check()  # for the prompt
            self.oversight.go_on_with_turn()
            await self.judge(await self.produce())
        if self._findings_were_approved(state):
            self.sign_off(OPEN_FINDINGS)
        await self.settle()
        return True

    async def restore(self, state: LoopState) -> None:
        """Become the loop that the record describes, as it was before its latest round was judged."""
        steps = self.steps
        self.pool.skip_to(state.since.seq + 1 if state.produced else state.since.seq)
        self.round = state.round
        self.timed_out = state.timed_out
        self.findings.all = state.findings
        if not self.spec.start and (began := recorded.beginning(self.run.past, self.phase)):
            self.start = await steps.repository.snapshot(steps.commit_before(began))
        tree = self.start.tree
        for earlier in state.rounds:
            if earlier.account:
                self.accounts.append((earlier.number, earlier.account))
            if earlier.number < state.round:
                before = tree
                tree = (await steps.repository.snapshot(steps.commit_before(earlier.produced))).tree
                self.rounds.append(Round(tree, tree != before, None, earlier.findings, earlier.weakened))
                self.history.append(_history_line(earlier.number, earlier.account, self.rounds[-1], False))
        if approved := state.approved_tests:
            self.approved += approved.paths
            if steps.baseline.commit != approved.commit:
                await steps.hold_to_tests_of(approved.commit)
            self.run.record_once("approved", "A person approved the changed tests.", approved_tests=approved.commit)

    def _findings_were_approved(self, state: LoopState) -> bool:
        """That holds for the commit and the findings which the person saw, whether or not today's rules halt there."""
        assert self.judgement
        still_open = {finding.id for finding in self.findings.open}
        return self.judgement.passed and any(
            halt.approved
            and halt.approval == OPEN_FINDINGS
            and halt.shown.commit == self.steps.head.commit
            and still_open <= halt.shown.findings
            for halt in state.halts
        )

    async def closed(self) -> bool:
        return await self.run.close_inbox(self.pool.seen) if self.last else not self.pool.amended()

    async def settle(self) -> None:
        """Until the loop may end, or go on to another round."""
        while True:
            if self.accepted and self.followed_up != self.steps.head.commit:
                self.accepted = await self.follow_up()
                self.followed_up = self.steps.head.commit * self.accepted
            if not (halt := self.obstacle()):
                return
            await self.hold(halt)

    async def follow_up(self) -> bool:
        """What accepted work has yet to pass."""
        if self.phase is not DEV or "review" not in self.spec.phases or self.signed_off:
            return True
        passed = await self.review(whole=True)
        self.rounds[-1] = replace(self.rounds[-1], findings=frozenset(finding.id for finding in self.findings.open))
        return passed

    async def produce(self) -> bool:
        """One finished turn, committed. Returns whether the files changed."""
        steps = self.steps
        phase = self.phase
        tree = self.steps.head.tree
        interrupted = False
        refused: list[Risk] = []
        secrets: secret_guard.SecretNotice | None = None
        at_base = [result for result in steps.baseline.results if not result.passed and phase is DEV]
        while True:
            await self.oversight.before_turn()
            outcome = await steps.produce(
                phase,
                self.round,
                history=self.history,
                judgement=self.judgement,
                failures=self.judgement.failures if self.judgement else at_base,
                idle=[result for result in steps.baseline.results if result.ran_nothing and phase is DEV],
                findings=self.findings.open,
                reference=steps.baseline.commit,
                empty=self.round > 1 and steps.head.tree == self.start.tree,
                timed_out=self.timed_out,
                interrupted=interrupted,
                refused=refused,
                secrets=secrets,
                **self.context,
            )
            before = steps.head
            await steps.commit(self.round, outcome.answer)
            refused = await self.oversight.after_turn(phase.role, outcome, self.start.commit)
            recorded = await self.record("" if outcome.failure or refused else outcome.answer, before)
            self.timed_out = outcome.failure == "timeout"
            if interrupted := bool(outcome.failure and not self.timed_out):
                self.run.halt(self.pool.failure_halt(phase.role, outcome))
                continue
            secrets = await secret_guard.after_turn(steps, secrets, outcome.answer)
            # Work towards a goal that has changed is not worth judging.
            if not (refused or secrets or self.pool.amended()):
                break
        if outcome.answer and not recorded:
            self.accounts.append((self.round, outcome.answer))
        changed = steps.head.tree != tree
        text = f"Committed {steps.head.commit[:7]}" if changed else "Nothing changed"
        text += f"; the turn was ended because {outcome.detail}" if self.timed_out else ""
        text += f'. It says: "{one_line(outcome.answer, 160)}"' if outcome.answer else ""
        claimed = phase is DEV and not self.timed_out  # the agent gave its work as finished
        self.run.record_once("developed", text, answer=outcome.answer or None, rounds=self.round, claimed=claimed)
        return changed

    async def record(self, answer: str, before: Revision) -> bool:
        """After each turn. True if the answer is itself the work, and is now on the branch."""
        return False

    async def check(self) -> Judgement:
        judgement = await self.steps.check()
        tests_changed = [asdict(change) for change in judgement.changes[: evidence.MAX_NAMES]]
        facts = evidence.facts(judgement) | {"tests_changed": tests_changed}
        self.run.record_once("checked" if judgement.passed else "red", evidence.verdict_line(judgement), **facts)
        return judgement

    async def judge(self, changed: bool, reviewed_before: bool = False) -> None:
        """Check the commit and, if it is green and holds any work, have it reviewed."""
        await secret_guard.settle(self.steps)
        known = self.judgement
        head = self.steps.head
        if self.phase is DEV:
            await self.oversight.note_strays(self.start.commit)
        if not (known and known.passed and known.commit == head.commit):
            known = self.judgement = await self.check()
        reviewed = known.passed and head.tree != self.start.tree
        self.panel.reviews.clear()
        self.accepted = reviewed and (reviewed_before or await self.review())
        findings = frozenset(finding.id for finding in self.findings.open) if reviewed else None
        self.rounds.append(Round(head.tree, changed, signature(known.failures), findings, known.weakened))
        self.history.append(_history_line(self.round, self.account, self.rounds[-1], self.accepted))
        if self.phase is DEV:
            verdicts = {self.pool.name(key): review.verdict for key, review in self.panel.reviews.items()}
            criteria = evidence.traced(known, self.spec.criteria, verdicts, self.accepted)
            strayed = self.oversight.strayed
            self.run.record_once(
                "drift", "", drift={"scope": self.spec.scope, "outside_scope": strayed, "criteria": criteria}
            )

    async def review(self, whole: bool = False) -> bool:
        """`whole` is a review of the project as it now stands, and not of the change alone."""

        async def ask(key: str, again: bool) -> Review:
            return await self.steps.review(
                key,
                f"{'final' if whole else self.phase.reviews}-{self.round}",
                phase=self.phase,
                whole=whole,
                judgement=self.judgement,
                findings=self.panel.findings_of(key),
                accounts=self.accounts,
                approved=self.approved,
                passed_before=self.passed_before,
                strayed=self.oversight.strayed,
                again=again,
            )

        return await self.panel.judge(self.round, ask)

    def obstacle(self) -> Halt | None:
        """The first stop rule that keeps the run from finishing or from starting another round."""
        assert self.judgement
        run = self.run.id
        if self.accepted:
            gated = self.last and self.spec.human_gate and not self.signed_off
            return human_gate(run) if gated and not self.pool.amended() else None
        limits = self.run.limits
        cap = (
            self.run.record_value("cap", limits.phase_rounds.get(self.phase.name, limits.max_iterations))
            + self.extra_rounds
        )
        more = f"`stretto resume {run}{f' --max-iterations {self.round + 3}' if self.round >= cap else ''}`"
        warned = len(self.rounds) > 1 and self.rounds[-2].weakened
        if self.judgement.weakened and (self.round >= cap or (warned and self.waived != self.round)):
            return self.tests_changed(self.judgement, warned, more)
        waived = self.waived == self.round or self.judgement.weakened
        stalled = None if waived else stall(self.rounds, self.start.tree, self.spec.plateau)
        if stalled and self.pool.amended():
            stalled = None
        if not stalled and self.round < cap:
            return None
        reason, sentence = stalled or (
            "max_iterations",
            f"The {self.phase.subject} was not done in {count(self.round, 'round')}",
        )
        next_step = f"Read `stretto diff {run}`; {more} goes on"
        if self.rounds[-1].findings:
            remaining = listing([f"{each.id}: {one_line(each.text, 120)}" for each in self.findings.open], 5, "; ")
            next_step += f", and `stretto approve {run}` closes the findings{' and finishes' * self.last}."
            return Halt(reason, f"{sentence}. Open: {remaining}", next_step, approval=OPEN_FINDINGS)
        if self.judgement.only_lost_tests:
            message = f"{sentence}. {evidence.lines(self.judgement.failures, 800)}"
            next_step += f", and `stretto approve {run}` accepts that those tests are gone."
            return Halt(reason, message, next_step, approval=LOST_TESTS)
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
            approval=CHANGED_TESTS,
        )

    def sign_off(self, what: str | None) -> None:
        self.accepted = True
        self.signed_off = True
        self.findings.close(self.round, "person", self.findings.open)
        self.run.record_once(
            "approved", f"A person approved {what}.", findings=self.findings.facts(), approved=self.last
        )

    async def hold(self, halt: Halt) -> None:
        """Halt until a person comes back, and take in what they approved or changed on the branch."""
        self.run.halt(halt)
        approved = bool(await self.run.receive("approval"))
        seen = self.steps.head.commit
        await self.steps.commit(self.round)
        if self.steps.head.commit != seen:
            self.run.record_once(
                "note", f"The branch has moved to {self.steps.head.commit[:7]}, which is judged afresh."
            )
        assert self.judgement
        if approved and not self.judgement.passed:
            self.approved += [change.path for change in self.judgement.changes]
            await self.steps.hold_to_tests_of(seen)
            self.judgement = None
            self.run.record_once("approved", "A person approved the changed tests.", approved_tests=seen)
        elif self.steps.head.commit == seen:
            self.waived = self.round
            if approved:
                self.sign_off(halt.approval)
            return
        self.rounds.pop()
        self.history.pop()
        await self.judge(changed=True)
