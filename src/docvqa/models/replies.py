"""A reply in OpenAI's chat format, read so that reasoning never ends up in the answer."""

import json
import secrets
from typing import Any

from docvqa.core.messages import ToolCall
from docvqa.core.models import Choice, Reply, Usage
from docvqa.models.chat import Json
from docvqa.models.http_errors import AttemptError
from docvqa.util.strings import well_formed

# What opens and closes reasoning inside the content: most models' tags, and Gemma 4's channel.
_THOUGHT_MARKS = {"<think>": "</think>", "<|channel>thought": "<channel|>"}
# A content filter's finish reasons, as OpenAI, Gemini, Anthropic, Bedrock and Zhipu name them.
_BLOCKED = {
    "content_filter", "safety", "recitation", "blocklist", "prohibited_content", "spii", "image_safety",
    "refusal", "content_filtered", "guardrail_intervened", "sensitive",
}  # fmt: skip
BLOCKED = Choice("", finish_reason="content_filter")


def read_reply(body: Any, thinks: bool | None) -> Reply:
    """Reads a chat completion, and raises `AttemptError` for any other body, though its status was 200."""
    try:
        for part in (body, *(body.get("choices") or ())):
            reasons = _finish_reasons(part)
            if (part.get("error") or reasons & {"error", "abort"}) and not reasons & _BLOCKED:
                raise AttemptError.in_body(part)
        if not body.get("choices"):
            raise AttemptError("the reply holds no choices")
        choices = [_choice(choice, thinks) for choice in body["choices"]]
        return Reply(choices, _usage(body.get("usage") or {}), model=_text(str(body.get("model") or "")))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise AttemptError(f"the reply is not a chat completion ({error!r})") from None


def split_reasoning(content: str, *, unfinished: bool = False) -> tuple[str, str]:
    """Splits a reply's content into the answer and the reasoning.

    Many chat templates open the tag in the prompt, so the reply may hold only the closing one, or, when the
    thinking is `unfinished`, none at all.
    """
    opened = _opening_mark(content)
    for opening in [opened] if opened else _THOUGHT_MARKS:
        thought, closed, answer = content.rpartition(_THOUGHT_MARKS[opening])
        if closed:
            return answer.lstrip(), thought.strip().removeprefix(opening).lstrip()
    return ("", content.strip().removeprefix(opened).lstrip()) if opened or unfinished else (content, "")


def _opening_mark(content: str) -> str:
    return next(filter(content.lstrip().startswith, _THOUGHT_MARKS), "")


def _finish_reasons(choice: Json) -> set[str]:
    """Returns both OpenAI's finish reason and the provider's own, which litellm and OpenRouter keep."""
    fields = {**(choice.get("provider_specific_fields") or {}), **choice}
    return {str(fields.get(name)).lower() for name in ("finish_reason", "native_finish_reason")}


def _choice(choice: Json, thinks: bool | None) -> Choice:
    if _finish_reasons(choice) & _BLOCKED:
        # Whatever came before the filter struck is no answer.
        return BLOCKED
    message = choice["message"]
    # litellm moves the fields that it does not know in here.
    fields = {**(message.get("provider_specific_fields") or {}), **_given(message)}
    finish_reason = str(choice.get("finish_reason") or "stop")
    text = _text(message.get("content"))
    if fields.get("refusal") and not text:
        return BLOCKED
    reasoning = _text(fields.get("reasoning") or fields.get("reasoning_content"))
    if not reasoning or _opening_mark(text):
        unfinished = bool(thinks) and finish_reason == "length"
        text, inline = split_reasoning(text, unfinished=unfinished)
        reasoning = reasoning or inline
    calls = [(_tool_call(call), call) for call in message.get("tool_calls") or ()]
    return Choice(
        text=text.lstrip("\n") if reasoning else text,
        reasoning=reasoning.strip(),
        tool_calls=tuple(call for call, _ in calls),
        finish_reason=finish_reason,
        first_token_logprobs=_first_token(choice.get("logprobs") or {}),
        replay=_replay(fields, {call.id: sent for call, sent in calls}),
    )


def _given(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names or fields if fields.get(name)}


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return well_formed(content or "")


def _tool_call(call: Json) -> ToolCall:
    arguments = call["function"].get("arguments") or ""
    return ToolCall(
        id=call.get("id") or f"call_{secrets.token_hex(8)}",
        name=call["function"].get("name") or "",
        arguments=well_formed(arguments) if isinstance(arguments, str) else json.dumps(arguments),
    )


def _first_token(logprobs: Json) -> dict[str, float]:
    if not logprobs.get("content"):
        return {}
    first = logprobs["content"][0]
    # Different tokens can have one text; the likeliest comes last and so stays.
    ranked = sorted(first.get("top_logprobs") or [first], key=lambda entry: entry["logprob"])
    return {entry["token"]: float(entry["logprob"]) for entry in ranked}


def _replay(fields: Json, calls: dict[str, Json]) -> str | None:
    """Returns the signed reasoning, without which a provider refuses the results of the calls."""
    if not calls:
        return None
    message = _given(fields, "reasoning_details", "thinking_blocks", "reasoning_items")
    # From these, litellm rebuilds the items of OpenAI's Responses in their order.
    if order := _given(fields, "openai_responses_replay", "phase"):
        message["provider_specific_fields"] = order
    signed = {id: _given(call, "provider_specific_fields", "extra_content") for id, call in calls.items()}
    replay = _given({"message": message, "calls": _given(signed)})
    return json.dumps(replay) if replay else None


def _usage(usage: Json) -> Usage:
    prompt = usage.get("prompt_tokens_details") or {}
    return Usage(
        calls=1,
        input_tokens=int(usage.get("prompt_tokens") or 0),
        output_tokens=int(usage.get("completion_tokens") or 0),
        cached_tokens=int(prompt.get("cached_tokens") or 0),
        cache_write_tokens=int(prompt.get("cache_write_tokens") or 0),
        reasoning_tokens=int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0),
        cost=_cost(usage),
    )


def _cost(usage: Json) -> float | None:
    """Returns OpenRouter's cost. With the user's own key that is a fee, and the provider's bill is added."""
    if not isinstance(usage.get("cost"), int | float):
        return None
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else 0
    return None if upstream is None else float(usage["cost"]) + float(upstream)
