"""The parameters of `run` that other commands take too. They stand apart, so that the light commands make none."""

from stretto.api import run_parameters as shared
from stretto.api.run_flags import LimitFlags
from stretto.cli.options import db, declared, no_sandbox, together

mode = declared("mode", shared.Mode)
planner = declared("planner", shared.Planner)
seats = together(
    declared("developer", shared.Developer),
    declared("reviewer", shared.Reviewer),
    declared("allow_self_review", shared.AllowSelfReview),
)
budget_usd = together(declared("budget_usd", shared.BudgetUsd), declared("daily_usd", shared.DailyUsd))
budgets = together(budget_usd, declared("budget_tokens", shared.BudgetTokens))
limits = together(*(declared(each.name, each.annotation, each.default) for each in shared.parameters_of(LimitFlags)))
pipeline = declared("pipeline", shared.Pipeline)
project = declared("project", shared.Project)
context = together(pipeline, project, declared("id", shared.NewId), no_sandbox)
ledger = together(db, project)
include_changes = declared("include_changes", shared.IncludeChanges)
cluster = declared("cluster", shared.Cluster)
human_gate = declared("human_gate", shared.HumanGate)
land = declared("land", shared.Land)
no_store = declared("no_store", shared.NoStore)
actor_model = declared("model", shared.ActorModel)
cell_timeout = declared("cell_timeout", shared.CellTimeout)
