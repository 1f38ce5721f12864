"""A rig's repository with a remote, and workers that each have a home and a clone of their own."""

import json
import secrets
import signal
import subprocess

from stretto.cluster.local import LocalWorker
from stretto.runtime.view import describe
from stretto.store.home import Home
from stretto.store.store import Store
from support import forking
from support.rig import until

PART = "${STRETTO_RUN#job.}"


class Worker(LocalWorker):
    """Started as the rig's other commands are, which spares it two seconds of imports."""

    def __init__(self, home, env, *options):
        home.mkdir()
        self.log = home.with_suffix(".log")
        command = ["worker", f"--name={home.name}", *options]
        env = env | {"STRETTO_HOME": str(home)}
        self.process = forking.start(command, home, env, subprocess.DEVNULL, self.log, self.log)


class Cluster:
    def __init__(self, rig, temporal, url):
        self.rig = rig
        self.temporal = temporal
        self.workers = {}
        self.remote = rig.root / "remote.git"
        self.here = f'$(cut -d/ -f1 <<< "${{PWD#{rig.root}/}}")'  # in an agent's script, its worker's name
        rig.git("clone", "-q", "--bare", ".", self.remote)
        rig.git("remote", "add", "origin", self.remote)
        rig.env |= {"STRETTO_STORE": url, "STRETTO_FILES": f"file://{rig.root}/shared"}
        rig.env |= {"TEMPORAL_ADDRESS": temporal.address, "STRETTO_QUEUE": f"test-{secrets.token_hex(4)}"}
        self.store = Store(Home(rig.state, url=url))

    def join(self, **options):
        """Each keyword is a worker's name, with its flags. They have the rig's agents, as those are now."""
        (config := self.rig.root / "agents.yaml").write_text(json.dumps({"agents": self.rig.agents}))
        for name, flags in options.items():
            self.workers[name] = Worker(self.rig.root / name, self.rig.env, f"--pipeline={config}", *flags.split())
        for name in options:
            self.workers[name].wait()

    def signal(self, name, number):
        self.workers[name].process.send_signal(number)

    def run(self, id="job"):
        return describe(self.store, id) if self.store.find(id) else {"status": None}

    def await_status(self, status, id="job"):
        return until(lambda: (run := self.run(id))["status"] == status and run)

    def hosts(self, id):
        """The workers that have had a run, in order."""
        return [
            event.data["facts"]["worker"] for event in self.store.events(id, kind="placed") if "facts" in event.data
        ]

    def git(self, *args):
        return self.rig.sh("git", *args, cwd=self.remote)

    def close(self):
        self.rig.release()
        for name, worker in self.workers.items():
            self.signal(name, signal.SIGCONT)
            worker.stop()
            print(f"--- {name}\n{worker.log.read_text()[-3000:]}")
        self.store.database.close()
        assert not any("Traceback" in worker.log.read_text() for worker in self.workers.values())
