from docvqa.core.episode import Episode
from docvqa.core.errors import ToolError
from docvqa.core.events import Reset
from docvqa.tools.base import Tool

_LONGEST_SUMMARY = 50_000


class ResetHistory(Tool):
    """A tool that replaces the steps so far by the model's summary.

    It costs no look and its summary is never folded away, so it has limits of its own.
    """

    template = "tools/reset_history"

    async def run(self, episode: Episode, summary: str) -> None:
        if len(summary) > _LONGEST_SUMMARY:
            raise ToolError(
                f"The summary has {len(summary)} characters, and the limit is {_LONGEST_SUMMARY}. "
                "Leave long text in variables."
            )
        if any(isinstance(event, Reset) and event.turn == episode.turn for event in episode.events):
            raise ToolError("The history has already been reset in this turn.")
        episode.record(Reset(summary=summary))
