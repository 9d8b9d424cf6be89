"""What happened in an episode, in order.

Events are only ever appended. Requests are rendered from them, so shortening a prompt never
shortens the record.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from docvqa.core.errors import BudgetName
from docvqa.core.geometry import Box, Size
from docvqa.core.messages import Message, assistant, user
from docvqa.core.models import Choice, Role, ToolSchema, Usage
from docvqa.core.views import Edited, Picture

Piece = Message | Picture | str | None
"""A message without its parts, a picture, a paragraph, or None where a text part starts."""
Span = tuple[int, int]
"""The start and end of a range of earlier pieces."""
LookFault = Literal["blocked", "refused", "empty"]
BLOCKED = "[blocked]"


class Purpose(StrEnum):
    """Why a model was called or shown an image. A solver or tool may also give a word of its own."""

    STEP = "step"  # A turn of a conversation.
    LOOK = "look"  # A question about an image.
    SHOWN = "shown"  # An image in a turn of a conversation.
    DISPLAY = "display"  # An image that the reasoner's code displayed to it.
    RETRIEVE = "retrieve"  # Embeds or reranks, for a search.
    PROBE = "probe"  # Asks whether a crop resolves the question.
    PROPOSE = "propose"  # Asks which crop should come next.


@dataclass(frozen=True, kw_only=True)
class _Event:
    """The base of all events.

    `agent` is empty for the episode's own solver, and a path such as `child-2` for one it started.
    """

    agent: str = ""
    turn: int = 0


@dataclass(frozen=True, kw_only=True)
class Prompt(_Event):
    """How an agent's conversation opens. `append_only` says that each request extends the last.

    `pages` are what the agent was given as its pages, unless those are the document's own.
    """

    kind: Literal["prompt"] = "prompt"
    messages: tuple[Message, ...]
    tools: tuple[ToolSchema, ...] = ()
    append_only: bool = True
    turn_cap: int | None = None
    pages: tuple[Picture, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Step(_Event):
    """A reply. `cue` closed the request, and `message` is the reply as later requests show it."""

    kind: Literal["step"] = "step"
    cue: str = ""
    raw: str
    reasoning: str = ""
    message: Message
    code: str | None = None
    cut_off: bool = False

    @classmethod
    def of(cls, choice: Choice) -> "Step":
        message = assistant(choice.text)
        return cls(raw=choice.text, reasoning=choice.reasoning, message=message, cut_off=choice.cut_off)


@dataclass(frozen=True, kw_only=True)
class Observation(_Event):
    """What the model was told came of its step."""

    kind: Literal["observation"] = "observation"
    messages: tuple[Message, ...]
    failed: bool = False
    restarted: bool = False


@dataclass(frozen=True, kw_only=True)
class Look(_Event):
    """An image that a model was shown. `page` and `box` say where it is from, if that is known.

    `sent` is its size as the model got it. `order` ranks an agent's looks as they were asked for, since they
    are recorded as they end. `fault` says why nothing came of it.
    """

    kind: Literal["look"] = "look"
    purpose: str
    page: int | None
    box: Box | None
    picture: Picture
    role: Role
    query: str = ""
    reply: str = ""
    reasoning: str = ""
    sent: Size | None = None
    order: int = 0
    fault: LookFault | None = None

    def __post_init__(self) -> None:
        # Older records say so only in the reply.
        if self.reply == BLOCKED:
            object.__setattr__(self, "fault", "blocked")

    @property
    def is_crop_search(self) -> bool:
        """Whether it only served to choose a crop, so that the solver read nothing from it."""
        return self.purpose in (Purpose.PROBE, Purpose.PROPOSE)

    @property
    def was_read(self) -> bool:
        return not (self.is_crop_search or self.fault)

    @property
    def sheet_pages(self) -> tuple[int, ...]:
        """The pages that it shows, if it is a contact sheet."""
        return self.picture.pages if isinstance(self.picture, Edited) else ()


@dataclass(frozen=True, kw_only=True)
class Read(_Event):
    """Text of a page that a model was shown, or a table that its code was given. `text` may be cut short."""

    kind: Literal["read"] = "read"
    page: int
    page_size: Size
    box: Box
    text: str
    is_table: bool = False


@dataclass(frozen=True, kw_only=True)
class Call(_Event):
    """One request to a model. `paid` is what was really used, for a model whose replies are cached.

    `RequestLog` unpacks `request`. `tools` is None if they are those of the agent's prompt, and `reply` is
    None if a step or a look holds it. `images` are the content digests of the request's images, as sent.
    `model` is the name that the server gave in its reply. `pdfs` counts the files that went with it.
    `shares` are the images' parts of `max_request_bytes`, where they did not divide it evenly.
    """

    kind: Literal["call"] = "call"
    role: Role
    purpose: str
    usage: Usage
    seconds: float
    finish_reason: str
    paid: Usage | None = None
    request: tuple[Span | Piece, ...] = ()
    tools: tuple[ToolSchema, ...] | None = None
    reply: Message | None = None
    images: tuple[str, ...] = ()
    model: str = ""
    pdfs: int = 0
    shares: tuple[int, ...] = ()

    @property
    def image_shares(self) -> tuple[int, ...]:
        return self.shares or (len(self.images),) * len(self.images)

    @property
    def spent(self) -> Usage:
        return self.paid or self.usage


@dataclass(frozen=True, kw_only=True)
class Reset(_Event):
    """The start of a new history: later requests show `summary` in place of the steps so far."""

    kind: Literal["reset"] = "reset"
    summary: str


@dataclass(frozen=True, kw_only=True)
class Fold(_Event):
    """A shorter history: later requests leave out the outputs up to and including turn `through`."""

    kind: Literal["fold"] = "fold"
    through: int


@dataclass(frozen=True)
class Candidate:
    """A crop that a search tried.

    `score` is None when the probe gave no verdict. `next_box` is the crop foreseen after this one.
    """

    page: int
    box: Box
    score: float | None
    next_box: Box | None = None


@dataclass(frozen=True, kw_only=True)
class Refinement(_Event):
    """A policy's search for a better crop. Boxes are in page pixels, and `order` is as a look's."""

    kind: Literal["refinement"] = "refinement"
    policy: str
    page: int
    proposed: Box
    candidates: tuple[Candidate, ...]
    chosen: Box
    order: int = 0


@dataclass(frozen=True, kw_only=True)
class Finish(_Event):
    """What a child agent was asked, and its answer or why it had none."""

    kind: Literal["finish"] = "finish"
    task: str
    result: str
    exhausted: BudgetName | None = None


@dataclass(frozen=True)
class Attempt:
    """One of the answers that a solver weighed, or the `problem` that left the attempt without one.

    `agent` made it. `shown_as` is the number by which an arbiter knew its answer.
    """

    name: str
    agent: str
    answer: str | None
    problem: str = ""
    exhausted: BudgetName | None = None
    shown_as: int | None = None


@dataclass(frozen=True, kw_only=True)
class Decision(_Event):
    """Which attempt's answer stands, by its name, and a sentence on why."""

    kind: Literal["decision"] = "decision"
    attempts: tuple[Attempt, ...]
    chosen: str | None
    reason: str


Event = Prompt | Step | Observation | Look | Read | Call | Reset | Fold | Refinement | Finish | Decision


def conversation(events: Iterable[Event], cue: str = "") -> list[Message]:
    """Renders one agent's events as an append-only chat, closed by the `cue` of the step to come."""
    messages: list[Message] = []
    for event in events:
        if isinstance(event, Prompt | Observation):
            messages += event.messages
        elif isinstance(event, Step):
            _add_cue(messages, event.cue)
            messages.append(event.message)
    _add_cue(messages, cue)
    return messages


def _add_cue(messages: list[Message], cue: str) -> None:
    if not cue:
        return
    if messages[-1].role == "user":
        # Several chat templates refuse two user messages in a row.
        messages[-1] = replace(messages[-1], parts=(*messages[-1].parts, "\n" + cue))
    else:
        messages.append(user(cue))
