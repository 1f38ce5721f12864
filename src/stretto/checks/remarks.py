"""Reading one item of a reviewer's list: how much it matters, and the place that it is about."""

import re
from dataclasses import dataclass

from stretto.core.facts import Severity

SEVERITIES: dict[str, Severity] = {
    "critical": "critical",
    "blocker": "critical",
    "major": "major",
    "high": "major",
    "medium": "major",
    "minor": "minor",
    "low": "minor",
}
NOTE_WORDS = ("note", "nit", "nitpick", "suggestion", "optional", "non-blocking")

_WORDS = "|".join((*SEVERITIES, *NOTE_WORDS))
# A label is set off by brackets or a colon, so "Note that" and "High load" are none. A finding's id may come first.
_LABEL = re.compile(
    rf"(?i)(?P<id>[*_\[(]{{0,3}}F\d+\b[\s\])*_:.,-]{{0,6}}?)??[*_`]{{0,3}}"
    rf"(?:[\[(](?:severity: ?)?(?P<bracketed>{_WORDS})[\])]"
    rf"|(?P<plain>{_WORDS})(?=[*_`]{{0,3}}:|\*\*| [-\u2013\u2014] ))"
    r"[*_]{0,3}(?:`(?=[:\s]))?\s?[:\u2013\u2014-]?[*_]{0,3}\s+"
)
_PLACE = re.compile(r"(?:^|(?<=[\s`*(\[\"']))([\w.@+/\[\]-]{1,300}):(\d{1,7})(?!\w)")
_FILE_NAME = re.compile(r"/|\.[A-Za-z]|file$")
_SETTLED = re.compile(
    r"[\W_]{0,4}F\d+\b[\s\])*_:.,\u2013\u2014-]*"
    r"(?i:\(?(is |now )*(resolved|fixed|addressed|closed|withdrawn)(?!.*\b(but|however|still|only)\b)(\W|$))"
)


@dataclass(frozen=True)
class Remark:
    """An item, with its label taken out of its text."""

    text: str
    is_note: bool = False  # it does not have to be acted on
    severity: Severity | None = None
    path: str | None = None
    line: int | None = None

    @property
    def is_settled(self) -> bool:
        """Whether it says only that an earlier finding has been dealt with."""
        return bool(_SETTLED.match(self.text))


def read_remark(item: str) -> Remark:
    word = ""
    if label := _LABEL.match(item):
        word = (label["bracketed"] or label["plain"]).lower()
        item = (label["id"] or "") + item[label.end() :]
    place = next((found for found in _PLACE.finditer(item[:2000]) if _FILE_NAME.search(found[1])), None)
    if not place:
        return Remark(item, word in NOTE_WORDS, SEVERITIES.get(word))
    path = place[1].lstrip("[").removeprefix("./")
    return Remark(item, word in NOTE_WORDS, SEVERITIES.get(word), path, int(place[2]))
