"""Requests to embed or to rerank, and their replies, as vLLM, Infinity and OpenAI's protocol have them."""

import math
from typing import Any

from docvqa.core.models import Choice, EncodedImage, Reply, RetrievalRequest, Usage
from docvqa.models.chat import Json
from docvqa.models.config import ModelConfig
from docvqa.models.http_errors import AttemptError


def route_of(request: RetrievalRequest) -> str:
    return "embeddings" if request.query is None else "rerank"


def retrieval_body(config: ModelConfig, request: RetrievalRequest) -> Json:
    inputs = [message.images[0] if message.images else message.text for message in request.messages]
    pictures = [one for one in inputs if isinstance(one, EncodedImage)]
    is_vllm = config.provider == "hosted_vllm"
    body: Json = {"model": config.name}
    if is_vllm and not pictures:
        # Without this, a page that is longer than the model's context is refused.
        body["truncate_prompt_tokens"] = -1
    if request.query is not None:
        documents = [one if isinstance(one, str) else {"content": [_part(one)]} for one in inputs]
        body |= {"query": request.query, "documents": documents, "return_documents": False}
    elif not pictures:
        body["input"] = inputs
    elif is_vllm:
        body["messages"] = [{"role": "user", "content": [_part(one) for one in pictures]}]
    else:
        body |= {"input": [one.data_url for one in pictures], "modality": "image"}
    return body | config.extra_body


def _part(image: EncodedImage) -> Json:
    return {"type": "image_url", "image_url": {"url": image.data_url}}


def read_numbers(body: Any, request: RetrievalRequest) -> Reply:
    """Reads a vector or a score for each input, and raises `AttemptError` for any other body."""
    try:
        if body.get("error"):
            raise AttemptError.in_body(body)
        if request.query is None:
            found = {row.get("index", n): row["embedding"] for n, row in enumerate(body["data"])}
        else:
            found = {row["index"]: [row["relevance_score"]] for row in body["results"]}
        numbers = [found[index] for index in range(len(request.messages))]
        if not all(row and math.isfinite(sum(row)) for row in numbers):
            raise ValueError("it is empty or not finite")
        usage = body.get("usage") or {}
        tokens = int(usage.get("prompt_tokens") or usage.get("total_tokens") or 0)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        wanted = "a vector" if request.query is None else "a score"
        raise AttemptError(f"the reply lacks {wanted} for each input ({error!r})") from None
    return Reply([Choice("")], Usage(1, tokens), model=str(body.get("model") or ""), numbers=numbers)
