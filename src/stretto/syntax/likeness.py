"""Pairs up pieces of code that are alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

_MAX_HOLDERS = 50  # a pair of tokens that more pieces share suggests no candidates, which keeps the time linear
_CANDIDATES = 10  # that are compared in full with each piece


def pair_by_likeness(
    before: Mapping[Key, Sequence[str]], after: Mapping[Key, Sequence[str]], least: float
) -> list[tuple[Key, Key]]:
    """The likest first. Likeness runs from 0 to 1: the share of neighbouring tokens that two pieces have in common."""
    old_keys = list(before)
    new_keys = list(after)
    new_pairs = [_neighbours(code) for code in after.values()]
    holders = defaultdict(list)
    for new, neighbours in enumerate(new_pairs):
        for pair in neighbours:
            holders[pair].append(new)
    scored = []
    for old, code in enumerate(before.values()):
        neighbours = _neighbours(code)
        shared = Counter(new for pair in neighbours if len(holders[pair]) <= _MAX_HOLDERS for new in holders[pair])
        for new, _ in shared.most_common(_CANDIDATES):
            likeness = 2 * (neighbours & new_pairs[new]).total() / (neighbours.total() + new_pairs[new].total())
            if likeness >= least:
                scored.append((-likeness, old, new))
    partners: dict[int, int] = {}
    taken = set()
    for _, old, new in sorted(scored):
        if old not in partners and new not in taken:
            partners[old] = new
            taken.add(new)
    return [(old_keys[old], new_keys[new]) for old, new in partners.items()]


def _neighbours(code: Sequence[str]) -> Counter[tuple[str, str]]:
    return Counter(pairwise(["", *code, ""]))
