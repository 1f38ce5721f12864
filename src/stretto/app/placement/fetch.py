"""Bringing what workers made to this machine: a run's commits, logs and files."""

import asyncio
import shutil
from pathlib import Path

from stretto.app import manifest
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.kinds import traits_of
from stretto.flows.modes.swarm_branch import result_files
from stretto.runtime.view import tree
from stretto.store.shared import SharedFiles
from stretto.store.store import Store
from stretto.workspace.git.remotes import REMOTE, SEEN, checkout_of, clone_of, refspecs
from stretto.workspace.git.repository import Repository
from stretto.workspace.worktrees.branch_storage import fetch


async def repository_of(store: Store, run_id: str) -> Repository:
    """One that has the run's work: the one that you are in, where it was started, or else a clone of Stretto's."""
    project = store.spec(run_id)["project"]
    facts = store.get(run_id).facts
    url = project.get("remote")
    started_in = Path(project["repository"])
    if not url:
        return Repository(started_in)
    repository = await checkout_of(url, [Path.cwd(), started_in]) or await clone_of(url, store.home, started_in.name)
    git = repository.git
    commit = facts.get("commit") or store.spec(run_id).get("base")
    branch = facts.get("branch")
    if commit and not await git.resolve(commit):
        await fetch(repository, *refspecs(store.top(run_id)))
    if branch and await git.resolve(commit) and not await repository.checkout_of(branch):
        old = await git.resolve(f"refs/heads/{branch}")
        if not old or await git.contains(commit, old):
            await git("update-ref", f"refs/heads/{branch}", commit, old or "")
    return repository


async def require_pushed(store: Store, run_id: str) -> None:
    """Commits that a person made on a halted run's branch here would be passed over."""
    project = store.spec(run_id)["project"]
    branch = store.get(run_id).facts.get("branch")
    here = await checkout_of(project["remote"], [Path.cwd(), Path(project["repository"])]) if branch else None
    if here and (tip := await here.git.resolve(f"refs/heads/{branch}")):
        await fetch(here, *refspecs(run_id))
        if await here.git("rev-list", "-1", tip, "--not", f"--glob={SEEN}/*"):
            push = f"`git push {REMOTE} {branch}`"
            raise StrettoError(f"{branch} has commits in {here.root} that the workers lack; {push} first.")


async def collect(store: Store, run_id: str, out: Path | None = None) -> Json:
    """Everything. A swarm's results go to `out`, or where it was told to put them, or else among its files."""
    row = store.get(run_id)
    home = store.home
    if not ((shared := SharedFiles.of(home)) or store.spec(run_id).get("cluster")):
        raise StrettoError(f"Run {run_id} did not go to a cluster, and STRETTO_FILES is not set; nothing is elsewhere.")
    repository = await repository_of(store, run_id) if row.facts.get("branch") else None
    if shared:
        for id in tree(store, run_id):
            await asyncio.to_thread(shared.fetch, id)
    manifest.record(store, run_id)
    if traits_of(row.kind).takes_swarm_branches:
        if (told := row.facts["out"]) and Path(told).is_dir():
            out = out or Path(told)
        results = [home.files(run_id) / "synthesis.md"] if out else []
        for task in store.tasks.all(run_id):
            results += [home.files(task.run_id) / name for name in result_files(task.id)] if task.run_id else []
        (out := out or home.files(run_id)).mkdir(parents=True, exist_ok=True)
        for path in filter(Path.exists, results):
            shutil.copy(path, out)
    found = {
        "logs": home.logs(run_id),
        "files": out or home.files(run_id),
        "repository": repository and repository.root,
    }
    places = {name: str(path) if path and path.exists() else None for name, path in found.items()}
    branch = row.facts.get("branch")
    commit = row.facts.get("commit")
    current = bool(repository and await repository.git.resolve(f"refs/heads/{branch}") == commit)
    return {"id": run_id, "branch": branch, "commit": commit, "branch_is_current": current, **places}
