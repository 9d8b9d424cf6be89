"""One flat description for every model. Making one reads no variable and contacts nothing."""

import re
from dataclasses import replace
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from docvqa.core.models import BoxConvention, ImageLimits, Options, Usage
from docvqa.core.settings import Added, Settings
from docvqa.util.secrets import secrets_in_urls

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh"]
# Replies are read, and requests counted, on the assumption that these are ours.
_OWN_FIELDS = {"model", "messages", "stream", "n", "tools"}
# What Anthropic, Bedrock and OpenAI add to the price of an input token that they write to their cache.
_CACHE_WRITE_SURCHARGE = 0.25


class ModelConfig(Settings):
    """A model's settings. A sampling value of None is not sent, and prices are USD per million tokens."""

    operational = frozenset(
        {
            "api_base",
            "api_key",
            "api_version",
            "extra_headers",
            "rpm",
            "prompt_caching",
            "cache",
            "client",
            "image_links",
            "max_in_flight",
            "timeout",
            "fallback_max_tokens",
            "retry_seconds",
            "input_price",
            "cached_input_price",
            "output_price",
            "supports_n",
            "device",
        }
    )

    model: str

    temperature: NonNegativeFloat | None = None
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: PositiveInt | None = None
    presence_penalty: Added[float | None] = Field(None, ge=-2, le=2)
    max_tokens: PositiveInt | None = None
    enable_thinking: bool | None = None
    reasoning_effort: Effort | None = None
    least_effort: Effort | None = None
    image_detail: Added[str | None] = None
    extra_body: Added[dict[str, JsonValue]] = {}

    images: ImageLimits = ImageLimits()
    boxes: BoxConvention = "xyxy_1000"
    supports_n: bool = True
    supports_logprobs: bool = True
    supports_temperature: bool = True

    api_base: str | tuple[str, ...] | None = None
    api_key: str | None = Field(None, repr=False, coerce_numbers_to_str=True)
    api_version: str | None = Field(None, coerce_numbers_to_str=True)
    extra_headers: dict[str, str] = Field({}, repr=False)
    client: Literal["auto", "litellm"] = "auto"
    image_links: bool = False
    max_in_flight: PositiveInt = 64
    rpm: PositiveFloat | None = None
    prompt_caching: bool = False
    timeout: PositiveFloat = 1200
    fallback_max_tokens: PositiveInt | None = None
    """Sent where `max_tokens` is None, so that a reply which would run into the timeout is cut off."""
    retry_seconds: NonNegativeFloat = 240
    cache: bool = False

    input_price: NonNegativeFloat | None = None
    cached_input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None

    device: str = "auto"
    dtype: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    do_image_splitting: bool | None = None

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def name(self) -> str:
        """The model as its provider knows it."""
        return self.model.partition("/")[2]

    def thinks(self, options: Options) -> bool | None:
        return self.enable_thinking if options.thinking is None else options.thinking

    def max_tokens_for(self, options: Options) -> int | None:
        return options.max_tokens or self.max_tokens or self.fallback_max_tokens

    def temperature_for(self, options: Options) -> float | None:
        if options.temperature is None or not self.supports_temperature:
            return self.temperature
        return float(options.temperature)

    def at_prices(self, usage: Usage) -> Usage:
        """Costs a usage at these prices. Without prices or token counts, its cost stays as it is."""
        if self.input_price is None or self.output_price is None:
            return usage
        if not usage.tokens and (self.input_price or self.output_price):
            return usage
        cached_price = self.input_price if self.cached_input_price is None else self.cached_input_price
        fresh = usage.input_tokens - usage.cached_tokens + usage.cache_write_tokens * _CACHE_WRITE_SURCHARGE
        cost = (
            fresh * self.input_price
            + usage.cached_tokens * cached_price
            + usage.output_tokens * self.output_price
        )
        return replace(usage, cost=cost / 1e6)

    @field_validator("model")
    @classmethod
    def _names_a_provider(cls, model: str) -> str:
        if model.find("/") < 1:
            raise ValueError(
                f"write PROVIDER/NAME, such as hosted_vllm/{model}, custom_openai/{model} or openai/{model}"
            )
        return model

    @field_validator("api_base")
    @classmethod
    def _holds_urls(cls, api_base: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        for url in (api_base,) if isinstance(api_base, str) else api_base or ():
            check_url(url)
        return api_base

    @field_validator("extra_body", mode="before")
    @classmethod
    def _leaves_our_fields(cls, body: Any) -> Any:
        if isinstance(body, dict) and (taken := sorted(_OWN_FIELDS & body.keys())):
            raise ValueError(f"leave out {' and '.join(taken)}, which docvqa itself sets")
        return _without_nulls({} if body is None else body)

    @field_validator("extra_headers", mode="before")
    @classmethod
    def _are_headers(cls, headers: Any) -> Any:
        if not isinstance(headers, dict):
            return {} if headers is None else headers
        given = {str(name): str(value).strip() for name, value in _without_nulls(headers).items()}
        for name, value in given.items():
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
                raise ValueError(f"the header {name!r} or its value holds a character that HTTP forbids")
        return given

    @model_validator(mode="after")
    def _prices_come_together(self) -> Self:
        given = (self.input_price, self.cached_input_price, self.output_price) != (None, None, None)
        if given and None in (self.input_price, self.output_price):
            raise ValueError("set both input_price and output_price, or no price")
        return self


def _without_nulls(value: Any) -> Any:
    """Removes each key that is null, which is how an override deletes one, and any mapping left empty."""
    if not isinstance(value, dict):
        return value
    kept = {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return {key: item for key, item in kept.items() if item != {} or value[key] == {}}


def check_url(url: str) -> None:
    # urlsplit would take the start of such a password for a port, and quote it in its error.
    if any(set(secret) & set("/?#") for secret in secrets_in_urls(url.rpartition("@")[0] + "@")):
        raise ValueError("in a URL's password, write / as %2F, ? as %3F and # as %23")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected a URL such as http://localhost:8000/v1")
