"""Telling progress from going in circles. Progress means that failing tests or open findings shrink or change."""

import hashlib
import re
from dataclasses import dataclass

from stretto.checks.command import CheckResult

STALEMATE_REVIEWS = 3
IDLE_ROUNDS = 2
# What differs between two runs of one failure: durations, times, addresses, temporary paths and line numbers.
_NOISE = re.compile(
    r"\b\d+(\.\d+)? ?(ns|[µu]s|ms|s|sec|seconds)\b|duration_ms\W+[\d.]+|\d+:\d\d:\d\d[\d.,]*|\b0x[0-9a-f]+"
    r"|/(tmp|var/folders)/\S+|(:|line )\d+"
)


@dataclass(frozen=True)
class Round:
    tree: str
    changed: bool  # since the round before
    failures: str | None = None  # a signature, if checks failed and said how
    findings: frozenset[str] | None = None  # the open ones, if there was a review
    weakened: bool = False


def signature(failures: list[CheckResult]) -> str | None:
    """None for checks that fail in silence: nothing can be told from those, so only the cap ends them."""
    parts = []
    for result in failures:
        lines = result.failing + result.missing or _NOISE.sub("", result.output).splitlines()
        if result.code is None:
            lines = ["timed out"]
        parts += [f"{result.command}\0{line}" for line in sorted(lines)]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest() if parts else None


def stall(rounds: list[Round], base_tree: str, plateau: int) -> tuple[str, str] | None:
    """The reason and the sentence, if the latest rounds are getting nowhere."""
    reviews = [round.findings for round in rounds if round.findings is not None][-STALEMATE_REVIEWS:]
    if rounds[-1].findings and reviews.count(reviews[-1]) == STALEMATE_REVIEWS:
        return "stalemate", f"The reviewer raised the same findings {STALEMATE_REVIEWS} times running"
    if [round.changed for round in rounds[-IDLE_ROUNDS:]] == [False] * IDLE_ROUNDS:
        return "no_change", f"Nothing was changed in {IDLE_ROUNDS} rounds running"
    # Undoing a change to the tests is what the developer was asked to do.
    trees = [round.tree for round in rounds if round.changed and not round.weakened]
    if rounds[-1].changed and not rounds[-1].weakened and _returns(trees, base_tree):
        return "oscillation", "The work went back to a state that had already been tried"
    states = [round.failures or round.findings for round in rounds]
    if len(states) >= 4 and all(states[-4:]) and states[-1] == states[-3] != states[-2] == states[-4]:
        return "oscillation", "The work keeps trading one failure for another and back"
    if rounds[-1].failures and states[-plateau:].count(states[-1]) == plateau:
        return "plateau", f"The checks failed in the same way in {plateau} rounds running"
    return None


def _returns(trees: list[str], base_tree: str) -> bool:
    return trees[-1] != base_tree and trees[-1] in trees[:-2] and trees[-1] != trees[-2]
