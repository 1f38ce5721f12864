"""A run's tree as an OpenTelemetry trace: a span for each run and for each step, with no goal, prompt or output."""

from typing import Any

from stretto.agents.agent import expand
from stretto.core.errors import StrettoError
from stretto.core.extras import require_extra
from stretto.core.journal import JournalEvent
from stretto.store.store import RunRow, Store

_OF_USAGE = {
    "label": "gen_ai.agent.name",
    "model": "gen_ai.request.model",
    "cost_usd": "stretto.cost_usd",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
}


def endpoint_of(written: str) -> str:
    require_extra("otel", "`traces`", "opentelemetry", "opentelemetry.sdk", "opentelemetry.exporter")
    if not (url := expand(written, "`traces`").rstrip("/")).startswith(("http://", "https://")):
        raise StrettoError(
            "`traces` should be the URL of an OTLP collector, such as http://localhost:4318; correct it."
        )
    return url if url.endswith("/v1/traces") else f"{url}/v1/traces"


def export(store: Store, run_id: str, after: int, ended: JournalEvent, written: str) -> bool:
    """One trace, from the event after `after` to the one that `ended` the run."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider = TracerProvider(resource=Resource.create({"service.name": "stretto"}))
    spans = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    began = store.events(run_id, after=after, most=1)[0].at
    _add(provider.get_tracer("stretto"), store, store.get(run_id), began, ended.at, None)
    return OTLPSpanExporter(endpoint_of(written)).export(spans.get_finished_spans()) == SpanExportResult.SUCCESS


def _add(tracer: Any, store: Store, run: RunRow, began: float, ended: float, parent: Any) -> None:
    from opentelemetry.trace import StatusCode, set_span_in_context

    if not (events := [event for event in store.events(run.id) if began <= event.at <= ended]):
        return
    status = next((event.data["status"] for event in reversed(events) if event.kind == "ended"), run.status)
    attributes = {"stretto.run": run.id, "stretto.status": status}
    span = tracer.start_span(run.kind, parent, attributes=attributes, start_time=_ns(events[0]))
    span.set_status(StatusCode.OK if status == "done" else StatusCode.ERROR)
    within = set_span_in_context(span)
    steps = dict[str | None, Any]()
    for event in events:
        if event.kind == "step_started" and event.step not in steps:
            steps[event.step] = tracer.start_span((event.step or "").partition("#")[0], within, start_time=_ns(event))
        elif event.kind == "usage" and event.step in steps:
            known = {
                _OF_USAGE[key]: value for key, value in event.data.items() if key in _OF_USAGE and value is not None
            }
            steps[event.step].set_attributes(known)
        elif event.kind == "step_finished" and event.step in steps:
            steps.pop(event.step).end(_ns(event))
    for each in (*steps.values(), span):
        each.end(_ns(events[-1]))
    for child in store.children(run.id):
        _add(tracer, store, child, began, ended, within)


def _ns(event: JournalEvent) -> int:
    return int(event.at * 1e9)
