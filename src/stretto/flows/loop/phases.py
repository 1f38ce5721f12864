"""The phases that are loops: in each, one agent produces something and others review it."""

from dataclasses import dataclass

FOLDER = "prd"  # of the documents


@dataclass(frozen=True)
class Phase:
    name: str
    role: str
    template: str
    subject: str  # what is reviewed
    verb: str
    doing: str
    reviews: str  # how its review files are named
    document: str = ""  # where an answer goes that is itself the work
    writes: bool = True


PLANNING = Phase("planning", "planner", "plan", "plan", "plans", "planning", "plan-iter", "prd/tech-design.md")
DISCUSS = Phase(
    "discuss", "developer", "propose", "proposal", "proposes", "proposing", "discuss-iter", "prd/dev-proposal.md", False
)
DEV = Phase("dev", "developer", "develop", "work", "develops", "developing", "iter")
