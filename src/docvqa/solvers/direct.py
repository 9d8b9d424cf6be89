"""Solvers that make one model call. They differ in what they show and how they ask."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import FilePath, computed_field

from docvqa.core.episode import Episode
from docvqa.core.events import Prompt, Purpose, Step
from docvqa.core.messages import Message, user
from docvqa.core.models import Choice, Role
from docvqa.core.solver import Answer, Solver, Use, using
from docvqa.solvers.contexts import Context
from docvqa.solvers.replies import bare_answer
from docvqa.util.files import reading_text


async def ask_once(episode: Episode, role: Role, message: Message, pdfs: Sequence[bytes] = ()) -> Choice:
    """Holds a whole conversation of one request, and records it as an agent's would be."""
    episode.record(Prompt(messages=(message,)))
    episode.turn += 1
    reply = await episode.ask(role, [message], pdfs=pdfs)
    episode.record(Step.of(reply.first))
    return reply.first


class Direct(Solver):
    """A solver that shows its `context` and the question to a model, in one call.

    `prompt` names a template, which is given the text of `prompt_file` as `instructions`.
    """

    operational = frozenset({"prompt_file"})

    context: Context
    prompt: str = "direct/question"
    prompt_file: FilePath | None = None
    role: Role = "vlm"

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def instructions(self) -> str | None:
        if self.prompt_file is None:
            return None
        with reading_text(self.prompt_file):
            return self.prompt_file.read_text(encoding="utf-8-sig").strip()

    @property
    def uses(self) -> frozenset[Use]:
        sees = self.role != "lm" and self.context.shows_pixels
        return self.context.uses | (using(self.role, "vision") if sees else using(self.role))

    async def solve(self, episode: Episode) -> Answer:
        shown = await self.context.show(episode)
        question = episode.render(
            self.prompt, question=episode.question, left_out=shown.left_out, instructions=self.instructions
        )
        message = user(*shown.parts, question)
        exhausted = episode.ledger.exhausted()
        if message.images:
            episode.ledger.take_last_looks(len(message.images))
        choice = await ask_once(episode, self.role, message, shown.pdfs)
        for page in episode.views if shown.pdfs else ():
            episode.record_look(page, self.role, Purpose.SHOWN)
        return Answer(bare_answer(choice), full=choice.text, exhausted=exhausted)
