"""The real engine in a throwaway repository, with scripted agents in place of models."""

import json
import shlex
import shutil
import sys
from pathlib import Path

from stretto.app.planning.request import Request
from stretto.workspace.git.command import Git
from stretto.workspace.sandbox import settings as sandbox

GOAL = "Make the date parser accept ISO weeks, such as 2026-W53-5"
FILES = {
    "dates.py": """from datetime import date


def parse(text):
    year, month, day = text.split("-")
    return date(int(year), int(month), int(day))
""",
    "tests/__init__.py": "",
    "tests/test_days.py": """import unittest
from datetime import date

from dates import parse


class Days(unittest.TestCase):
    def test_calendar_date(self):
        self.assertEqual(parse("2026-03-01"), date(2026, 3, 1))
""",
    "tests/test_weeks.py": """import unittest
from datetime import date

from dates import parse


class Weeks(unittest.TestCase):
    def test_week_date(self):
        self.assertEqual(parse("2026-W53-5"), date(2027, 1, 1))
""",
}


async def prepare(folder: Path) -> Request:
    """Make the repository and its configuration in `folder`."""
    repository = folder / "dates"
    for name, text in FILES.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    script = str(Path(__file__).with_name("scripted.py"))
    agents = {
        f"scripted-{role}": {
            "role": role,
            "runtime": "custom",
            "binary": sys.executable,
            "cli_flags": ["-I", script, role],
        }
        for role in ("developer", "reviewer")
    }
    mode = "auto" if sandbox.available() else "none"  # these agents are Stretto's own scripts
    (folder / "stretto.yaml").write_text(json.dumps({"agents": agents, "sandbox": mode}, indent=2))
    git = Git(repository)
    await git("init", "--quiet", "--initial-branch=main")
    await git("add", "--all")
    await git("commit", "--quiet", "--message", "Parse calendar dates")
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
    return Request(GOAL, folder / "stretto.yaml", repository, "demo", checks=(f"{python} -m unittest",))
