"""The loops and swarms that an actor's code starts. They are planned as a person's are."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stretto.api.casting import CLIS
from stretto.api.plan import plan_run
from stretto.api.request import Context, Request
from stretto.api.storing import config_of, masker_for, stored_spec
from stretto.api.swarming import SwarmRequest, plan_swarm
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.ids import valid_id
from stretto.flows.pipeline import perform
from stretto.flows.seats import Seats
from stretto.flows.spec import Spec
from stretto.runtime.driver import Flow
from stretto.store.redaction import Masker
from stretto.store.store import NewRun, Store
from stretto.workspace.repository import Repository


@dataclass(frozen=True)
class Nesting:
    store: Store
    top: str
    spec: Spec

    async def plan(self, kind: str, goal: str, options: Json, id: str) -> NewRun:
        """Where no agent is named, configured or installed, the actor's own model does the work."""
        spec, config, folder = self.spec, config_of(self.spec), Path(self.spec.project.repository)
        if await repository_of(folder) != self.store.get(self.top).facts["git"]:
            raise StrettoError("This repository was made during the run, so its hooks and settings are not trusted.")
        own = () if any(map(shutil.which, CLIS)) else (spec.seats["worker"].agents[0].name,)
        context = partial(Context, config=config, files=list(map(Path, spec.config)), folder=folder, goal=goal)
        context = partial(context, notes=[], changes={}, home=self.store.home)
        if kind == "swarm":
            agents = options["agents"] or (() if config.swarm.agents or config.agents else own)
            asked = SwarmRequest(agents=agents, no_verify=not options["verify"])
            return (await plan_swarm(context(Request(id=valid_id(id))), asked)).run
        developer, reviewer = ((*filter(None, [options[role]]),) for role in ("developer", "reviewer"))
        if own and not (reviewer or config.holders("reviewer")):
            raise StrettoError('A loop needs a second agent to judge it; name one, as in reviewer="PROVIDER:MODEL".')
        request = Request(
            id=valid_id(id),
            developer=developer or (() if config.holders("developer") else own),
            reviewer=reviewer,
            mode="code-dev",
            checks=options["checks"],
            until=options["until"],
            include_changes=True,
        )
        return (await plan_run(context(request))).run

    def flow(self, run_id: str, above: Seats) -> tuple[Flow, Masker]:
        spec = stored_spec(self.store, run_id)
        return partial(perform, spec=spec, above=above), masker_for(spec, self.spec)


async def repository_of(folder: Path) -> str | None:
    try:
        return str((await Repository.containing(folder)).root)
    except StrettoError:
        return None
