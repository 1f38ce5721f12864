"""Dividing a pipeline's development into stages, or among runners."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from stretto.agents.fallback import Seat
from stretto.app.planning.agent_catalog import find_agent
from stretto.app.planning.agent_selection import seat_for, seating
from stretto.app.planning.request import Context
from stretto.config.flow_schema import StageConfig
from stretto.core.errors import StrettoError
from stretto.core.ids import slug
from stretto.core.text import did_you_mean
from stretto.flows.spec import Spec, Stage


def distinct(names: Sequence[str]) -> list[str]:
    slugs = list(map(slug, names))
    return [f"{name}_{slugs[:n].count(name) + 1}" if slugs.count(name) > 1 else name for n, name in enumerate(slugs)]


def divided(context: Context, developers: Sequence[str]) -> bool:
    """Whether several developers each have a part of their own, and so do not race."""
    entries = [context.config.agents.get(name) for name in developers]
    return bool(configured_stages(context)) or all(entry and entry.task_instruction for entry in entries)


def with_stages(context: Context, spec: Spec, developers: list[Seat], races: bool) -> Spec:
    config = context.config
    names = [seat.agents[0].name for seat in developers]
    spec = replace(spec, width=config.max_parallel, keep_going=config.continue_on_failure)
    if races or (len(developers) > 1 and not divided(context, names)):
        if len(developers) < 2:
            raise StrettoError("A race needs several developers; name them, as in --developer claude,codex.")
        runners = (
            Stage(name, "", seats={"developer": seat}) for name, seat in zip(distinct(names), developers, strict=True)
        )
        return replace(spec, stages=tuple(runners), race=context.request.pick or config.race)
    if configured := configured_stages(context):
        _require_graph(configured)
        stages = (_stage(context, each, developers[n % len(developers)]) for n, each in enumerate(configured))
        return replace(spec, stages=tuple(stages))
    if len(developers) == 1:
        return spec
    parts = (
        Stage(name, seat.task, seats={"developer": replace(seat, task="")})
        for name, seat in zip(distinct(names), developers, strict=True)
    )
    return replace(spec, stages=tuple(parts), seats=spec.seats | {"developer": replace(developers[0], task="")})


def configured_stages(context: Context) -> list[StageConfig]:
    config = context.config
    features = config.parallel_dev.features if config.parallel_dev.enabled else []
    return [*config.dag, *features]


def _require_graph(stages: list[StageConfig]) -> None:
    graph: dict[str, list[str]] = {}
    for stage in stages:
        if slug(stage.name).casefold() in map(str.casefold, graph):
            raise StrettoError(f"Two stages are named {slug(stage.name)}; give each a name of its own.")
        graph[slug(stage.name)] = list(map(slug, stage.dependencies))
    for name, dependencies in graph.items():
        for missing in (each for each in dependencies if each not in graph):
            advice = did_you_mean(missing, graph.keys() - {name}, "add it, or remove the dependency.")
            raise StrettoError(f"Stage {name} depends on {missing!r}, which is no stage; {advice}")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise StrettoError(f"The stages depend on each other in a cycle ({cycle}); remove one dependency.") from None


def _stage(context: Context, stage: StageConfig, developer: Seat) -> Stage:
    def seat(role: str, name: str) -> Seat:
        return seat_for(context, role, find_agent(context.catalog, name, role))

    seats = {"developer": seat("developer", stage.developer) if stage.developer else developer}
    return Stage(
        slug(stage.name),
        stage.task.strip() or f"The part of the goal that is called: {stage.name}",
        tuple(dict.fromkeys(map(slug, stage.dependencies))),
        seats | seating("reviewer", [seat("reviewer", name) for name in stage.reviewer]),
        stage.timeout,
        None if stage.checks is None else tuple(stage.checks),
        tuple(stage.until),
        tuple(stage.scope),
        stage.continue_on_failure,
    )
