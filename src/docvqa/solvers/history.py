"""From an agent's events to its next request. Both renderings are pure functions."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import ClassVar

from pydantic import PositiveInt

from docvqa.core.episode import Templates
from docvqa.core.events import Event, Fold, Observation, Prompt, Reset, Step, conversation
from docvqa.core.messages import Message
from docvqa.core.settings import Settings
from docvqa.core.views import Picture


class History(Settings):
    append_only: ClassVar[bool]

    @abstractmethod
    def messages(self, events: Sequence[Event], cue: str, prompts: Templates) -> list[Message]: ...

    def fold(self, events: Sequence[Event]) -> Fold | None:
        """Returns the event that makes the next request shorter, if that can be done."""
        return None


class Chat(History):
    """Real alternating messages. Each request extends the last, so a transcript can be trained on."""

    append_only = True

    def messages(self, events: Sequence[Event], cue: str, prompts: Templates) -> list[Message]:
        return conversation(events, cue)


class Digest(History):
    """One user message: the task, the steps so far, and last the cue, so that its start stays stable.

    Only the last `step_window` steps are shown, and only the last `image_window` keep their images.
    """

    append_only = False
    step_window: PositiveInt | None = None
    image_window: PositiveInt | None = None

    def messages(self, events: Sequence[Event], cue: str, prompts: Templates) -> list[Message]:
        *opening, task = next(event for event in events if isinstance(event, Prompt)).messages
        parts = [*task.parts, *self._steps(events, prompts), cue]
        return [*opening, replace(task, parts=tuple(_joined(parts)))]

    def fold(self, events: Sequence[Event]) -> Fold | None:
        through = _folded(events)
        turns = [e.turn for e in self._shown(events) if isinstance(e, Observation) and e.turn > through]
        return Fold(through=turns[(len(turns) - 1) // 2]) if turns else None

    def _shown(self, events: Sequence[Event]) -> list[Step | Observation | Reset]:
        start = max((i for i, event in enumerate(events) if isinstance(event, Reset)), default=0)
        hidden = self._before(events, self.step_window)
        return [
            event
            for event in events[start:]
            if isinstance(event, Reset) or (isinstance(event, Step | Observation) and event.turn > hidden)
        ]

    def _steps(self, events: Sequence[Event], prompts: Templates) -> Iterator[str | Picture]:
        folded, imageless = _folded(events), self._before(events, self.image_window)
        if hidden := self._before(events, self.step_window):
            yield prompts.render("loop/left_out", what="steps", turn=hidden)
        for event in self._shown(events):
            if isinstance(event, Reset):
                yield prompts.render("loop/summary", summary=event.summary, turn=event.turn)
            elif isinstance(event, Step):
                yield "\n".join(filter(None, [event.cue, event.message.reasoning, event.message.text]))
            elif event.turn <= folded:
                yield prompts.render("loop/left_out", what="output", turn=event.turn)
            else:
                for message in event.messages:
                    if message.images and event.turn <= imageless:
                        yield message.text
                        yield prompts.render("loop/left_out", what="images", turn=event.turn)
                    else:
                        yield from message.parts

    @staticmethod
    def _before(events: Sequence[Event], window: int | None) -> int:
        """Returns the last turn that lies before the window."""
        latest = max((event.turn for event in events if isinstance(event, Step)), default=0)
        return max(0, latest - window) if window else 0


def _folded(events: Sequence[Event]) -> int:
    return max((event.through for event in events if isinstance(event, Fold)), default=0)


def _joined(parts: Sequence[str | Picture]) -> Iterator[str | Picture]:
    for is_text, run in groupby(filter(None, parts), key=lambda part: isinstance(part, str)):
        if is_text:
            yield "\n\n".join(map(str, run))
        else:
            yield from run
