"""What tokens cost at the prices that a model's config states."""

from dataclasses import replace

from docvqa.core.models import Usage
from docvqa.models.config import ModelConfig


def at_prices(usage: Usage, config: ModelConfig) -> Usage:
    """Costs a usage at the config's prices. Without prices or token counts, its cost stays as it is."""
    if config.input_price is None or config.output_price is None:
        return usage
    if not usage.tokens and (config.input_price or config.output_price):
        return usage
    cached_price = config.input_price if config.cached_input_price is None else config.cached_input_price
    fresh = (usage.input_tokens - usage.cached_tokens) * config.input_price
    cost = fresh + usage.cached_tokens * cached_price + usage.output_tokens * config.output_price
    return replace(usage, cost=cost / 1e6)
