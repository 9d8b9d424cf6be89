"""Which text of its document an episode's models were shown, found in what they were told."""

from collections import defaultdict
from collections.abc import Sequence

from docvqa.core.events import Event, Observation, Prompt, Read
from docvqa.core.geometry import Box
from docvqa.core.questions import Evidence
from docvqa.pages import Block
from docvqa.reports.evidence import holds
from docvqa.text import OpenText


async def text_read(
    text: OpenText, events: Sequence[Event], answer: str | None
) -> tuple[list[Evidence], dict[int, list[Read]]]:
    """Returns the place of each quoted block, and the pages that each event quoted, by its position."""
    # An agent's first message holds at most a map, whereas a one-call solver's holds its search hits.
    told = [
        (n, e)
        for n, e in enumerate(events)
        if isinstance(e, Observation) or (isinstance(e, Prompt) and not e.turn_cap)
    ]
    found = await text.quoted_in(["\n".join(message.text for message in e.messages) for _, e in told])
    blocks: defaultdict[tuple[int, int], list[Block]] = defaultdict(list)
    for page, block, positions in found:
        for position in positions:
            blocks[position, page].append(block)
    reads: dict[int, list[Read]] = {}
    for (position, page), quoted in blocks.items():
        telling = [block for block in quoted if holds(block.text, answer)][:1] or quoted
        number, event = told[position]
        reads.setdefault(number, []).append(
            Read(
                agent=event.agent,
                turn=event.turn,
                page=page,
                page_size=text.document.views[page].size,
                box=Box(*Box.enclosing(block.box for block in telling).rounded()),
                text="\n".join(block.text for block in telling),
            )
        )
    return [Evidence(page=page, box=Box(*block.box.rounded())) for page, block, _ in found], reads
