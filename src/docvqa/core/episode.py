"""One trial of one question. Every model call passes through `Episode.ask`, which enforces the budget."""

import itertools
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Protocol, TypeVar

from docvqa.core.budget import Ledger
from docvqa.core.concurrency import SharedState, branches, gather_or_cancel
from docvqa.core.documents import DocumentText, Pages
from docvqa.core.errors import ContextOverflow, EpisodeError, ReplyBlocked, SetupError
from docvqa.core.events import BLOCKED, Call, Event, Look, LookFault, Prompt, Purpose, Refinement
from docvqa.core.geometry import Size
from docvqa.core.image_shares import ImageShares
from docvqa.core.messages import ChatMessage, Message, with_images
from docvqa.core.models import (
    RETRIEVER,
    Choice,
    Model,
    Options,
    Reply,
    Request,
    RetrievalRequest,
    Role,
)
from docvqa.core.questions import Question
from docvqa.core.repl import Sandbox
from docvqa.core.requests import RequestLog
from docvqa.core.views import Picture, source_view

T = TypeVar("T")


class Templates(Protocol):
    def render(self, template: str, /, **variables: object) -> str: ...


class CachedReplies(Protocol):
    async def complete(self, episode: "Episode", role: Role, request: Request) -> Reply:
        """Returns the stored reply if there is one, and else the model's."""

    def treat_as(self, text: str, other: str) -> None:
        """From now on, a request that holds `text` is the same as one that holds `other` in its place."""


