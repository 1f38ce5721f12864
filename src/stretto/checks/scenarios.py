"""The gate of spec-driven work: the documents are there, and their scenarios say GIVEN, WHEN and THEN."""

import posixpath
import re
from dataclasses import dataclass, field

from stretto.core.text import one_line
from stretto.workspace.git.repository import Repository

MIN_BYTES = {"prd/proposal.md": 500, "prd/design.md": 500, "prd/tasks.md": 0}
SPECS = "prd/specs/"
MAX_BYTES = 1_000_000
MAX_SCENARIOS = 500
MAX_SHOWN = 600  # characters of one
KEYWORDS = ("given", "when", "then")

_STEP = re.compile(r"(?i)[\s>#|*_`+\d.)-]{0,20}(given|when|then|and|but)(?![^\W_])[*_`:,]*\s*(.*)")
_TITLE = re.compile(r"(?i)\s*#|[\s*_-]{0,10}(scenario|example|feature|background)\b")
_INLINE = re.compile(r"(?<=[\s,;])[*_]{0,2}(WHEN|THEN|(?<=[,;] )(?:when|then))\b[*_]{0,2}")


@dataclass
class Scenario:
    place: str
    steps: dict[str, list[str]] = field(default_factory=dict)
    background: bool = False

    def __str__(self) -> str:
        return one_line(
            " ".join(f"{word.upper()} {' AND '.join(texts)}" for word, texts in self.steps.items()), MAX_SHOWN
        )


def parse(name: str, text: str) -> tuple[list[Scenario], list[str]]:
    """The whole scenarios in a file, and what is wrong with the others. Prose that starts with "when" is no step."""
    found: list[Scenario] = []
    current: Scenario | None = None
    last = ""
    title = ""
    for number, line in enumerate(text.splitlines(), 1):
        if not (step := _STEP.match(line)):
            if _TITLE.match(line):
                current = None
                title = line.lower()
            continue
        parts = [step[1], *_INLINE.split(step[2])]
        for written, what in zip(parts[::2], parts[1::2], strict=True):
            word = written.lower() if written.lower() in KEYWORDS else last
            if current and written.lower() == "given" and current.steps.keys() - {"given"}:
                current = None
            if not current:
                if written.lower() != "given" and not (written.isupper() or "scenario" in title):
                    break
                found.append(current := Scenario(f"{name}, line {number}", background="background" in title))
            if word and (what := what.strip(" *_,;|")):
                current.steps.setdefault(word, []).append(what)
            last = word
    background = " AND ".join(text for each in found if each.background for text in each.steps.get("given", ()))
    shared = [one_line(background, MAX_SHOWN)] if background else []  # cut first, since every scenario has a copy
    whole = []
    problems = []
    for scenario in (each for each in found if not each.background):
        if given := shared + scenario.steps.pop("given", []):
            scenario.steps = {"given": given, **scenario.steps}
        if missing := [word.upper() for word in KEYWORDS if word not in scenario.steps]:
            problems.append(f"{scenario.place}: the scenario has no {' and no '.join(missing)}")
        else:
            whole.append(scenario)
    return whole, problems


async def inspect(repository: Repository, commit: str, folder: str) -> tuple[list[str], list[str]]:
    """The scenarios at a commit, and the problems that keep it from passing."""
    found = await repository.files(commit, posixpath.normpath(f"{folder}/prd"))
    files = {posixpath.relpath(path, folder): blob for path, blob in found.items()}
    scenarios: list[str] = []
    problems = []
    for name, least in MIN_BYTES.items():
        if name not in files:
            problems.append(f"{name} is missing")
        elif len((await repository.read(files[name])).strip()) <= least:
            problems.append(f"{name} is too short: it needs more than {least} bytes")
    for name in sorted(name for name in files if name.startswith(SPECS) and name.lower().endswith((".md", ".feature"))):
        if len(data := await repository.read(files[name])) > MAX_BYTES:
            problems.append(f"{name} is over {MAX_BYTES:,} bytes")
        else:
            whole, faults = parse(name, data.decode("utf-8-sig", "replace"))
            scenarios += map(str, whole)
            problems += faults
    if not scenarios:
        problems.append(f"no file in {SPECS} has a scenario with GIVEN, WHEN and THEN")
    if len(scenarios) > MAX_SCENARIOS:
        problems.append(f"there are more than {MAX_SCENARIOS} scenarios")
    return scenarios[:MAX_SCENARIOS], problems[:50]
