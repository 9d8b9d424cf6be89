"""Asking the reflecting model for a better section. Each exchange is stored, and so is paid for once."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from docvqa.api.optimize.feedback import clipped, feedback, opening_of
from docvqa.api.optimize.leaks import Leaks
from docvqa.api.optimize.sections import Section
from docvqa.core.errors import ContextOverflow, SetupError
from docvqa.core.files import write_atomic
from docvqa.core.messages import ChatMessage
from docvqa.core.models import Choice, Model, Request, Usage, total_of
from docvqa.core.text import well_formed
from docvqa.prompts import Prompts
from docvqa.runs import Result, Run

_ROOMS = (12_000, 4000, 1200)
_LEAST_ALLOWED = 3000
_NEW_SECTION = re.compile(r".*<new_section>(.*?)</new_section>", re.S)
# Documents must not close our tags, or spell a chat template's special tokens.
_MARKUP = re.compile(r"<(?=\||/?(episode|section|new_section|opening_message)>)")


class Reflection(BaseModel):
    """`text` is the new section, unless there is a `rejection`, which is a clause that says why not."""

    prompt: str
    reply: str
    usage: Usage
    text: str = ""
    rejection: str | None = None


@dataclass
class Reflector:
    """`usage` is that of the reflections returned so far, stored ones included."""

    model: Model
    prompts: Prompts
    leaks: Leaks
    folder: Path
    redact: Callable[[str], str]
    usage: Usage = field(default_factory=Usage)

    def spent(self) -> Usage:
        return total_of(stored.usage for path in self.folder.glob("*.json") if (stored := _read(path)))

    async def revise(
        self,
        name: str,
        section: Section,
        text: str,
        run: Run,
        results: Sequence[Result],
        rejection: str | None,
    ) -> Reflection:
        """`text` is the section as `results` ran with it, and `name` is the file to keep the exchange in."""
        path = self.folder / f"{name}.json"
        if (reflection := _read(path)) is None:
            reflection = await self._ask(section, text, run, results, rejection)
            write_atomic(path, reflection.model_dump_json(indent=2), durable=True)
        self.usage += reflection.usage
        return reflection

    async def _ask(
        self, section: Section, text: str, run: Run, results: Sequence[Result], rejection: str | None
    ) -> Reflection:
        records = [run.episodes.read(result.outcome.key) for result in results]
        opening, most = opening_of(records[0]), max(_LEAST_ALLOWED, 2 * len(section.text))
        for room in _ROOMS:
            episodes = (feedback(*pair, run, room) for pair in zip(results, records, strict=True))
            prompt = self.prompts.render(
                "optimize/reflect",
                name=section.template,
                text=text,
                for_vision=section.for_vision,
                opening=_MARKUP.sub("&lt;", clipped(opening, room)),
                episodes=[_MARKUP.sub("&lt;", episode) for episode in episodes],
                most_characters=most,
                rejection=rejection,
            )
            try:
                reply = await self.model.complete(Request([ChatMessage("user", (prompt,))]))
            except ContextOverflow:
                continue
            said = well_formed(self.redact(reply.first.text))
            found = _NEW_SECTION.match(said)
            new = "\n".join(found[1].strip().splitlines()) if found else ""
            # What the solver is told anyway is no leak, unless the message also holds a question.
            told = f"{section.text}\n{opening if results[0].item.text not in opening else ''}"
            why = _unusable(reply.first, new, most) or self.leaks.added(told, new)
            return Reflection(
                prompt=self.redact(prompt), reply=said, usage=reply.usage, text=new, rejection=why
            )
        raise SetupError(
            "The episodes do not fit in the reflecting model's context, even when shortened. "
            "Lower --batch, or choose another --reflector."
        )


def _unusable(choice: Choice, text: str, most: int) -> str | None:
    if choice.cut_off:
        return "it was cut off at the model's length limit"
    if not text:
        return "it had no text between <new_section> and </new_section>"
    return f"its section had {len(text)} characters, and the limit is {most}" if len(text) > most else None


def _read(path: Path) -> Reflection | None:
    try:
        return Reflection.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
