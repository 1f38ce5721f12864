"""Adding, cancelling and retrying a swarm's branches, or a pipeline's stages, from any process."""

from functools import partial
from pathlib import Path

from stretto.app.jobs import lifecycle
from stretto.app.planning.request import Request
from stretto.app.planning.swarm import require_own_results, swarm_branch_name, writable
from stretto.config.text_files import read_argument
from stretto.core.errors import StrettoError
from stretto.core.kinds import traits_of
from stretto.flows.modes.swarm_branch import task_of
from stretto.flows.modes.swarm_settings import Swarm, SwarmBranch
from stretto.flows.spec_format import read_spec
from stretto.runtime import steering, task_steering
from stretto.runtime.async_store import AsyncStore
from stretto.store.redaction import Masker, users_secrets


async def add(
    async_store: AsyncStore,
    run_id: str,
    prompt: str,
    name: str | None,
    agent: str | None,
    write: Path | None,
    *,
    detach: bool = False,
) -> lifecycle.Job:
    store = async_store.store
    if not traits_of(store.get(run_id).kind).takes_swarm_branches:
        raise StrettoError(f"Run {run_id} is no swarm, so it takes no branches; `stretto interject` adds to its goal.")
    spec = read_spec(store.spec(run_id))
    answerers = [key.partition(".")[2] for key in spec.panel("worker")]
    if agent and agent not in answerers:
        raise StrettoError(f"Run {run_id} has no agent {agent!r}; it has {', '.join(answerers)}.")
    text = Masker(users_secrets()).text(read_argument(prompt, "The prompt", literal=True))
    if write and spec.cluster:
        from stretto.app.placement.submit import NO_WRITING

        raise StrettoError(NO_WRITING)
    folder = writable(write.expanduser(), "--write") if write else None

    def alter() -> None:
        number = len(ids := [task.id for task in store.tasks.all(run_id)])
        id = f"added-{number + 1}" if name is None else swarm_branch_name(name)
        require_own_results([*ids, id])
        swarm_branch = SwarmBranch(id, text, (agent,) if agent else (), bool(agent), folder)
        steering.unfinished(store, run_id, "takes no more branches; start a new swarm")
        if not store.tasks.add(run_id, task_of(Swarm.of(spec), swarm_branch, number)):
            raise StrettoError(f"Run {run_id} already has a branch named {id}; choose another name.")

    return await lifecycle.change(async_store, run_id, alter, Request(detach=detach))


async def retry(async_store: AsyncStore, run_id: str, name: str, *, detach: bool = False) -> lifecycle.Job:
    return await lifecycle.change(
        async_store, run_id, partial(task_steering.retry, async_store.store, run_id, name), Request(detach=detach)
    )


async def cancel(async_store: AsyncStore, run_id: str, name: str) -> None:
    """Returns once its processes have ended."""
    task = await async_store.write(
        async_store.store.transaction()(partial(task_steering.cancel, async_store.store, run_id, name))
    )
    if task.run_id and task.status == "running" and async_store.store.get(task.run_id).status != "done":
        try:
            await lifecycle.stop(async_store, task.run_id)
        except StrettoError:  # it was just finishing, and its result is set aside
            await lifecycle.follow(async_store, task.run_id).finish()
