"""What a result lacks although its run has ended: parts that were left out, any confirmed answer, or proof.

Every surface takes this from here, so that none of them heads part of a result as the whole.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from stretto.core.kinds import traits_of
from stretto.core.text import count, listing
from stretto.runtime.proof_summary import proof_label
from stretto.store.store import RunRow, Store
from stretto.store.tasks import Filter, Task

if TYPE_CHECKING:
    from stretto.core.facts import ProofLevel
    from stretto.core.run_object import ShortfallFields

ENDED = ("done", "halted", "stopped", "failed")
MOST_NAMED = 10


class Shortfall(NamedTuple):
    incomplete: bool = False  # parts of the work were left out
    unconfirmed: bool = False  # it has no answer that a verifier confirmed
    text: str = ""
    proof: ProofLevel | None = None  # if any was sought

    @property
    def label(self) -> str:
        """The words that stand beside the run's status."""
        words = []
        if self.incomplete:
            words.append("incomplete")
        if self.unconfirmed:
            words.append("unverified")
        return ", ".join(words)

    def fields(self) -> ShortfallFields:
        """As the run object has it."""
        return {
            "incomplete": self.incomplete,
            "label": self.label or None,
            "shortfall": self.text or None,
            "proof_label": self.proof,
        }


def shortfall_of(store: Store, run: RunRow) -> Shortfall:
    """Nothing is lacking while a run goes on, since a part that was cancelled can be started again."""
    if run.status not in ENDED:
        return Shortfall()
    return _shortfall_of_parts(store, run)._replace(proof=proof_label(run.facts))


def _shortfall_of_parts(store: Store, run: RunRow) -> Shortfall:
    traits = traits_of(run.kind)
    if not traits.part:
        return Shortfall()
    if traits.confirms_answers:
        return shortfall_of_answers(store, run.id, traits.part)
    if run.facts.get("plan"):  # the ledger knows what became of its tasks, and a blocked one halts the run
        left = run.facts.get("left_to_others") or ""
        return Shortfall(incomplete=bool(left), text=left)
    if run.facts.get("winner"):
        return _shortfall_of_choice(store, run.id)
    sentences = [_left_out(store, run.id, traits.part)]
    if not run.facts.get("graph"):  # whose nodes are single loops, and so have no parts of their own to lack
        sentences += _shortfalls_within(store, run.id, traits.part)
    text = _joined(sentences)
    return Shortfall(incomplete=bool(text), text=text)


def shortfall_of_answers(store: Store, run_id: str, noun: str) -> Shortfall:
    """Of a run whose parts each give an answer, which a verifier is to confirm."""
    left_out = _left_out(store, run_id, noun)
    unconfirmed = not _has_confirmed_answer(store, run_id)
    sentences = [left_out]
    if unconfirmed:
        sentences.append("No answer was confirmed by a verifier.")
    return Shortfall(incomplete=bool(left_out), unconfirmed=unconfirmed, text=_joined(sentences))


def heading(status: str, reason: str | None, label: str | None, proof: ProofLevel | None) -> str:
    """A run's status as it heads a result, such as `done, proven` or `halted (budget)`.

    Work that halted is not headed as proven, since what halted it may be a cheat.
    """
    text = status
    if status == "halted" and reason:
        text += f" ({reason})"
    if label:
        text += f", {label}"
    if proof and status == "done":
        text += f", {proof}"
    return text


def _left_out(store: Store, run_id: str, noun: str) -> str:
    tasks = list(store.tasks.where(run_id, Filter(["cancelled", "proposed", "waived"])))
    if not tasks:
        return ""
    total = sum(store.tasks.counts(run_id).values())
    names = listing([f"{task.id} ({_fate(task)})" for task in tasks], MOST_NAMED)
    return f"The result lacks {len(tasks):,} of its {count(total, noun)}: {names}."


def _fate(task: Task) -> str:
    if task.status == "waived":
        return "failed"
    if task.status == "cancelled":
        return "cancelled"
    if task.blockers:
        return "blocked"
    return "not finished" if task.attempts else "not started"


def _has_confirmed_answer(store: Store, run_id: str) -> bool:
    for task in list(store.tasks.where(run_id, Filter(["completed"]))):
        if task.run_id and store.get(task.run_id).facts.get("verdict") == "confirmed":
            return True
    return False


def _shortfall_of_choice(store: Store, run_id: str) -> Shortfall:
    """The winner's work is the whole result. Only a judge's choice is narrowed by a part that dropped out."""
    dropped = [task.id for task in store.tasks.where(run_id, Filter(["cancelled"]))]
    if not dropped or store.spec(run_id).get("race") != "judge":
        return Shortfall()
    return Shortfall(text=f"The winner was chosen without {listing(dropped)}, which did not finish.")


def _shortfalls_within(store: Store, run_id: str, noun: str) -> list[str]:
    sentences = []
    for task in list(store.tasks.where(run_id, Filter(["completed"]))):
        if not task.run_id:
            continue
        within = shortfall_of(store, store.get(task.run_id))
        if within.incomplete:
            sentences.append(f"{noun.capitalize()} {task.id} is incomplete. {within.text}")
    return sentences


def _joined(sentences: list[str]) -> str:
    return " ".join(sentence for sentence in sentences if sentence)
