"""What a person is told when a loop halts, and what they can do next."""

from dataclasses import dataclass

from stretto.checks.findings import Finding
from stretto.checks.gate import Judgement
from stretto.core.outcomes import Halt, Reason
from stretto.core.text import count, listing, one_line
from stretto.flows.loop import evidence
from stretto.flows.loop.recorded_state import CHANGED_TESTS, LOST_TESTS, OPEN_FINDINGS
from stretto.flows.loop.state import Progress
from stretto.flows.loop.stop_rules import IDLE_ROUNDS, STALEMATE_REVIEWS, StopRule, was_warned

SUGGESTED_ROUNDS = 3  # more, in the command that goes on


def human_gate(run_id: str) -> Halt:
    next_step = f"Read `stretto diff {run_id}`, then `stretto approve {run_id}`."
    return Halt("approval_pending", "The work passed and awaits a person.", next_step, approval="the work")


@dataclass(frozen=True)
class Stop:
    """A stop rule that was broken, with what it takes to explain that."""

    rule: StopRule
    run_id: str
    subject: str  # the work, or the plan
    progress: Progress
    judgement: Judgement
    open_findings: list[Finding]
    summary: str  # what the author said in the last round
    cap: int
    plateau: int
    ends_run: bool

    def halt(self) -> Halt:
        if self.rule is StopRule.CHANGED_TESTS:
            return self._for_changed_tests()
        reason, sentence = self._cause()
        approve = f"`stretto approve {self.run_id}`"
        next_step = f"Read `stretto diff {self.run_id}`; {self._resume_command()} goes on"
        failures = evidence.lines(self.judgement.failures, 800)
        if self.progress.rounds[-1].findings:
            findings = [f"{finding.id}: {one_line(finding.text, 120)}" for finding in self.open_findings]
            effect = "closes the findings and finishes" if self.ends_run else "closes the findings"
            message = f"{sentence}. Open: {listing(findings, 5, '; ')}"
            return Halt(reason, message, f"{next_step}, and {approve} {effect}.", approval=OPEN_FINDINGS)
        if self.judgement.only_lost_tests:
            next_step += f", and {approve} accepts that those tests are gone."
            return Halt(reason, f"{sentence}. {failures}", next_step, approval=LOST_TESTS)
        if self.judgement.failures:
            return Halt(reason, f"{sentence}. Still failing: {failures}", f"{next_step}.")
        return Halt(reason, f"{sentence}.", f"{next_step}.")

    def _cause(self) -> tuple[Reason, str]:
        """The reason as scripts read it, and a sentence."""
        match self.rule:
            case StopRule.SAME_FINDINGS:
                return "stalemate", f"The reviewer raised the same findings {STALEMATE_REVIEWS} times running"
            case StopRule.NO_CHANGE:
                return "no_change", f"Nothing was changed in {IDLE_ROUNDS} rounds running"
            case StopRule.SAME_FILES_AGAIN:
                return "oscillation", "The work went back to a state that had already been tried"
            case StopRule.TRADING_FAILURES:
                return "oscillation", "The work keeps trading one failure for another and back"
            case StopRule.SAME_FAILURES:
                return "plateau", f"The checks failed in the same way in {self.plateau} rounds running"
            case _:
                return "max_iterations", f"The {self.subject} was not done in {count(self.progress.number, 'round')}"

    def _for_changed_tests(self) -> Halt:
        files = listing([str(change) for change in self.judgement.suspects])
        if not was_warned(self.progress.rounds):
            why = "No round was left in which to ask the developer why."
        elif self.summary:
            why = f'The developer\'s reason: "{one_line(self.summary, 1000)}"'
        else:
            why = "It gave no reason."
        return Halt(
            "tests_changed",
            f"The work passes only with its changed tests: {files}. {why}",
            f"Read `stretto diff {self.run_id}`; `stretto approve {self.run_id}` accepts the change, "
            f"and {self._resume_command()} tells the developer to restore them.",
            approval=CHANGED_TESTS,
        )

    def _resume_command(self) -> str:
        if self.progress.number < self.cap:
            return f"`stretto resume {self.run_id}`"
        return f"`stretto resume {self.run_id} --max-iterations {self.progress.number + SUGGESTED_ROUNDS}`"
