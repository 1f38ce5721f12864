"""Temporal, as Stretto uses it: who the workers are, and asking for a run to be placed on one.

A worker says what it has in the identity under which it polls. Workers that have the same share a task queue, and a
run is offered on each queue whose workers would do. All that reaches Temporal is a random ticket and agents' names.
"""

import asyncio
import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from importlib.metadata import version
from typing import Self

from packaging.version import Version
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from stretto.core.errors import StrettoError
from stretto.core.text import listing, one_line
from stretto.flows.worker_requirements import Needs
from stretto.runtime.identity import living
from stretto.store.store import Store

VERSION = version("stretto")
WORKFLOW = "stretto.place"
ADDRESS = "localhost:7233"
RPC_TIMEOUT = timedelta(seconds=10)
POLL_SECONDS = 75  # a poll lasts a minute, and Temporal lists its poller for five
MAX_IDENTITY = 1000  # Temporal's default limit


class Unreachable(StrettoError):
    pass


@dataclass(frozen=True)
class Advert:
    """What a worker says of itself."""

    name: str
    process: str
    version: str
    store: str
    capacity: int
    agents: Sequence[str]

    @property
    def identity(self) -> str:
        if len((text := json.dumps(asdict(self), separators=(",", ":"))).encode()) > MAX_IDENTITY:
            raise StrettoError("This worker has too many agents to advertise; choose some with --agents.")
        return text

    def queue(self, base: str, leading: bool) -> str:
        """Runs that only wait for their children have a queue of their own, so that they cannot starve them."""
        kind = hashlib.sha256(json.dumps([self.version, self.store, sorted(self.agents)]).encode()).hexdigest()[:16]
        return f"{base}/{'lead' if leading else 'work'}/{kind}"

    def meets(self, needs: Sequence[Sequence[str]]) -> bool:
        return all(any(agent in self.agents for agent in need) for need in needs)


@dataclass(frozen=True)
class Order:
    """The workflow's argument."""

    ticket: str
    version: str
    store: str
    leading: bool
    needs: Sequence[Sequence[str]]
    queues: Sequence[str] = ()  # that it is to be, or has been, offered on


