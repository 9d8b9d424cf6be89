"""A request in OpenAI's chat format, which is also what litellm takes."""

import base64
import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import groupby

from docvqa.core.errors import ContextOverflow
from docvqa.core.messages import ChatMessage, ToolCall
from docvqa.core.models import EncodedImage, Options, Request
from docvqa.models.chat import Json, chat_message, chat_tools, text_part
from docvqa.models.providers import ResolvedModel
from docvqa.models.s3_links import LinkedImage
from docvqa.util.strings import well_formed

ImageUrl = Callable[[EncodedImage], str]

TOP_LOGPROBS = 20


def data_url(image: EncodedImage) -> str:
    return f"data:{image.mime};base64,{base64.b64encode(image.data).decode()}"


def standard_fields(model: ResolvedModel, request: Request, image_url: ImageUrl = data_url) -> Json:
    config, options = model.config, request.options
    _check_images(model, request)
    messages = [_message(model, message, image_url) for message in request.messages]
    if request.pdfs:
        _attach(request.pdfs, messages[-1])
    if config.prompt_caching:
        _mark_for_caching(messages)
    fields: Json = {
        "messages": messages,
        "temperature": config.temperature_for(options),
        "top_p": config.top_p,
        "top_k": config.top_k,
        "presence_penalty": config.presence_penalty,
        "max_tokens": config.max_tokens_for(options),
    }
    if model.provider.dialect != "openrouter":
        fields["reasoning_effort"] = _effort(model, options)
    if options.n > 1:
        fields["n"] = options.n
    if options.logprobs and config.supports_logprobs:
        fields |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
    if options.tools:
        fields["tools"] = chat_tools(options.tools)
    if options.tools and model.provider.takes_tool_choice:
        fields["tool_choice"] = "auto" if options.use_tools else "none"
    return {name: value for name, value in fields.items() if value is not None}


def _check_images(model: ResolvedModel, request: Request) -> None:
    """Refuses a turn with too many images. The messages between two replies are sent as one."""
    most = model.provider.max_images_in_turn
    for _, turn in groupby(request.messages, lambda message: message.role == "assistant"):
        count = sum(len(message.images) for message in turn)
        if most and count > most:
            raise ContextOverflow(
                f"{model.label} takes {most} images in a message, and this one has {count}."
            )


def dialect_fields(model: ResolvedModel, options: Options) -> Json:
    """Returns what goes into the body beside OpenAI's own fields."""
    return _merged(_thinking_switch(model, options), model.config.extra_body)


def _merged(ours: Json, theirs: Json) -> Json:
    both = [name for name in theirs if isinstance(ours.get(name), dict) and isinstance(theirs[name], dict)]
    # A copy, since litellm edits what it is given.
    return ours | deepcopy(theirs) | {name: _merged(ours[name], theirs[name]) for name in both}


def _thinking_switch(model: ResolvedModel, options: Options) -> Json:
    thinks = model.config.thinks(options)
    if model.provider.template_switch and thinks is not None:
        return {"chat_template_kwargs": {"enable_thinking": thinks}}
    if model.provider.dialect == "openrouter":
        if effort := _effort(model, options):
            return {"reasoning": {"effort": effort}}
        if thinks is not None:
            return {"reasoning": {"enabled": thinks}}
    return {}


def _effort(model: ResolvedModel, options: Options) -> str | None:
    config, thinks = model.config, model.config.thinks(options)
    if thinks is False:
        return config.least_effort or model.provider.effort_off
    return config.reasoning_effort or (model.provider.effort_on if thinks else None)


def _attach(pdfs: Sequence[bytes], message: Json) -> None:
    """The files are given plain names, since their own could give an answer away."""
    files = [
        {
            "type": "file",
            "file": {
                "filename": f"document-{number}.pdf",
                "file_data": f"data:application/pdf;base64,{base64.b64encode(pdf).decode()}",
            },
        }
        for number, pdf in enumerate(pdfs, 1)
    ]
    content = message["content"]
    message["content"] = [*files, *([text_part(content)] if isinstance(content, str) else content)]


def _mark_for_caching(messages: list[Json]) -> None:
    """Marks what a later request will start with, and no more, since writing to the cache costs extra.

    That is the system prompt, and the whole of a conversation that is under way.
    """
    under_way = any(message["role"] == "assistant" for message in messages)
    for message in messages:
        if (message["role"] == "system" or (under_way and message is messages[-1])) and message["content"]:
            content = message["content"]
            *start, last = [text_part(content)] if isinstance(content, str) else content
            message["content"] = [*start, {**last, "cache_control": {"type": "ephemeral"}}]


def _message(model: ResolvedModel, message: ChatMessage[EncodedImage], image_url: ImageUrl) -> Json:
    def image_part(image: EncodedImage) -> Json:
        url = image.link if isinstance(image, LinkedImage) else image_url(image)
        detail = {"detail": model.config.image_detail} if model.config.image_detail else {}
        return {"type": "image_url", "image_url": {"url": url, **detail}}

    calls = tuple(replace(call, arguments=_object_text(call)) for call in message.tool_calls)
    sent = chat_message(replace(message, tool_calls=calls), image_part, model.provider.reasoning_fields)
    replay = json.loads(message.replay) if message.replay else {}
    for call in sent.get("tool_calls", ()):
        call.update(replay.get("calls", {}).get(call["id"], {}))
    return {**sent, **replay.get("message", {})}


def _object_text(call: ToolCall) -> str:
    """Writes a call's arguments as a JSON object, since servers refuse a history that holds anything else."""
    arguments = well_formed(call.arguments)
    if call.parsed_arguments() is None:
        return json.dumps({"invalid_arguments": arguments})
    return arguments if arguments.strip() else "{}"
