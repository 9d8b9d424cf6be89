"""An episode as the reflecting model reads it: its steps, its score and why it missed."""

from collections import Counter
from collections.abc import Iterator

from docvqa.core.events import Look, Observation, Prompt, Reset, Step
from docvqa.core.geometry import Box
from docvqa.reports.misses import (
    IN_PART,
    NEVER_LOOKED,
    NO_REPLY,
    READ_IT,
    SAW_IT,
    TOO_WIDE,
    UNTRACED,
    why_missed,
)
from docvqa.scoring.base import bare
from docvqa.storage import Record, Result, Run
from docvqa.storage.directory import scorer_of

_LOOKS_IN_A_TURN = 8
_FROM_THE_LOOKS = {
    NEVER_LOOKED: "No image that was looked at showed the evidence.",
    NO_REPLY: "The look at the evidence got no reply.",
    IN_PART: "The images that were looked at showed under half of the evidence, or of its page.",
    READ_IT: "Extracted text from where the evidence is was printed, but no close look was taken there.",
    TOO_WIDE: "The evidence was only ever in an image too wide for it to be read.",
    SAW_IT: "The evidence was in an image that was looked at, so it was misread or the reasoning went wrong.",
    UNTRACED: "Some images cannot be traced to a page, and none of the others showed the evidence.",
}


def clipped(text: str, most: int) -> str:
    text = text.strip()
    return text if len(text) <= most else f"{text[: most // 2]} [...] {text[-most // 2 :]}"


def opening_of(record: Record) -> str:
    """Returns the solver's first message, and the tools that it was offered as function calls."""
    for event in record.events:
        if isinstance(event, Prompt) and event.messages:
            return "\n".join(
                [event.messages[0].text, *(f"Tool {t.name}: {t.description}" for t in event.tools)]
            )
    return ""


def feedback(result: Result, record: Record, run: Run, room: int) -> str:
    """Describes an episode to the reflecting model.

    The steps are cut to `room` characters. The outcome follows them, and is never left out.
    """
    item, piece = result.item, room // 8
    lines = [
        f"Question: {clipped(item.text, room)}",
        f"Pages in the document: {record.page_count}",
        clipped("\n".join(_steps(record, piece)), room),
        "Outcome:",
        f"Answer given: {'none' if result.answer is None else repr(clipped(result.answer, piece))}",
        f"Right answer: {' or '.join(map(repr, item.gold.answers if item.gold else ()))}",
        f"Score: {result.score:.2g} of 1, by the scoring rule '{run.manifest.grading.scorer}'"
        + (" and a judge" if result.verdict is not None else ""),
    ]
    if (result.score or 0) < 1:
        if item.evidence:
            lines.append(f"The evidence is at: {'; '.join(_place(e.page, e.box) for e in item.evidence)}")
        lines.append(f"Why it missed: {' '.join(_reasons(result, record, run)) or 'The answer is wrong.'}")
    return "\n".join(lines)


def _steps(record: Record, piece: int) -> Iterator[str]:
    looks: Counter[tuple[str, int]] = Counter()
    for event in record.events:
        who = f"the sub-agent {event.agent}" if event.agent else "the solver"
        if isinstance(event, Step):
            calls = [f"It called {call.name} with {call.arguments}" for call in event.message.tool_calls]
            thought = [f"(Thinking: {clipped(event.reasoning, piece // 2)})"] if event.reasoning else []
            cut = ["(The reply was cut off at the length limit.)"] if event.cut_off else []
            said = "\n".join(filter(None, [*thought, clipped(event.raw, piece), *calls, *cut]))
            yield f"Turn {event.turn}, {who} wrote:\n{said}"
        elif isinstance(event, Observation):
            told = "\n".join(message.text for message in event.messages)
            yield f"It was told:\n{clipped(told, piece)}"
        elif isinstance(event, Reset):
            yield f"It replaced its history with this summary: {clipped(event.summary, piece)}"
        elif isinstance(event, Look) and not event.is_crop_search:
            looks[event.agent, event.turn] += 1
            if (count := looks[event.agent, event.turn]) <= _LOOKS_IN_A_TURN:
                yield _look(event, piece // 3)
            elif count == _LOOKS_IN_A_TURN + 1:
                yield "[...] (more looks)"


def _look(look: Look, most: int) -> str:
    shown = "{}, as {}x{} pixels".format(_place(look.page, look.box), *look.picture.size)
    if not look.query:
        return f"Look: it was shown {shown}."
    asked, said = clipped(look.query, most), clipped(look.reply, most)
    return f"Look: the vision model was shown {shown}, was asked {asked!r} and replied {said!r}."


def _place(page: int | None, box: Box | None) -> str:
    return "an edited image" if page is None else f"page {page}" + (f", box {box.rounded()}" if box else "")


def _reasons(result: Result, record: Record, run: Run) -> Iterator[str]:
    if result.answer is None:
        yield f"It gave no answer: {clipped(record.error or '', 500)}"
        return
    rule, golds = scorer_of(run), result.item.gold.answers if result.item.gold else ()
    if record.exhausted:
        yield f"It ran out of {record.exhausted} and was made to answer."
    if any(map(rule.abstains, golds)):
        yield "The document does not hold the answer, and the solver should have said so."
        return
    if rule.abstains(result.answer):
        yield "It gave up, although the document holds the answer."
    # A shorter answer turns up in any text by chance.
    telling = [gold for gold in map(bare, golds) if len(gold) > 2]
    told = (m.text for event in record.events if isinstance(event, Observation) for m in event.messages)
    if any(gold in bare(result.answer) for gold in telling):
        yield "The right answer is inside the one given, so the fault may be in its form."
    elif any(gold in output for output in map(bare, told) for gold in telling):
        yield "The right answer's text was in an output that the solver got."
    if not record.looks:
        yield "No image was looked at."
    elif seen := _FROM_THE_LOOKS.get(why_missed(result, record, run.manifest) or ""):
        yield seen
