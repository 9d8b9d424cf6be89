"""Sending spans to one collector, with only its own credentials. It needs the `traces` extra."""

import logging
import os
import threading
from collections.abc import Callable, Sequence

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult

log = logging.getLogger(__name__)

# A dead collector would otherwise log every retry.
logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)
# The exporter gives the reason for a failure only to this log.
_failures = logging.getLogger(OTLPSpanExporter.__module__)
_failures.setLevel(logging.ERROR)


class Exporter(OTLPSpanExporter):
    """Warns once when spans are lost. Without an `address`, it reads the standard variables."""

    def __init__(
        self, name: str, address: str | None, headers: dict[str, str] | None, redact: Callable[[str], str]
    ) -> None:
        self._name, self._redact, self._has_warned = name, redact, False
        # Whatever it is given, the exporter adds the headers and certificates that these variables name.
        others = [key for key in os.environ if address and key.startswith("OTEL_EXPORTER_OTLP_")]
        hidden = {key: os.environ.pop(key) for key in others}
        try:
            super().__init__(address, headers=headers)
        finally:
            os.environ.update(hidden)

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        thread = threading.get_ident()

        def warn_once(record: logging.LogRecord) -> bool:
            if record.thread == thread and not self._has_warned:
                self._has_warned = True
                reason = " ".join(self._redact(record.getMessage()).split())[:200].rstrip(".")
                log.warning("Traces to %s are lost. %s. Check its address and keys.", self._name, reason)
            return record.thread != thread

        _failures.addFilter(warn_once)
        try:
            return super().export(spans)
        finally:
            _failures.removeFilter(warn_once)
