"""From a mode, named or detected, to the phases and the seats that it takes."""

from dataclasses import replace
from itertools import cycle, islice

from stretto.agents.fallback import Seat
from stretto.agents.turn_context import JUDGES
from stretto.app.planning import stages
from stretto.app.planning.agent_catalog import find_agent, installed, references
from stretto.app.planning.agent_selection import judges_itself, seat_for, seating, select_agents
from stretto.app.planning.request import Context
from stretto.config.flow_schema import MAX_SEATS
from stretto.config.text_files import read_text
from stretto.core.errors import StrettoError
from stretto.core.text import listing
from stretto.flows.mode_table import MODES, Debate, Mixture, Phases, Roles
from stretto.flows.modes.moa import Moa
from stretto.flows.spec import Greenfield, ModeSettings, PhaseName, SeatsByRole, Spec, role_of
from stretto.flows.spec_format import settings_type
from stretto.runtime.run import codec

DEFAULT_PANEL = 3
REPORTS = {"analyze": "reviews/moa-analysis.md", "plan": "prd/moa-plan.md", "review": "reviews/moa-review.md"}


def mode_of(context: Context) -> str:
    config = context.config
    if named := context.request.mode or config.mode:
        return named
    planners, developers, reviewers = (_names(context, role) for role in ("planner", "developer", "reviewer"))
    # A reviewer alone is also how one says whom to pair with whichever CLI is installed.
    only_judges = config.holders("reviewer") and not context.request.reviewer and context.request.goal is None
    signs = {
        "chain": config.chain.stages,
        "custom": config.phases,
        "greenfield": config.greenfield.files,
        "race": len(developers) > 1 and not stages.divided(context, developers),
        "full-dev": planners and (developers or not reviewers),
        "design-debate": planners,
        "moa": "moa" in config.model_fields_set and not developers,
        "inspect-only": only_judges and not developers,
    }
    return next((mode for mode, sign in signs.items() if sign), "code-dev")


def phases_of(context: Context, mode: str) -> tuple[PhaseName, ...]:
    """Empty for a mode that is no pipeline. The configuration's `phases` give way to those of a `--mode`."""
    setup = MODES[mode].setup
    if not isinstance(setup, Phases):
        return ()
    configured = tuple(context.config.phases or ())
    if not (setup.names or configured):
        raise StrettoError(f"The mode `{mode}` runs the list in `phases`; add one, such as [planning, dev].")
    if context.request.mode:
        return setup.names or configured
    return configured or setup.names


def with_mode(context: Context, spec: Spec, mode: str) -> Spec:
    """For any mode but a chain, which is made of others."""
    judging = context.config.reviewer_config
    spec = replace(spec, mode=mode, unanimous=bool(judging and judging.reconcile_strategy == "unanimous"))
    match MODES[mode].setup:
        case Phases() as setup:
            spec = _pipeline(context, spec, setup)
        case Roles() as setup:
            spec = _with_roles(context, spec, setup)
        case Mixture() as setup:
            spec = _moa(context, spec, setup)
        case Debate():
            spec = _debate(context, spec)
    if context.request.examiner and "examiner" not in spec.seats and not context.config.chain.stages:
        raise StrettoError(f"The mode {mode} writes no code, so --examiner does not apply.")
    if not spec.settings and (kind := settings_type(mode)):
        spec = replace(spec, settings=_configured_settings(context, kind))
    if stages.configured_stages(context) and (spec.race or not spec.stages) and not context.config.chain.stages:
        context.notes.append(f"The mode {mode} runs no stages, so `dag` and `parallel_dev` have no effect.")
    return spec


def _configured_settings(context: Context, kind: type[ModeSettings]) -> ModeSettings:
    """From the section of the configuration that has their key. Without such a section, their own defaults."""
    section = getattr(context.config, kind.key, None)
    settings: ModeSettings = codec(kind).validate_python(section.model_dump() if section else {})
    return settings


def _with_roles(context: Context, spec: Spec, setup: Roles) -> Spec:
    for role, seats in select_agents(context, setup.names).items():
        spec = replace(spec, seats=spec.seats | seating(role, seats))
    return replace(spec, self_review=_self_review(context, spec))


def _pipeline(context: Context, spec: Spec, setup: Phases) -> Spec:
    spec = replace(spec, phases=phases_of(context, spec.mode))
    plans = "planning" in spec.phases
    develops = bool({"discuss", "dev"} & set(spec.phases))
    own_planner = plans and bool(_names(context, "planner"))
    roles = ["planner"] if own_planner else []
    if develops or (plans and not own_planner):
        roles.append("developer")
    seats = select_agents(context, [*roles, "reviewer"])
    developers = seats.pop("developer", [])
    if plans and not own_planner:
        seats["planner"] = [seat_for(context, "planner", *developers[0].agents)]
    seated = seating("planner", seats.get("planner", [])) | seating("developer", developers[:1] if develops else [])
    spec = replace(spec, seats=seated | seating("reviewer", _panel(context, seats["reviewer"])))
    if "dev" in spec.phases:
        spec = replace(spec, seats=spec.seats | _examiner(context, spec))
        spec = stages.with_stages(context, spec, developers, setup.races)
    if setup.greenfield:
        spec = replace(spec, greenfield=_greenfield(context))
    return replace(spec, self_review=_self_review(context, spec))


