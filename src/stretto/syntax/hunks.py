"""Where two lists of lines differ."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_MAX_COMPARISONS = 250_000  # of lines, between two anchors. A larger stretch with no unique line is one hunk.


class Hunk(NamedTuple):
    """Ranges of indexes, of which one may be empty."""

    before: range
    after: range


def hunks_between(before: Sequence[bytes], after: Sequence[bytes]) -> Iterator[Hunk]:
    """difflib takes quadratic time, so it gets only the stretches between lines that each side has once."""
    old_start = 0
    new_start = 0
    for old_end, new_end in [*_anchors(before, after), (len(before), len(after))]:
        yield from _hunks_within(before, after, Hunk(range(old_start, old_end), range(new_start, new_end)))
        old_start = old_end + 1
        new_start = new_end + 1


def _anchors(before: Sequence[bytes], after: Sequence[bytes]) -> list[tuple[int, int]]:
    """The longest run of unique lines that both sides have in the same order, found by patience sorting."""
    old_counts = Counter(before)
    new_counts = Counter(after)
    places = {line: index for index, line in enumerate(after) if new_counts[line] == old_counts[line] == 1}
    tops: list[int] = []
    previous: dict[int, int | None] = {}
    old_index_of = {}
    for old_index, line in enumerate(before):
        if line in places and line.strip():
            new_index = places[line]
            pile = bisect_left(tops, new_index)
            previous[new_index] = tops[pile - 1] if pile else None
            old_index_of[new_index] = old_index
            tops[pile : pile + 1] = [new_index]
    anchors = []
    last = tops[-1] if tops else None
    while last is not None:
        anchors.append((old_index_of[last], last))
        last = previous[last]
    return anchors[::-1]


def _hunks_within(before: Sequence[bytes], after: Sequence[bytes], stretch: Hunk) -> Iterator[Hunk]:
    old, new = stretch
    while old and new and before[old[0]] == after[new[0]]:
        old = old[1:]
        new = new[1:]
    while old and new and before[old[-1]] == after[new[-1]]:
        old = old[:-1]
        new = new[:-1]
    if not old and not new:
        return
    if len(old) * len(new) > _MAX_COMPARISONS:
        yield Hunk(old, new)
        return
    matcher = SequenceMatcher(None, before[old.start : old.stop], after[new.start : new.stop])
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield Hunk(old[old_start:old_end], new[new_start:new_end])
