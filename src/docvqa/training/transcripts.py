"""The transcripts of a record: each is a request as a model was sent it, and the reply."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from docvqa.core.events import Call, Event, Look, Prompt, Purpose, Step, conversation
from docvqa.core.messages import Message, assistant
from docvqa.core.models import ToolSchema
from docvqa.core.requests import RequestLog
from docvqa.storage import Record

Source = Literal["solver", "children", "vision"]
Rendering = Callable[[Sequence[Event], str], list[Message]]
"""From the solver's events and a step's cue to that step's request."""


@dataclass(frozen=True)
class Transcript:
    """One call's request and reply, as `messages`. That is empty if the record cannot tell what was sent."""

    call: Call
    source: Source
    messages: Sequence[Message]
    tools: Sequence[ToolSchema]
    prompt: Prompt | None

    def has_given_replies(self, with_examples: bool) -> bool:
        """Whether it holds replies that are worked examples, or that have transcripts of their own."""
        if self.prompt is None:
            return any(message.role == "assistant" for message in self.messages[:-1])
        return with_examples and any(message.role == "assistant" for message in self.prompt.messages)

    def without_examples(self) -> "Transcript":
        """Leaves out the worked examples, which are the turns between the instructions and the task."""
        opening = self.prompt.messages[:-1] if self.prompt else ()
        instructions = [message for message in opening if message.role == "system"]
        return replace(self, messages=[*instructions, *self.messages[len(opening) :]])


def transcripts(record: Record, per_turn: bool, rendering: Rendering | None = None) -> list[Transcript]:
    """Returns a transcript for each call, but one for a whole append-only conversation unless `per_turn`.

    `rendering` is for records from before requests were stored.
    """
    found = list(_each_call(record.events, rendering))
    last = {one.call.agent: one for one in found if one.prompt}

    def wanted(one: Transcript) -> bool:
        if one.prompt and one.prompt.append_only and not per_turn:
            return one is last[one.call.agent]
        return one.call.finish_reason not in ("length", "content_filter")

    return list(filter(wanted, found))


def overruled(record: Record) -> bool:
    """Whether the answer is a child's in place of the solver's own, as under an arbiter."""
    last = {event.agent: event for event in record.events if isinstance(event, Step)}
    authors = [agent for agent, step in last.items() if record.full_answer in (step.raw, step.message.text)]
    return bool(authors) and "" not in authors


def _each_call(events: Sequence[Event], rendering: Rendering | None) -> Iterator[Transcript]:
    requests, prompts = RequestLog(), dict[str, Prompt]()
    for position, event in enumerate(events):
        requests.add(event)
        if isinstance(event, Prompt):
            prompts[event.agent] = event
        # An outside tool records a call too, which has neither.
        if not isinstance(event, Call) or not (event.request or event.usage.calls):
            continue
        prompt = prompts.get(event.agent) if event.purpose == Purpose.STEP else None
        later = (events[index] for index in range(position + 1, len(events)))
        outcome = next(
            (e for e in later if e.agent == event.agent and isinstance(e, Step if prompt else Look)), None
        )
        request = requests.unpack(event)
        if not request and prompt and isinstance(outcome, Step):
            solvers_rendering = None if event.agent else rendering
            render = conversation if prompt.append_only else solvers_rendering
            own = [e for e in events[:position] if e.agent == event.agent]
            request = render(own, outcome.cue) if render else []
        reply = event.reply or _reply_in(outcome)
        tools = event.tools if event.tools is not None else requests.declared_tools(event.agent)
        is_look = event.purpose != Purpose.STEP and (
            not request or any(message.images for message in request)
        )
        source: Source = "vision" if is_look else "children" if event.agent else "solver"
        yield Transcript(
            event,
            source,
            [*request, reply] if request and reply and not event.pdfs else [],
            tools or (),
            prompt,
        )


def _reply_in(event: Event | None) -> Message | None:
    if isinstance(event, Look):
        return replace(assistant(event.reply), reasoning=event.reasoning)
    return event.message if isinstance(event, Step) else None
