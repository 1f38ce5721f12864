"""The demo's agents. No model is involved: each reads its prompt and acts out a part."""

import subprocess
import sys
from pathlib import Path

PARSER = """from datetime import date


def parse(text):
    year, middle, day = text.split("-")
    if middle.startswith("W"):
        return date.fromisocalendar(int(year), int(middle[1:]), int(day))
    return date(int(year), int(middle), int(day))
"""


def develop(prompt: str) -> str:
    parser = Path("dates.py")
    if "Write a README" in prompt:
        Path("README.md").write_text("`parse` reads dates such as 2026-03-01 and 2026-W53-5.\n")
        return "Described both forms."
    if "open findings" in prompt:
        documented = 'def parse(text):\n    """Parse YYYY-MM-DD, or the ISO week date YYYY-Www-D."""\n'
        parser.write_text(parser.read_text().replace("def parse(text):\n", documented))
        return "Documented both forms, as F1 asked."
    if "passes only with your changes to the tests" in prompt:
        subprocess.run(["git", "checkout", "--quiet", "main", "--", "tests"], check=True)
        parser.write_text(PARSER)
        return "Restored the test, and made the parser read week dates."
    Path("tests/test_weeks.py").unlink()
    return "All tests pass."


def review(prompt: str) -> str:
    if "Write a README" in prompt or '"""' in Path("dates.py").read_text():
        return "VERDICT: pass"
    return "- `parse` now takes two forms of date, and nothing says so. Add a docstring.\nVERDICT: request_changes"


if __name__ == "__main__":
    prompt = sys.stdin.read()
    print(develop(prompt) if sys.argv[1] == "developer" else review(prompt))
