"""A failed attempt, and the error that it becomes if no other attempt can succeed."""

import json
import re
import time
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from docvqa.core.errors import ContextOverflow, DocvqaError, ReplyBlocked, RequestRejected, SetupError
from docvqa.models.faults import Outcome, fault_for
from docvqa.models.providers import ResolvedModel
from docvqa.util.secrets import without_signatures

MAX_BODY = 20_000
MAX_MESSAGE = 400
MAX_REPLY_BYTES = 32 * 2**20

# A vLLM that blames the prompt alone lowers max_tokens by itself.
_CONTEXT = re.compile(r"maximum context length is (\d{1,9}) tokens(?!\. However, your prompt)")
_ERRORS: dict[Outcome, type[DocvqaError]] = {
    "stop": SetupError,
    "overflow": ContextOverflow,
    "reject": RequestRejected,
    "blocked": ReplyBlocked,
}
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_SECONDS = re.compile(r"\d+(\.\d+)?")


class AttemptError(Exception):
    """One attempt failed. Without a `status`, no proper answer came."""

    def __init__(self, body: str, status: int | None = None, headers: Mapping[str, str] | None = None):
        self.body = without_signatures(body[:MAX_BODY])
        super().__init__(self.body)
        self.status = status
        self.advice = ""
        self.retry_after = _retry_after(headers or {}, self.body)

    @classmethod
    def in_body(cls, part: Mapping[str, Any]) -> "AttemptError":
        """Makes the failure for an error under status 200, as from a gateway that had sent its headers."""
        error = part.get("error") or {"message": "the server gave up on the reply"}
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return cls(json.dumps({"error": error}), int(code) if re.fullmatch(r"[45]\d\d", code) else None)

    def describe(self, model: ResolvedModel) -> str:
        """Describes the failure in one line, without the key."""
        message = " ".join(model.redact(_message(self.body)).split())[:MAX_MESSAGE].rstrip(".")
        return f"HTTP {self.status}: {message}" if self.status else message


class Unreachable(AttemptError):
    """No connection was made."""


class ReplyTooLarge(AttemptError):
    """The body passed `MAX_REPLY_BYTES`. It counts as a rejection, so that it is not fetched again."""

    def __init__(self) -> None:
        super().__init__(f"the reply is longer than {MAX_REPLY_BYTES >> 20} MB, and was dropped")


async def within_limit(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            raise ReplyTooLarge
        yield chunk


def fatal_error(failure: AttemptError, model: ResolvedModel) -> DocvqaError | None:
    """Returns the error to raise at once, or None if another attempt may succeed."""
    said = f"{model.label}: {failure.describe(model)}."
    if isinstance(failure, ReplyTooLarge):
        return RequestRejected(f"{said} Check the address ({model.address_setting}).")
    if (context := _CONTEXT.search(failure.body)) and (model.config.max_tokens or 0) >= int(context[1]):
        return SetupError(f"{said} That leaves no room for any request: lower {model.role}.max_tokens.")
    fault = fault_for(failure.status, failure.body)
    if fault.outcome == "retry":
        return None
    advice = fault.advice.format(role=model.role, key=model.key_setting, address=model.address_setting)
    return _ERRORS[fault.outcome](f"{said} {advice}".rstrip())


def _message(body: str) -> str:
    """Returns the sentence in an error's JSON, and the upstream's words, which OpenRouter keeps apart."""
    try:
        parsed = json.loads(body)
        error = parsed.get("error", parsed)
        return f"{error['message']} {(error.get('metadata') or {}).get('raw', '')}"
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return body


def _retry_after(headers: Mapping[str, str], body: str) -> float:
    value = headers.get("retry-after", "").strip()
    if _SECONDS.fullmatch(value):
        return float(value)
    if date := parsedate_tz(value):
        return max(0, mktime_tz(date) - time.time())
    # Google says it in the body instead.
    return float(delay[1]) if (delay := _RETRY_DELAY.search(body)) else 0
