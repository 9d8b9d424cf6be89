"""Asking the reflecting model for a better section. Each exchange is stored, and so is paid for once."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel, ValidationError

from docvqa.core.errors import ContextOverflow, SetupError
from docvqa.core.messages import ChatMessage
from docvqa.core.models import Choice, Model, Request, Usage, total_of
from docvqa.optimize.feedback import clipped, feedback, opening_of
from docvqa.optimize.folder import SearchStopped
from docvqa.optimize.leaks import Leaks
from docvqa.optimize.sections import Section
from docvqa.prompts import Prompts
from docvqa.storage import Result, Run
from docvqa.util.files import make_folder, write_atomic
from docvqa.util.strings import pluralise, well_formed

_ROOMS = (12_000, 4000, 1200)
_LEAST_ALLOWED = 3000
_MOST_UNUSABLE = 4
_SET_ASIDE = "unusable"
_BLOCKED = "it was blocked by a content filter"
_CUT_OFF = "it was cut off at the model's length limit"
_NO_SECTION = "it had no text between <new_section> and </new_section>"
_TOO_LONG = "its section had"
_NEW_SECTION = re.compile(r".*<new_section>(.*?)</new_section>", re.S)
# Documents must not close our tags, or spell a chat template's special tokens.
_MARKUP = re.compile(r"<(?=\||/?(episode|section|new_section|opening_message)>)")


class Reflection(BaseModel):
    """One exchange with the reflecting model.

    `text` is the new section, unless there is a `rejection`, which is a clause that says why not.
    """

    prompt: str
    reply: str
    usage: Usage
    text: str = ""
    rejection: str | None = None

    @property
    def unusable(self) -> bool:
        """Whether the model gave no section that could be judged at all."""
        return (self.rejection or "").startswith((_BLOCKED, _CUT_OFF, _NO_SECTION, _TOO_LONG))


@dataclass
class Reflector:
    """Asks a model to rewrite sections. `returned` are its reflections so far, stored ones included."""

    model: Model
    prompts: Prompts
    leaks: Leaks
    folder: Path
    redact: Callable[[str], str]
    returned: list[Reflection] = field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return total_of(reflection.usage for reflection in self.returned)

    def spent(self) -> Usage:
        return total_of(stored.usage for path in self.folder.rglob("*.json") if (stored := _read(path)))

    def last_failures(self) -> list[Path]:
        """The stored reflections for which the search last stopped, if it did."""
        paths = sorted(self.folder.glob("*.json"), key=lambda path: (len(path.name), path.name))
        stored = {path: reflection for path in paths if (reflection := _read(path))}
        failures = _failures(list(stored.values()), ended=True)
        return list(stored)[len(stored) - len(failures) :]

    def set_aside(self, paths: Sequence[Path]) -> None:
        """Moves reflections away, so that the model is asked again. Their cost still counts."""
        for path in paths:
            make_folder(self.folder / _SET_ASIDE)
            path.rename(self.folder / _SET_ASIDE / f"{path.stem}.{time.time_ns()}.json")

    def check_working(self, ended: bool = False) -> None:
        """Raises `SearchStopped` after several unusable replies in a row, or if the search had no other."""
        if failures := _failures(self.returned, ended):
            raise SearchStopped(
                f"The reflector gave {pluralise(len(failures), 'unusable answer')} in a row. The last was "
                f"rejected because {failures[-1].rejection}. They are in {self.folder}. Change its settings, "
                "or choose another --reflector."
            )

    async def revise(
        self,
        name: str,
        section: Section,
        text: str,
        run: Run,
        results: Sequence[Result],
        rejection: str | None,
    ) -> Reflection:
        """Asks for a better section, or reads the answer that is stored in the file `name`.

        `text` is the section as `results` ran with it.
        """
        path = self.folder / f"{name}.json"
        if (reflection := _read(path)) is None:
            reflection = await self._ask(section, text, run, results, rejection)
            write_atomic(path, reflection.model_dump_json(indent=2), durable=True)
        self.returned.append(reflection)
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


def _failures(reflections: Sequence[Reflection], ended: bool) -> list[Reflection]:
    """The unusable reflections at the end, if they show that the model does not work."""
    last = list(takewhile(lambda reflection: reflection.unusable, reversed(reflections)))[::-1]
    return last if len(last) >= _MOST_UNUSABLE or (ended and len(last) == len(reflections)) else []


def _unusable(choice: Choice, text: str, most: int) -> str | None:
    if choice.blocked:
        return _BLOCKED
    if choice.cut_off:
        return _CUT_OFF
    if not text:
        return _NO_SECTION
    return f"{_TOO_LONG} {len(text)} characters, and the limit is {most}" if len(text) > most else None


def _read(path: Path) -> Reflection | None:
    try:
        return Reflection.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
