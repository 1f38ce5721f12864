"""What the search reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suspect:
    path: str
    line: int
    why: str  # a clause for a person
