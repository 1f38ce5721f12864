"""What a claim saves by reading HEAD from git's files, beside starting git to ask. Both are processor time.

.venv/bin/python benchmarks/git_head.py
"""

import os
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

from figures import row
from ledger import task

from stretto import Ledger

REPEATS = 5
CLAIMS = 100


def processor_ms():
    """That of git included."""
    usages = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return 1000 * sum(usage.ru_utime + usage.ru_stime for usage in usages)


def claim():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STRETTO_HOME"] = f"{folder}/home"
        setup = "git init -q && git -c user.name=b -c user.email=b@example.invalid commit -q --allow-empty -m Start"
        subprocess.run(setup, shell=True, cwd=folder, check=True)
        with Ledger(project=Path(folder)) as ledger:
            ledger.submit_many(map(task, range(CLAIMS)))
            began = processor_ms()
            for _ in range(CLAIMS):
                assert ledger.claim("coder", "write_code")
            return (processor_ms() - began) / CLAIMS


def claim_asking_git():
    with patch("stretto.ledger.location._head_in_files", lambda *folders: None):
        return claim()


if __name__ == "__main__":
    pairs = [(claim(), claim_asking_git()) for _ in range(REPEATS)]
    ours, asking = map(statistics.median, zip(*pairs, strict=True))
    row("A claim's processor time", ours, "ms", "Asking git for HEAD", asking)
