"""Noticing a server cutting a prompt or a reply to its context without saying so, as Ollama and vLLM do."""

from collections.abc import Sequence
from dataclasses import replace

from docvqa.core.errors import ContextOverflow
from docvqa.core.messages import ChatMessage
from docvqa.core.models import EncodedImage, Reply, Request

Messages = Sequence[ChatMessage[EncodedImage]]

# No server runs with a smaller context, so a lower count for a long prompt is only a placeholder.
_SMALLEST_CONTEXT = 256
# Ollama cuts a prompt to its context or, in later versions, to a few tokens over half of it.
_USUAL_CUTS = {2**power + kept for power in range(9, 21) for kept in range(4)}
ADVICE = (
    "Raise the server's context: with Ollama, start it with OLLAMA_CONTEXT_LENGTH=65536, "
    "and with LM Studio, load the model with a larger context length."
)


class PromptCut(ContextOverflow):
    """The server answered from only `tokens` tokens of the prompt."""

    def __init__(self, label: str, tokens: int) -> None:
        super().__init__(f"{label}: the server cut the prompt to {tokens:,} tokens. {ADVICE}")
        self.tokens = tokens


def filled_context(reply: Reply, max_tokens: int | None) -> bool:
    """Whether the reply was cut off short of `max_tokens`, because the prompt left it no more room.

    One that is longer than its prompt has run away, and a shorter prompt would not help it.
    """
    read, written = reply.usage.input_tokens, reply.usage.output_tokens
    # A server may leave the last token out of its count.
    is_short = 0 < written < min(read, (max_tokens or 0) - 1)
    return reply.first.cut_off and read >= _SMALLEST_CONTEXT and is_short


def too_few_for(messages: Messages, tokens: int) -> bool:
    """Whether the count is too low for the messages, of which each word is at least one token."""
    return _SMALLEST_CONTEXT <= tokens < _fewest_tokens(messages)


def _fewest_tokens(messages: Messages) -> float:
    return 0.9 * sum(len(message.text.split()) for message in messages)


def is_usual_cut(tokens: int) -> bool:
    return tokens in _USUAL_CUTS


def lengthened(request: Request) -> Request:
    """Adds a few words to a request. A server that has cut the original counts no more tokens in it."""
    *earlier, last = request.messages
    longer = replace(last, parts=(*last.parts, " one two three four five"))
    return replace(request, messages=[*earlier, longer], options=replace(request.options, n=1, max_tokens=1))


class Conversations:
    """Notices that a server has dropped a conversation's oldest messages: its count then grows too little."""

    def __init__(self) -> None:
        self._tokens: dict[int, int] = {}

    def lost_messages(self, messages: Messages, tokens: int) -> bool:
        replies = [position for position, message in enumerate(messages) if message.role == "assistant"]
        earlier = self._tokens.pop(hash(tuple(messages[: replies[-1]])), None) if replies else None
        if earlier is not None and tokens < earlier + _fewest_tokens(messages[replies[-1] :]):
            return True
        if tokens >= _SMALLEST_CONTEXT:
            self._tokens[hash(tuple(messages))] = tokens
        return False
