"""An episode's steps, printed as they happen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.padding import Padding
from rich.syntax import Syntax

from docvqa.cli.output import one_line, printable
from docvqa.core.documents import SourceFile, page_in_file
from docvqa.core.events import Event, Look, Observation, Step
from docvqa.runner.ask import Place
from docvqa.runner.resume import EpisodeSpec
from docvqa.runner.scheduler import RunHooks
from docvqa.storage import Result

_MOST_OUTPUT_LINES = 8


def place_text(place: Place) -> str:
    page = f"{one_line(place.file, 200)}, page {place.file_page}" if place.file else f"page {place.page}"
    return page + (f", box {place.box}" if place.box else "")


@dataclass
class LiveSteps(RunHooks):
    """Prints the steps of the first trial and, if there are several trials, a line when each ends."""

    screen: Console
    redact: Callable[[str], str]
    trials: int
    files: Sequence[SourceFile] = ()

    def opened(self, files: Sequence[SourceFile]) -> None:
        self.files = files

    def event(self, spec: EpisodeSpec, event: Event) -> None:
        if spec.trial != 1:
            return
        if isinstance(event, Look) and not event.is_crop_search and event.page is not None:
            in_file = page_in_file(self.files, event.page) or (None, None)
            place = place_text(Place(event.page + 1, event.box and event.box.rounded(), "look", *in_file))
            said = f": {self._line(event.query)} → {self._line(event.reply)}" if event.reply else ""
            self._say(f"{event.purpose} at {place}{said}", "cyan")
        elif isinstance(event, Step) and not event.agent:
            self.screen.print(f"Turn {event.turn}", style="bold")
            self._say(event.message.text.partition("```")[0].strip())
            if event.code:
                code = Syntax(printable(self.redact(event.code)), "python", theme="ansi_dark", word_wrap=True)
                self.screen.print(Padding(code, (0, 0, 0, 4), expand=False))
        elif isinstance(event, Observation) and not event.agent:
            lines = (
                "\n".join(message.text for message in event.messages).removeprefix("Output:\n").splitlines()
            )
            more = (
                [f"… {len(lines) - _MOST_OUTPUT_LINES} more lines"] if len(lines) > _MOST_OUTPUT_LINES else []
            )
            if lines != ["(nothing was printed)"]:
                self._say("\n".join([*map(self._line, lines[:_MOST_OUTPUT_LINES]), *more]), "dim")

    def finished(self, result: Result) -> None:
        if self.trials > 1:
            outcome = result.outcome
            self.screen.print(
                f"Trial {outcome.trial} {outcome.status}: {self._line(outcome.answer or outcome.error or '')}"
            )

    def _line(self, text: str) -> str:
        return one_line(self.redact(text), 160)

    def _say(self, text: str, style: str | None = None) -> None:
        if text:
            self.screen.print(
                "\n".join(f"  {line}" for line in printable(self.redact(text)).splitlines()), style=style
            )