def _examiner(context: Context, spec: Spec) -> SeatsByRole:
    named = context.request.examiner
    names = references(context.config, [named]) if named else context.config.holders("examiner")
    if len(names) > 1:
        raise StrettoError(f"A run has one examiner, and {listing(names)} are named; choose one with --examiner.")
    if names and not spec.checks.commands:
        raise StrettoError("An examiner's tests are run by the checks, and there is none; give a --check.")
    seats = [seat_for(context, "examiner", find_agent(context.catalog, name, "examiner")) for name in names]
    return seating("examiner", seats)


def _names(context: Context, role: str) -> list[str]:
    names = references(context.config, getattr(context.request, role)) or context.config.holders(role)
    if len(names) > MAX_SEATS:
        raise StrettoError(f"{len(names)} agents have the role {role}, and the most is {MAX_SEATS}; name fewer.")
    return names


def _panel(context: Context, reviewers: list[Seat]) -> list[Seat]:
    if not ((config := context.config.reviewer_config) and config.enabled):
        return reviewers
    count = config.count or (DEFAULT_PANEL if len(reviewers) == 1 else 0)
    return list(islice(cycle(reviewers), max(count, len(reviewers))))


def _self_review(context: Context, spec: Spec) -> bool:
    own = False
    for seats in (spec.seats, *(spec.seating_of(stage) for stage in spec.stages)):
        authors = [seat.agents[0] for key, seat in seats.items() if role_of(key) not in JUDGES]
        for seat in (seat for key, seat in seats.items() if key.startswith("reviewer")):
            own |= judges_itself(context, seat.agents[: 1 if context.config.swarm.spread else None], authors)
    return own


def _greenfield(context: Context) -> Greenfield:
    config = context.config.greenfield
    if not config.files:
        raise StrettoError(
            "The mode `greenfield` needs the files that may be written; list them in `greenfield.files`."
        )
    skeleton = {
        name: read_text(context.folder / name, "The skeleton", may_be_empty=True) + "\n" for name in config.skeleton
    }
    return Greenfield(tuple(config.files), config.task.strip(), skeleton)


def _moa(context: Context, spec: Spec, setup: Mixture) -> Spec:
    config = context.config
    moa = config.moa
    names = _analysts(context)
    analysts = [seat_for(context, "worker", find_agent(context.catalog, name)) for name in names]
    named = references(config, context.request.reviewer) or [*filter(None, [moa.synthesizer])]
    candidates = named or config.holders("synthesizer") or names
    synthesizer = seat_for(context, "synthesizer", find_agent(context.catalog, candidates[0]))
    rounds = moa.rounds or setup.rounds
    return replace(
        spec,
        seats=seating("worker", analysts) | {"synthesizer": synthesizer},
        settings=Moa(rounds, REPORTS[setup.purpose], setup.purpose, moa.target, moa.scope, moa.granularity),
    )


def _analysts(context: Context) -> list[str]:
    """Unless several are named, one agent takes every seat."""
    config = context.config
    moa = config.moa
    configured = moa.analyzer or moa.runtime
    names = references(config, context.request.developer) or moa.analyzers
    if not names:
        names = [configured] if configured else config.holders("worker")
    if len(names) > 1:
        return names
    only = (names or config.holders("developer", "planner") or installed(context.catalog))[0]
    if moa.model and ":" not in only:
        only = f"{only}:{moa.model}"
    return [only] * moa.agents


def _debate(context: Context, spec: Spec) -> Spec:
    config = context.config
    roles = [role for role in ("planner", "developer") if _names(context, role)]
    judged = bool(_names(context, "reviewer")) or sum(len(_names(context, role)) for role in roles) < 2
    judges = ["reviewer"] if judged else []
    seats = select_agents(context, [*(roles or ["developer"]), *judges])
    critics = _panel(context, seats.pop("reviewer", []))
    debaters = [seat for each in seats.values() for seat in each]
    first = find_agent(context.catalog, named[0]) if (named := config.holders("synthesizer")) else debaters[0].agents[0]
    seated = seating("planner", debaters) | seating("reviewer", critics or debaters)
    spec = replace(spec, seats=seated)
    # Debaters who are each other's critics never see their own position, and all of them have to agree.
    spec = replace(
        spec, self_review=not critics or _self_review(context, spec), unanimous=spec.unanimous or not critics
    )
    return replace(spec, seats=seated | {"synthesizer": seat_for(context, "synthesizer", first)})
