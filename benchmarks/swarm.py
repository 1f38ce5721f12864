"""What an extra swarm branch costs, beside `xargs -P` starting the same agent.

.venv/bin/python benchmarks/swarm.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import row

STRETTO = Path(sys.executable).with_name("stretto")
SIZES = (100, 1000)
SANDBOXED_SIZES = (10, 100)
FANOUT = 6
REPEATS = 5
AGENT = "#!/bin/sh\ncat > /dev/null\necho An answer\n"


def seconds(argv, folder, **options):
    began = time.perf_counter()
    subprocess.run(argv, cwd=folder, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    return time.perf_counter() - began


def swarm(folder, size):
    with tempfile.TemporaryDirectory(dir=folder) as fresh:
        argv = [STRETTO, "swarm", "--specs", f"specs-{size}", "--out", f"{fresh}/out", "--agents", "instant"]
        argv += ["--fanout", str(FANOUT), "--no-verify", "--no-synthesis"]
        taken = seconds(argv, folder, env=os.environ | {"STRETTO_HOME": f"{fresh}/home"})
        assert len(list(Path(fresh, "out").glob("res-*.txt"))) == size
        return taken


def xargs(folder, size):
    return seconds(["xargs", "-n1", f"-P{FANOUT}", "./agent"], folder, input=b"question\n" * size)


def main(sandbox, sizes):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "agent").write_text(AGENT)
        (folder / "agent").chmod(0o755)
        config = {"agents": {"instant": {"runtime": "custom", "binary": "./agent"}}, "sandbox": sandbox}
        (folder / "stretto.yaml").write_text(json.dumps(config))
        for size in sizes:
            (folder / f"specs-{size}").mkdir()
            for number in range(size):
                (folder / f"specs-{size}" / f"q{number}.prompt").write_text(f"Question {number}")
        extra = {swarm: [], xargs: []}
        for _ in range(REPEATS):
            for program, times in extra.items():
                few, many = (program(folder, size) for size in sizes)
                times.append((many - few) / (sizes[1] - sizes[0]) * 1000)
    return map(statistics.median, extra.values())


if __name__ == "__main__":
    ours, theirs = main("none", SIZES)
    row("An extra swarm branch", ours, "ms", "`xargs -P`", theirs, ratios=[4, 2])
    ours, theirs = main("required", SANDBOXED_SIZES)
    row("The same, sandboxed", ours, "ms", "`xargs -P`", theirs)
