"""Every other provider, through litellm. It only translates: retries, limits and errors are ours."""

import asyncio
import atexit
import gc
import json
import logging
import os
import re
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from docvqa.core.errors import ReplyBlocked, SetupError
from docvqa.core.models import Reply, Request
from docvqa.models.chat import Json
from docvqa.models.http_errors import AttemptError, ReplyTooLarge, Unreachable, within_limit
from docvqa.models.payloads import dialect_fields, standard_fields
from docvqa.models.providers import ResolvedModel
from docvqa.models.replies import read_reply

_ENVIRONMENT = {
    # In any other mode, importing litellm loads whichever .env it finds above its own folder.
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}


class LitellmClient:
    def __init__(self) -> None:
        self._litellm: Any = None

    async def prepare(self) -> None:
        if self._litellm is None:
            self._litellm = await asyncio.wrap_future(_importing())

    def knows_cost(self, model: ResolvedModel) -> bool:
        return model.provider.dialect == "openrouter" or _is_listed(model)

    async def send(self, model: ResolvedModel, address: str | None, request: Request) -> Reply:
        arguments = _arguments(model, address, request)
        try:
            response = await self._litellm.acompletion(**arguments)
        except Exception as error:
            raise self._translate(error, model) from None
        reply = read_reply(response.model_dump(warnings=False), model.config.thinks(request.options))
        # litellm puts the provider before the name that the server gave.
        reply = replace(reply, model=reply.model.removeprefix(f"{arguments['model'].partition('/')[0]}/"))
        if reply.usage.cost is None and reply.usage.tokens and _is_listed(model):
            cost = response._hidden_params.get("response_cost")
            return replace(reply, usage=replace(reply.usage, cost=cost))
        return reply

    async def close(self) -> None:
        if self._litellm is not None:
            worker = import_module("litellm.litellm_core_utils.logging_worker").GLOBAL_LOGGING_WORKER
            await worker.clear_queue()
            await worker.stop()
            await self._litellm.close_litellm_async_clients()
            self._litellm.in_memory_llm_clients_cache.flush_cache()

    def _translate(self, error: Exception, model: ResolvedModel) -> Exception:
        """Makes our error from what litellm caught, since litellm guesses and rewrites statuses."""
        import aiohttp
        import httpx
        import openai

        causes = list(_causes(error))
        said = f"{model.label}: {AttemptError(str(causes[-1])).describe(model)}."
        for cause in causes:
            if isinstance(cause, ReplyTooLarge):
                return cause
            if isinstance(cause, httpx.HTTPStatusError) or type(cause) in _status_errors():
                response = cause.response  # type: ignore[attr-defined]
                return AttemptError(response.text, response.status_code, response.headers)
            if isinstance(cause, self._litellm.UnsupportedParamsError):
                return AttemptError(cause.message.partition("To drop")[0])
            if type(cause).__module__ == "google.auth.exceptions" and _is_refusal(cause):
                refusal = AttemptError(str(cause)).describe(model)
                return SetupError(f"{model.label}: {refusal}. Check {model.key_setting}.")
            if isinstance(cause, aiohttp.ClientConnectorError):
                return Unreachable(f"cannot connect to {cause.host}:{cause.port}")
        if "LLM Provider NOT provided" in str(error):
            return SetupError(f"{model.role}.model: litellm has no provider '{model.config.provider}'.")
        if isinstance(error, self._litellm.ContentPolicyViolationError):
            return ReplyBlocked(said)
        if isinstance(causes[-1], ImportError):
            return SetupError(f"{said} Install what litellm needs for this provider.")
        status = next(filter(None, (getattr(cause, "status_code", None) for cause in reversed(causes))), None)
        broke = (aiohttp.ClientError, httpx.TransportError, openai.APIConnectionError, json.JSONDecodeError)
        # It reports a reply that it cannot parse, or that holds an error without a code, as 200 or 422.
        if not isinstance(status, int) or status in (200, 422) or isinstance(causes[-1], broke):
            status = None
        return AttemptError(str(error), status)


@cache
def _importing() -> Future[Any]:
    """Imports litellm in a daemon thread, since that takes seconds and Ctrl-C must not wait for it."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def load() -> None:
        try:
            litellm: Any = import_module("litellm")
            litellm.suppress_debug_info = True
            litellm.drop_params = False
            litellm.disable_hf_tokenizer_download = True
            # Its log would repeat each of our warnings, without redaction.
            logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
            _limit_replies()
            future.set_result(litellm)
        except Exception as error:
            future.set_exception(error)

    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # Collecting litellm's objects at exit takes seconds, and frees nothing that the exit would not.
    atexit.register(gc.freeze)
    threading.Thread(target=load, name="import litellm", daemon=True).start()
    return future


def _limit_replies() -> None:
    """Limits the size of replies in the class that reads them all, since litellm has no such setting."""
    transport: Any = import_module("litellm.llms.custom_httpx.aiohttp_transport")

    class LimitedStream(transport.AiohttpResponseStream):  # type: ignore[misc]
        def __aiter__(self) -> AsyncIterator[bytes]:
            return within_limit(super().__aiter__())

    transport.AiohttpResponseStream = LimitedStream


def _arguments(model: ResolvedModel, address: str | None, request: Request) -> Json:
    config = model.config
    fields = standard_fields(model, request)
    beside = dialect_fields(model, request.options)
    key, name = model.key, config.model
    if model.provider.dialect == "plain":
        beside = {
            field: fields.pop(field) for field in ("top_k", "reasoning_effort") if field in fields
        } | beside
        name = name if config.provider == "hosted_vllm" else f"custom_openai/{config.name}"
    if not key and not model.has_other_credentials:
        # Given no key, litellm refuses, or sends OPENAI_API_KEY to whichever provider this is.
        key = "EMPTY"
    extras = {
        "extra_body": beside,
        "extra_headers": dict(config.extra_headers),
        "api_version": config.api_version,
    }
    return {
        **fields,
        **{field: value for field, value in extras.items() if value},
        "model": name,
        "api_base": address,
        "api_key": key,
        # Later than our own, which then is the one to fire.
        "timeout": config.timeout + 5,
        "max_retries": 0,
    }


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


@cache
def _status_errors() -> set[type]:
    """Returns the OpenAI SDK's own status errors, without litellm's subclasses of them."""
    import openai

    family: list[type] = [openai.APIStatusError, *openai.APIStatusError.__subclasses__()]
    return {kind for kind in family if kind.__module__.startswith("openai")}


def _is_refusal(error: BaseException) -> bool:
    return type(error).__name__ != "TransportError" and not getattr(error, "retryable", False)


def _is_listed(model: ResolvedModel) -> bool:
    config = model.config
    if model.provider.dialect == "plain":
        return False
    name = config.name.removeprefix("converse/")
    return config.model in _listed_models() or (config.provider, name) in _listed_models()


@cache
def _listed_models() -> frozenset[str | tuple[str, str]]:
    """Reads the priced models from litellm's table, without the seconds that importing it takes."""
    spec = find_spec("litellm")
    assert spec is not None and spec.origin is not None
    table = json.loads(
        Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()
    )
    priced = {name: row for name, row in table.items() if "input_cost_per_token" in row}
    # It lists a provider's interfaces apart, as vertex_ai-language-models and bedrock_converse.
    interface = re.compile(r"(-.*|_converse)$")
    by_provider = {(interface.sub("", row.get("litellm_provider", "")), name) for name, row in priced.items()}
    return frozenset({*priced, *by_provider})
