"""What is known of the ways in which services fail, as one table.

The status decides, except where providers put unlike things under one status. There the wording does.
"""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["retry", "stop", "overflow", "reject", "blocked"]


@dataclass(frozen=True)
class Fault:
    """A kind of failure, which has one of `statuses` and a body that holds the regular expression `words`.

    `advice` may name `{role}`, `{key}` and `{address}`, the settings that the user would change.
    """

    outcome: Outcome
    words: str = ""
    statuses: Container[int | None] | None = None
    advice: str = ""


_NO_CREDIT = "The account is out of credit."
_KEY = "Check {key}."
_MODEL = "Check {role}.model, and the address ({address})."
_NO_IMAGES = "Choose a model that takes images as {role}. llama.cpp also needs its --mmproj file."
_NO_PDFS = "This server takes no PDF. Use solver=full_document_baseline."
_NO_ROOM = "Lower {role}.max_tokens, or raise the server's --max-model-len."
_DAILY = "The daily quota is used up. Resume the run when it has been reset."
_UNSUPPORTED = "Set that key of {role} to null."

# The first match decides. A comment names the services that are known to answer so.
FAULTS = (
    # Throttles that are worded as a lack of credit: OpenRouter's, and Alibaba's for tokens per minute.
    Fault("retry", r"in_flight_budget_exhausted", {402}),
    Fault("retry", r"error-code#token-limit|Throttling\.AllocationQuota|Allocated quota exceeded", {429}),
    Fault("stop", r'"quotaId":\s*"[^"]*PerDay', {429}, _DAILY),  # Gemini
    Fault("stop", "", {402}, _NO_CREDIT),
    Fault("stop", r"insufficient_quota|billing_hard_limit", advice=_NO_CREDIT),  # OpenAI
    Fault("stop", r"credit balance is too low", advice=_NO_CREDIT),  # Anthropic
    Fault("blocked", r"requires moderation", {403}),  # OpenRouter
    Fault("blocked", r'"content_filter"|content_policy_violation', {400}),  # Azure, OpenAI
    Fault("reject", r"request too large for", {403, 429}),  # OpenAI
    Fault("stop", "", {401, 403}, _KEY),
    Fault("stop", r"api key not valid|api_key_invalid|api key expired", advice=_KEY),  # Gemini
    Fault("stop", r"missing credentials|unable to locate credentials", advice=_KEY),  # Azure, Bedrock
    Fault("retry", "", {429}),
    Fault("overflow", "", {413}),
    Fault("overflow", r"maximum context length|context_length_exceeded"),  # OpenAI, OpenRouter, vLLM
    Fault("overflow", r"exceeds the context window|input tokens exceed the configured limit"),  # OpenAI
    Fault("overflow", r"longer than the maximum model length|context length is only"),  # vLLM
    Fault("overflow", r"too long to fit into the model|at most [1-9]\d* image"),  # vLLM
    Fault("overflow", r"encoder cache size|VLLM_MAX_(MEDIA|IMAGE)_|exceeds limit of \d+ pixels"),  # vLLM
    Fault(
        "overflow", r"longer than the model's context length|image count \d+ exceeds limit [1-9]"
    ),  # SGLang
    Fault("overflow", r"exceeds the available context size"),  # llama.cpp
    Fault("overflow", r"greater than the context length"),  # LM Studio
    Fault("overflow", r"(longer than|exceeds) the context length"),  # Ollama
    Fault("overflow", r"tokens, but the (model takes|KV cache holds) at most"),  # transformers serve
    Fault("overflow", r"(prompt|input) is too long|exceed context limit"),  # Anthropic, Bedrock
    Fault("overflow", r"exceeds the maximum number of tokens allowed|input token count is \d+ but"),  # Gemini
    Fault("overflow", r"maximum of \d+ pdf pages|exceeds the supported page limit"),  # Anthropic, Gemini
    Fault("overflow", r"request payload size exceeds|too many images|maximum (allowed )?number of images"),
    # A rejected request for several samples is sent again as several requests.
    Fault("reject", r"n_cmpl cannot be greater than"),  # llama.cpp
    Fault("reject", r"does not support parameters: \[[^]]*'n'"),  # litellm, for Anthropic and Bedrock
    Fault("stop", r"UnsupportedParamsError", advice=_UNSUPPORTED),  # litellm
    Fault("stop", r"unexpected fields in the request", {422}, _UNSUPPORTED),  # transformers serve
    Fault("stop", r"image input is not supported", advice=_NO_IMAGES),  # llama.cpp, Ollama
    Fault("stop", r"does not support images|exceeds limit 0 per", advice=_NO_IMAGES),  # LM Studio, SGLang
    Fault("retry", "", {None, 408, 409, 425, 499, *range(500, 1000)}),
    Fault("stop", "", {*range(400), 404, 405, 407}, _MODEL),
    Fault("stop", r"not a valid model id|model_not_found|invalid model", advice=_MODEL),
    Fault("stop", r"enable-auto-tool-choice|not a multimodal model|at most 0 image"),  # vLLM
    Fault("stop", r"cannot be greater than max_model_len", advice=_NO_ROOM),  # vLLM
    Fault("stop", r"--trust-request-"),  # vLLM
    Fault("stop", r"unsupported chat content part type: \W*file", advice=_NO_PDFS),  # vLLM
    Fault("stop", r"does not support (tools|thinking)"),  # Ollama
    Fault("stop", r"user location is not supported"),  # Gemini
    Fault("reject"),
)


def fault_for(status: int | None, body: str) -> Fault:
    return next(
        fault
        for fault in FAULTS
        if (fault.statuses is None or status in fault.statuses) and re.search(fault.words, body, re.I)
    )