@dataclass
class Episode:
    """One trial of one question, and all that a solver may use in it."""

    key: str
    question: Question
    models: Mapping[Role, Model]
    prompts: Templates
    sandbox: Sandbox
    pages: Pages
    text: DocumentText
    document_state: SharedState
    views: Sequence[Picture]
    """The pages as the solver is to get them."""
    ledger: Ledger
    random: Random
    on_event: Callable[[Event], None]
    reasoner: Role = "lm"
    """The model that takes this agent's steps."""
    agent: str = ""
    turn: int = 0
    events: list[Event] = field(default_factory=list)
    """This agent's own, without those of its children."""
    shown: set[tuple[Role, Picture]] = field(default_factory=set)
    """What each model has been sent, and what therefore costs no further look."""
    named_pictures: dict[str, Picture] = field(default_factory=dict)
    image_shares: dict[Role, ImageShares] = field(default_factory=dict)
    child_numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    look_orders: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    look_order: int | None = None
    """The order of the look that this copy of the episode is for."""
    replies: CachedReplies | None = None
    requests: RequestLog = field(default_factory=RequestLog)
    clipped_output: str = ""

    def model(self, role: Role) -> Model:
        if role not in self.models:
            raise SetupError(
                f"The solver asked the model {role!r}, but its `uses` names only: {', '.join(self.models)}. "
                "Correct the name, or add it to `uses`."
            )
        return self.models[role]

    def images_for(self, role: Role) -> ImageShares:
        return self.image_shares.setdefault(role, ImageShares(self.pages, self.model(role).images))

    def render(self, template: str, /, **variables: object) -> str:
        text = self.prompts.render(template, **variables)
        if self.replies and variables.get("looks_left") is not None and (self.agent or branches.get()):
            # Agents that run side by side spend one budget, so the count depends on which was quicker.
            at_start = variables | {"looks_left": self.ledger.looks_at_start}
            self.replies.treat_as(text, self.prompts.render(template, **at_start))
        return text

    async def per_document(self, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
        """Returns a value that the first episode to ask computes, for all episodes on the same pages."""
        value: T = await self.document_state.get((key, tuple(self.views)), compute)
        return value

    def record(self, event: Event) -> None:
        event = replace(event, agent=self.agent, turn=self.turn)
        if isinstance(event, Look | Refinement):
            event = replace(event, order=self.look_order or next(self.look_orders))
        elif isinstance(event, Prompt) and self.views is not self.pages.views:
            event = replace(event, pages=tuple(self.views))
        self.events.append(event)
        self.requests.add(event)
        self.on_event(event)

    def record_look(
        self,
        picture: Picture,
        role: Role,
        purpose: str,
        query: str = "",
        choice: Choice | None = None,
        sent: Size | None = None,
        fault: LookFault | None = None,
    ) -> None:
        view = source_view(picture)
        self.shown.add((role, picture))
        self.record(
            Look(
                purpose=purpose,
                page=view.page if view else None,
                box=view.box if view else None,
                picture=picture,
                role=role,
                query=query,
                reply=(BLOCKED if choice.blocked else choice.text) if choice else "",
                reasoning=choice.reasoning if choice else "",
                sent=sent,
                fault=fault,
            )
        )

    def child(self, name: str, *, own_last_call: bool = False) -> "Episode":
        """Begins another conversation, which spends this episode's budget and goes into its record."""
        agent = f"{self.agent}/{name}-{next(self.child_numbers)}".lstrip("/")
        return replace(
            self,
            agent=agent,
            random=Random(f"{self.key}/{agent}"),
            ledger=self.ledger.for_child(own_last_call),
            turn=0,
            events=[],
            shown=set(),
            named_pictures={},
            image_shares={},
            child_numbers=itertools.count(1),
            look_order=None,
            clipped_output="",
        )

    def for_tool(self) -> "Episode":
        """Returns the episode as one tool call gets it: the same conversation, with a tool's ledger."""
        return replace(self, ledger=self.ledger.for_tool())

    def for_look(self) -> "Episode":
        """Returns the episode for one look, whose place among the others is fixed now."""
        return self if self.look_order else replace(self, look_order=next(self.look_orders))

    async def ask(
        self,
        role: Role,
        messages: Sequence[Message],
        purpose: Purpose | str = Purpose.STEP,
        options: Options = Options(),
        *,
        record_looks: bool = True,
        pdfs: Sequence[bytes] = (),
    ) -> Reply:
        """Admits a call under the budget, sends it to the cache or the model, and records it and its looks.

        A call whose every choice is blocked is recorded too, and then raises `ReplyBlocked`. Of one
        that gets no reply, the looks are recorded.
        """
        model = self.model(role)
        pictures = [picture for message in messages for picture in message.images]
        new = [picture for picture in dict.fromkeys(pictures) if (role, picture) not in self.shown]

        looking = self.for_look() if pictures else self

        def note_looks(choice: Choice, fault: LookFault | None) -> None:
            # An agent's step holds its earlier images again, and they are no further looks.
            asked_about = messages[-1].images if paid_ahead or purpose != Purpose.STEP else []
            others = [picture for picture in new if picture not in asked_about]
            sizes = {picture: image.content_size for picture, image in zip(pictures, images, strict=True)}
            for picture in others + asked_about if record_looks else ():
                if purpose == Purpose.STEP:
                    looking.record_look(picture, role, Purpose.SHOWN, sent=sizes[picture], fault=fault)
                else:
                    looking.record_look(
                        picture, role, purpose, messages[-1].text, choice, sizes[picture], fault
                    )

        with self.ledger.admit(bool(pictures), len(new)) as paid_ahead:
            self.shown.update((role, picture) for picture in new)
            even = [len(pictures)] * len(pictures)
            shares = await self.images_for(role).for_step(messages) if purpose == Purpose.STEP else even
            images = await gather_or_cancel(
                map(self.pages.encode, pictures, map(model.images.for_each_of, shares))
            )
            request = Request(with_images(messages, images), options, self.key, pdfs)
            cached = self.replies
            try:
                reply = await (cached.complete(self, role, request) if cached else model.complete(request))
            except (EpisodeError, ContextOverflow) as error:
                # A step that overflowed is made shorter and sent again.
                if purpose != Purpose.STEP or isinstance(error, EpisodeError):
                    note_looks(Choice(f"[not answered: {error}]"), "refused")
                raise
        self.ledger.charge(role, reply)

        self._record_call(
            role, purpose, messages, request, reply, record_looks, () if shares == even else shares
        )
        is_empty = purpose == Purpose.LOOK and not reply.first.text.strip()
        note_looks(reply.first, "blocked" if reply.first.blocked else "empty" if is_empty else None)
        if all(choice.blocked for choice in reply.choices):
            raise ReplyBlocked(f"The provider's content filter blocked the reply of {role}.")
        return reply

    async def retrieve(self, request: RetrievalRequest) -> Reply:
        """Admits, sends and records a call to the retriever's model. Its images are no looks."""
        ledger = self.ledger.for_tool()
        with nullcontext() if request.is_shared else ledger.admit(False, 0):
            reply = await self.model(RETRIEVER).complete(request)
        ledger.charge(RETRIEVER, reply, request.is_shared)
        call = partial(
            Call, role=RETRIEVER, purpose=Purpose.RETRIEVE, finish_reason="stop", model=reply.model
        )
        self.record(call(usage=reply.usage, seconds=round(reply.seconds, 3), tools=()))
        return reply

    def _record_call(
        self,
        role: Role,
        purpose: str,
        messages: Sequence[Message],
        request: Request,
        reply: Reply,
        record_looks: bool,
        shares: Sequence[int],
    ) -> None:
        """Records a call, without the tools and the reply where a prompt, a step or a look holds them."""
        first, tools = reply.first, tuple(request.options.tools)
        declared = self.requests.declared_tools(self.agent)
        in_step = purpose == Purpose.STEP and declared is not None
        in_look = purpose != Purpose.STEP and record_looks and bool(messages[-1].images)
        said: Message = ChatMessage("assistant", (first.text,), first.reasoning, first.tool_calls)
        self.record(
            Call(
                role=role,
                purpose=purpose,
                usage=reply.usage,
                seconds=round(reply.seconds, 3),
                finish_reason=first.finish_reason,
                paid=reply.paid,
                request=self.requests.pack(messages),
                tools=None if tools == declared else tools,
                reply=None if in_step or in_look else said,
                images=tuple(image.digest for message in request.messages for image in message.images),
                model=reply.model,
                pdfs=len(request.pdfs),
                shares=tuple(shares),
            )
        )