class TemporalClient:
    def __init__(self, client: Client, store: Store, queue: str) -> None:
        self.client = client
        self.store = store
        self.queue = queue
        self.address = client.service_client.config.target_host
        self._known: tuple[float, list[Advert]] = 0, []

    @classmethod
    async def connect(cls, store: Store, queue: str | None = None) -> Self:
        """By Temporal's own variables and configuration file."""
        address = os.environ.get("TEMPORAL_ADDRESS") or ADDRESS
        if "/" in address or "@" in address:
            raise StrettoError("TEMPORAL_ADDRESS is to be HOST:PORT and no URL; TEMPORAL_TLS=true turns TLS on.")
        try:
            config = ClientConfig.load_client_connect_config()
            address = config["target_host"] = config.get("target_host") or ADDRESS
            client = await asyncio.wait_for(Client.connect(**config), RPC_TIMEOUT.seconds)
        except (RuntimeError, ValueError, OSError) as error:
            raise _unreachable(address, error) from None
        return cls(client, store, queue or os.environ.get("STRETTO_QUEUE") or "stretto")

    async def adverts(self, fresh: float = 0) -> list[Advert]:
        """Of all who have polled lately, as known no more than `fresh` seconds ago."""
        if time.monotonic() - self._known[0] >= fresh:
            request = DescribeTaskQueueRequest(
                namespace=self.client.namespace,
                task_queue=TaskQueue(name=self.queue),
                task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
            )
            try:
                reply = await self.client.workflow_service.describe_task_queue(request, retry=True, timeout=RPC_TIMEOUT)
            except RPCError as error:
                raise _unreachable(self.address, error) from None
            found = []
            latest = max((poller.last_access_time.seconds for poller in reply.pollers), default=0)
            for poller in reply.pollers:
                with suppress(ValueError, TypeError):  # another program's
                    if latest - poller.last_access_time.seconds < POLL_SECONDS:
                        found.append(Advert(**json.loads(poller.identity)))
            self._known = time.monotonic(), found
        return self._known[1]

    async def workers(self) -> list[Advert]:
        """Less those that this store knows to be dead."""
        own = self.store.database.id
        found = (each for each in await self.adverts() if each.store != own or living(self.store, each.process))
        return sorted(found, key=lambda each: each.name)

    async def usable(self) -> list[Advert]:
        if not (workers := await self.workers()):
            where = f"the queue {self.queue!r} at {self.address}"
            raise StrettoError(f"No worker has joined {where}; start one with `stretto worker`.")
        if not (ours := [each for each in workers if each.store == self.store.database.id]):
            names = listing([each.name for each in workers])
            raise StrettoError(f"The workers ({names}) use another store than this; give all the same STRETTO_STORE.")
        if not (same := [each for each in ours if each.version == VERSION]):
            raise StrettoError(f"This is Stretto {VERSION}, but {_versions(ours)}; install the same version on all.")
        return same

    async def require(self, every: Sequence[Needs]) -> None:
        usable = await self.usable()
        for needs in every:
            if any(each.meets(needs) for each in usable):
                continue
            absent = [need for need in needs if not any(each.meets([need]) for each in usable)]
            wanted = " and ".join(" or ".join(need) for need in absent or needs)
            if other := [each for each in await self.workers() if each.version != VERSION and each.meets(needs)]:
                raise StrettoError(f"No worker of Stretto {VERSION} has {wanted}: {_versions(other)}; upgrade one.")
            have = listing([f"{each.name} has {', '.join(each.agents)}" for each in usable], 5, "; ")
            together = "" if absent else " together"
            raise StrettoError(f"No worker has {wanted}{together} ({have}); start one that does.")

    async def queues_for(self, order: Order) -> list[str]:
        """Those that it has not been offered on yet. A later version gets it once no worker of its own is left."""
        adverts = await self.adverts(fresh=2)
        fit = [each for each in adverts if each.store == order.store and each.meets(order.needs)]
        own = [each for each in fit if each.version == order.version]
        if Version(VERSION) > Version(order.version) and not any(living(self.store, each.process) for each in own):
            own = [each for each in fit if each.version == VERSION]
        return sorted({each.queue(self.queue, order.leading) for each in own} - set(order.queues))

    async def place(self, ticket: str, leading: bool, needs: Needs) -> None:
        """Doing so again for the same ticket changes nothing."""
        order = Order(ticket, VERSION, self.store.database.id, leading, needs)
        try:
            await self.client.start_workflow(
                WORKFLOW,
                replace(order, queues=await self.queues_for(order)),
                id=ticket,
                task_queue=self.queue,
                task_timeout=timedelta(seconds=4),  # in case a frozen worker is handed it
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                rpc_timeout=RPC_TIMEOUT,
            )
        except RPCError as error:
            raise _unreachable(self.address, error) from None


def _versions(workers: list[Advert]) -> str:
    return listing([f"the worker {each.name} is version {each.version}" for each in workers])


def _unreachable(address: str, error: Exception) -> Unreachable:
    text = str(error)
    inner = re.findall(
        r'(?:message: |error: |Error\()"?((?<=")[^"]+|Invalid\w+\(\w+\))', text
    )  # the client's errors are nested Rust values
    cause = one_line(inner[-1] if inner else text, 200) or "it did not answer"
    advice = "check that it is running, and TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the credentials"
    if isinstance(error, FileNotFoundError | PermissionError) or re.search("InvalidData|(?i:certificate)", text):
        cause = cause if isinstance(error, OSError) else f"TLS failed: {cause}"
        advice = "check whether it uses TLS, and the TEMPORAL_TLS variables; an API key turns TLS on"
    return Unreachable(f"Cannot use Temporal at {address} ({cause.rstrip('.')}); {advice}.")
