"""Leaving a run to a supervisor, which is a process of its own."""

import subprocess
import sys

from stretto.store.store import Lease, Store

COMMAND = (sys.executable, "-P", "-m", "stretto.app.jobs.supervisor")


def hand_over(store: Store, lease: Lease) -> None:
    env = store.home.environment()
    # The process that is started forks and exits, so that a long-lived caller is left with no child to wait for.
    with subprocess.Popen(
        [*COMMAND, lease.run_id], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
        env=env, cwd="/", start_new_session=True, text=True,
    ) as starter:  # fmt: skip
        assert starter.stdout
        store.hand_over(lease, starter.stdout.readline().strip())
