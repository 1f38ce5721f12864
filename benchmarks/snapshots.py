"""What it costs to make a run in place undoable, in a clean repository of 50,000 files of 4 kB.

.venv/bin/python benchmarks/snapshots.py

A snapshot is taken, one file is changed, and the snapshot is closed. Beside it are a copy of the checkout's files,
and the two `git status` that are the least that finds an unannounced edit.
"""

import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from figures import row

from stretto.store.home import Home
from stretto.workspace.snapshots.snapshot import Snapshot, Watch

FILES = 50_000
FILE_BYTES = 4096
REPEATS = 5


def make_repository(folder):
    source = random.Random(0)
    script = [b"commit refs/heads/main\ncommitter benchmark <benchmark> 0 +0000\ndata 4\nBase\n"]
    for number in range(FILES):
        header = f"M 100644 inline src/p{number // 1000}/m{number // 25}/f{number}.py\ndata {FILE_BYTES}\n"
        script.append(header.encode() + source.randbytes(FILE_BYTES))
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=b"".join(script), check=True)
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=folder, check=True)
    time.sleep(2)  # files as new as the index are read again, by git and by Stretto
    subprocess.run(["git", "status", "--porcelain"], cwd=folder, check=True)


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def megabytes(folder):
    return sum(os.lstat(path).st_blocks for path in folder.rglob("*")) * 512 / 2**20


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        repository = folder / "repository"
        make_repository(repository)
        home = Home(folder / "home")
        home.prepare()

        def undoable_edit():
            snapshot, _ = Snapshot.take(home, Watch((str(repository),)), "run", hidden=())
            with (repository / "src/p0/m0/f0.py").open("ab") as file:
                file.write(b"more")
            snapshot.close()
            assert snapshot.index.changed == 1

        def status_twice():
            for _ in range(2):
                subprocess.run(["git", "status", "--porcelain"], cwd=repository, check=True, capture_output=True)

        pairs = [(seconds(undoable_edit), seconds(status_twice)) for _ in range(REPEATS)]
        ours, status = (statistics.median(times) for times in zip(*pairs, strict=True))
        copy = seconds(lambda: subprocess.run(["cp", "-a", repository / "src", folder / "copy"], check=True))
        measure = f"A snapshot of {FILES:,} files in git"
        row(f"{measure}, opened and closed", ours, "s", "`cp -a`", copy)
        row(f"{measure}, opened and closed", ours, "s", "Two `git status`", status)
        row(
            f"{measure}, on disk", megabytes(home.snapshots), "MB", "`cp -a`", megabytes(folder / "copy"), ratios=[0.05]
        )


if __name__ == "__main__":
    main()
