"""How many commits of real projects the guard against secrets would send back to their authors.

.venv/bin/python benchmarks/false_secrets.py REPOSITORY [REPOSITORY ...]

Each commit of each local repository, merges apart, is screened against its parent as a round of a run is. What it
finds is listed, so that a reader can tell a false alarm from a key.
"""

import asyncio
import sys
import time
from pathlib import Path
from statistics import median

from stretto.workspace.git.repository import Repository
from stretto.workspace.secrets.committed import CommittedSecrets
from stretto.workspace.secrets.search import SecretSearch


async def measure(root):
    repository = Repository(root)
    secrets = CommittedSecrets(repository, SecretSearch({}))
    commits = (await repository.git("rev-list", "--no-merges", "--min-parents=1", "--parents", "HEAD")).splitlines()
    stopped = 0
    seconds = []
    for commit, parent in map(str.split, commits):
        began = time.perf_counter()
        leaks = await secrets.in_history(parent, commit, parent)
        seconds.append(time.perf_counter() - began)
        if leaks:
            stopped += 1
            places = {f"{leak.change.path if leak.change else 'its message'} ({leak.secret.kind})" for leak in leaks}
            print(f"  {commit[:10]} {', '.join(sorted(places))}", flush=True)
    print(f"{root}: {stopped} of {len(commits):,} commits, a median of {median(seconds) * 1000:.0f} ms each")


if __name__ == "__main__":
    for name in sys.argv[1:] or sys.exit(__doc__):
        asyncio.run(measure(Path(name)))
