"""OpenTelemetry traces, when the environment names a collector. A run never waits for one."""

import base64
import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from docvqa.config.schema import RunConfig
from docvqa.core.errors import SetupError, missing_extra
from docvqa.core.events import Call, Event, Observation, Step
from docvqa.runner.resume import EpisodeSpec
from docvqa.runner.scheduler import RunHooks
from docvqa.storage import Result
from docvqa.storage.format import EpisodeKey
from docvqa.util.groups import group_by
from docvqa.util.strings import well_formed

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 1.0
_LANGFUSE = ("LANGFUSE_HOST", "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
_PROTOCOL = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
_OTLP = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
# What we set, unless the standard variable does.
_BATCHING = (
    ("OTEL_BSP_MAX_QUEUE_SIZE", "max_queue_size", 16_384),
    ("OTEL_BSP_SCHEDULE_DELAY", "schedule_delay_millis", 1000),
)

_Timed = tuple[int, Event]
_TEXT_ATTRIBUTES = ("input.value", "output.value")


class _Collector(NamedTuple):
    """With None as its address and headers, the exporter reads the standard variables itself."""

    name: str
    address: str | None = None
    headers: dict[str, str] | None = None


def _collectors() -> list[_Collector]:
    found = [_Collector("otlp")] if any(map(os.environ.get, _OTLP)) else []
    host, public, secret = (os.environ.get(name) for name in _LANGFUSE)
    host = host or os.environ.get("LANGFUSE_BASE_URL")
    if host and public and secret:
        token = base64.b64encode(f"{public}:{secret}".encode()).decode()
        headers = {"Authorization": f"Basic {token}", "x-langfuse-ingestion-version": "4"}
        found.append(_Collector("langfuse", f"{host.rstrip('/')}/api/public/otel/v1/traces", headers))
    elif public or secret:
        log.warning("No traces go to Langfuse: it needs all of %s.", ", ".join(_LANGFUSE))
    return found


def _takes_otlp_over_http() -> bool:
    if "otlp" not in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp"):
        return False
    if next(filter(None, map(os.environ.get, _PROTOCOL)), None) == "grpc":
        log.warning("No traces go to the otlp collector: docvqa speaks http/protobuf, and not grpc.")
        return False
    return True


@contextmanager
def tracing(config: RunConfig, redact: Callable[[str], str]) -> Iterator[list[RunHooks]]:
    """Gives the hooks that send traces to each collector."""
    collectors = _collectors()
    for name in set(config.trace_text).difference(collector.name for collector in collectors):
        needs = _OTLP[1] if name == "otlp" else ", ".join(_LANGFUSE)
        raise SetupError(f"trace_text names {name}, which needs {needs}, in .env or the shell.")
    if collectors and collectors[0].name == "otlp" and not _takes_otlp_over_http():
        del collectors[0]
    if collectors and not (find_spec("opentelemetry") and find_spec("opentelemetry.exporter")):
        log.warning("No traces are sent. %s", missing_extra("The trace collector", "traces"))
        collectors = []
    with ExitStack() as stack:
        yield [
            SpanHooks(
                stack.enter_context(_tracer(one, redact)), config, redact, one.name in config.trace_text
            )
            for one in collectors
        ]


@contextmanager
def _tracer(collector: _Collector, redact: Callable[[str], str]) -> Iterator["Tracer"]:
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    from docvqa.runner.trace_exporter import Exporter

    resource = Resource({"service.name": "docvqa"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    batching: dict[str, Any] = {key: value for name, key, value in _BATCHING if name not in os.environ}
    provider.add_span_processor(BatchSpanProcessor(Exporter(*collector, redact), **batching))
    try:
        yield provider.get_tracer("docvqa")
    finally:
        flush = threading.Thread(target=provider.shutdown, daemon=True)
        flush.start()
        flush.join(_FLUSH_SECONDS)
        if flush.is_alive():
            log.warning("The trace collector is slow or down, so some traces may be lost.")


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)


def _began(at: int, event: Event) -> int:
    return at - _nanoseconds(event.seconds) if isinstance(event, Call) else at


@dataclass
class SpanHooks(RunHooks):
    """Sends an episode's spans when it ends. Only `with_text` do they hold any text of it."""

    tracer: "Tracer"
    config: RunConfig
    redact: Callable[[str], str]
    with_text: bool

    def __post_init__(self) -> None:
        self._events: defaultdict[EpisodeKey, list[_Timed]] = defaultdict(list)

    def event(self, spec: EpisodeSpec, event: Event) -> None:
        if isinstance(event, Call | Step | Observation):
            self._events[spec.key].append((time.time_ns(), event))

    def finished(self, result: Result) -> None:
        from opentelemetry.trace import StatusCode

        outcome = result.outcome
        attributes = {
            "session.id": self.config.run_id,
            "docvqa.question_id": outcome.question_id,
            "docvqa.trial": outcome.trial,
            "docvqa.status": outcome.status,
            "docvqa.score": result.score,
            "input.value": result.item.text,
            "output.value": outcome.answer,
        }
        episode = self._start("episode", None, _nanoseconds(outcome.started.timestamp()), attributes)
        if not outcome.final:
            episode.set_status(StatusCode.ERROR, outcome.error if self.with_text else None)
        steps = group_by(self._events.pop(outcome.key, []), lambda timed: (timed[1].agent, timed[1].turn))
        for events in steps.values():
            self._step(episode, events)
        episode.end()

    def _step(self, episode: "Span", events: Sequence[_Timed]) -> None:
        _, first = events[0]
        told = [message.text for _, e in events if isinstance(e, Observation) for message in e.messages]
        attributes = {
            "docvqa.agent": first.agent,
            "docvqa.turn": first.turn,
            "input.value": next(
                (event.code or event.raw for _, event in events if isinstance(event, Step)), None
            ),
            "output.value": "\n".join(told),
        }
        step = self._start("step", episode, min(_began(*timed) for timed in events), attributes)
        for at, event in events:
            if isinstance(event, Call):
                self._start("call", step, _began(at, event), self._call_attributes(event)).end(at)
        step.end(events[-1][0])

    def _call_attributes(self, call: Call) -> dict[str, Any]:
        model = self.config.used_models.get(call.role)
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model.model if model and call.usage.calls else None,
            "gen_ai.usage.input_tokens": call.usage.input_tokens,
            "gen_ai.usage.output_tokens": call.usage.output_tokens,
            "gen_ai.usage.cost": call.usage.cost,
            "docvqa.role": call.role,
            "docvqa.purpose": call.purpose,
        }

    def _start(self, name: str, parent: "Span | None", at: int, attributes: Mapping[str, Any]) -> "Span":
        from opentelemetry.context import Context
        from opentelemetry.trace import set_span_in_context

        kept = {
            key: well_formed(self.redact(value)) if isinstance(value, str) else value
            for key, value in attributes.items()
            if value is not None and (self.with_text or key not in _TEXT_ATTRIBUTES)
        }
        context = set_span_in_context(parent) if parent else Context()
        return self.tracer.start_span(name, context, start_time=at, attributes=kept)
