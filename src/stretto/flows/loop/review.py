"""Judges who sit at once, and the one verdict that they come to."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stretto.agents.agent import MAX_ANSWER, Outcome
from stretto.checks.findings import MAX_FINDING_CHARS, MAX_FINDINGS, Finding, Findings
from stretto.checks.verdict import OF_WORK, Verdict, Word, read_verdict
from stretto.core.facts import Facts, Vote
from stretto.core.outcomes import Halt
from stretto.core.text import clip, one_line
from stretto.flows.agent_pool import AgentPool, outcome_of
from stretto.flows.spec import role_of
from stretto.runtime.concurrency import gather_all
from stretto.runtime.past import PastTurn
from stretto.runtime.run import codec
from stretto.workspace import untrusted
from stretto.workspace.workdir import Workdir

MAX_ACCOUNT = 20_000  # of an answer, in the journal


@dataclass(frozen=True)
class Review:
    """One judge's turn, and the verdict that was read from it."""

    outcome: Outcome
    verdict: Verdict

    @classmethod
    def of(cls, outcome: Outcome, *files: str, words: tuple[Word, ...] = OF_WORK) -> "Review":
        verdict = Verdict(None) if outcome.failure else read_verdict(outcome.answer, *files, of=words)
        if files and (spoken := read_verdict(outcome.answer, of=words)).word:
            verdict = replace(verdict, tests=spoken.tests)  # code that the reviewer ran could have written a file
        findings = [clip(text, 4000) for text in verdict.findings[:200]]
        notes = [one_line(text, MAX_FINDING_CHARS) for text in verdict.notes[:MAX_FINDINGS]]
        verdict = replace(verdict, findings=findings, notes=notes)
        return cls(replace(outcome, answer=clip(outcome.answer, MAX_ACCOUNT)), verdict)

    @classmethod
    def recalled(cls, turn: PastTurn) -> "Review":
        return cls(outcome_of(turn), codec(Verdict).validate_python(turn.verdict))


Ask = Callable[[str, bool], Awaitable[Review]]  # takes a seat's key, and whether it is being asked again


async def opinion(ask: Ask, key: str) -> Review:
    """Silence, a crash or a muddle is asked about once more."""
    review = await ask(key, False)
    unclear = not review.verdict.word and review.outcome.failure in (None, "timeout", "empty", "crash")
    return await ask(key, True) if unclear else review


def no_verdict(pool: AgentPool, key: str, outcome: Outcome) -> Halt:
    if outcome.failure not in (None, "timeout", "empty"):
        return pool.failure_halt(key, outcome)
    why = outcome.detail or f'it said "{one_line(outcome.answer)}"'
    message = f"The {role_of(key)}, {pool.agent(key, outcome)}, was asked twice and gave no clear verdict ({why})."
    return Halt("no_verdict", message, f"`stretto resume {pool.run.id}` asks it again.")


class ReviewPanel:
    """A pass takes more than half of all the seats, or every one. So a judge who could not judge never helps it."""

    def __init__(self, pool: AgentPool, keys: list[str], unanimous: bool) -> None:
        self.pool = pool
        self.keys = keys
        self.needed = len(keys) if unanimous else len(keys) // 2 + 1
        self.findings = Findings()
        self.reviews: dict[str, Review] = {}  # the latest, by seat

    def findings_of(self, key: str) -> list[Finding]:
        name = self.pool.name(key)
        return [finding for finding in self.findings.all if name in finding.by]

    async def judge(self, round: int, ask: Ask) -> bool:
        pool = self.pool
        silent = self.keys
        while True:
            self.reviews |= zip(silent, await gather_all(opinion(ask, key) for key in silent), strict=True)
            words = [review.verdict.word for review in self.reviews.values()]
            silent = [key for key in self.keys if not self.reviews[key].verdict.word]
            stopped = [key for key in silent if self.reviews[key].outcome.failure == "risk"]
            if not stopped and ((passed := words.count("pass") >= self.needed) or "findings" in words):
                break
            key = (stopped or silent)[0]
            pool.run.halt(no_verdict(pool, key, self.reviews[key].outcome))
        for key, review in self.reviews.items():
            if review.verdict.word:
                self.findings.record(round, review.verdict.findings, pool.name(key))
        self._announce(passed)
        return passed

    def _announce(self, passed: bool) -> None:
        pool = self.pool
        alone = len(self.keys) == 1
        votes: list[Vote] = [
            {"reviewer": str(pool.agent(key, review.outcome)), "verdict": review.verdict.word}
            for key, review in self.reviews.items()
        ]
        agreeing = [str(vote["reviewer"]) for vote in votes if vote["verdict"] == ("pass" if passed else "findings")]
        if alone:
            text = "The reviewer passed it." if passed else "The reviewer asks for changes."
        else:
            unclear = sum(not vote["verdict"] for vote in votes)
            text = f"{len(agreeing)} of {len(votes)} reviewers {'passed it' if passed else 'ask for changes'}"
            text += f", and {unclear} could not judge." if unclear else "."
        for finding in self.findings.open:
            text += f"\n{finding.id}: {one_line(finding.text)}{'' if alone else f' [{_names(finding)}]'}"
        notes = [note for review in self.reviews.values() for note in review.verdict.notes]
        facts: Facts = {
            "review_notes": list(dict.fromkeys(notes)),
            "findings": self.findings.facts(),
            "reviewed_by": ", ".join(dict.fromkeys(agreeing)),
            "votes": votes,
        }
        pool.run.record_once("passed" if passed else "findings", text, **facts)


def _names(finding: Finding) -> str:
    return ", ".join(finding.upheld_by)


@contextmanager
def review_files(workdir: Workdir) -> Iterator[list[str]]:
    """A reviewer may write its verdict in `reviews/`. The list gets the text of each file written in the block."""
    folder = workdir.cwd / "reviews"
    texts: list[str] = []
    leads_elsewhere = folder.resolve() != workdir.root.resolve() / folder.relative_to(workdir.root)
    if leads_elsewhere or (folder.exists() and not folder.is_dir()):
        yield texts
        return

    def stamps() -> dict[Path, int]:
        files = [folder / name for name in untrusted.files_in(workdir.cwd, "reviews") if name.endswith(".md")]
        return {path: path.stat().st_mtime_ns for path in files}

    folder.mkdir(parents=True, exist_ok=True)
    before = stamps()
    workdir.open_to_all = [folder]
    try:
        yield texts
        for path, stamp in sorted(stamps().items()):
            if before.get(path) != stamp:
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    texts.append(workdir.run.masker.text(file.read(MAX_ANSWER)))
                if path not in before:
                    path.unlink()
    finally:
        workdir.open_to_all = []
        with suppress(OSError):
            folder.rmdir()
