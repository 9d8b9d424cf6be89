"""The answer to one question about one document: its vote, and what it rests on."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from docvqa.config.schema import RuntimeConfig
from docvqa.core.documents import Document, page_in_file
from docvqa.core.errors import DocvqaError, PageError
from docvqa.core.events import Look, Prompt
from docvqa.core.models import total_of
from docvqa.core.questions import Sample
from docvqa.pages import FileDocument, PageStore
from docvqa.reports.evidence import Source, evidence_of
from docvqa.scoring import Scorer
from docvqa.scoring.voting import tally
from docvqa.storage import Record
from docvqa.util.strings import pluralise


@dataclass(frozen=True)
class Place:
    """A page, counted from 1, and a box on it in page pixels, or None for the whole page.

    `source` is `cited` when the solver named it. Otherwise it says what held the answer: the reply to a
    `look` there, `text` that was read there, or the reply to a contact `sheet` that shows the page.
    In a document of several files, `file` and `file_page` are the file and its own page, from 1.
    """

    page: int
    box: tuple[int, int, int, int] | None
    source: Source
    file: str | None = field(default=None, compare=False)
    file_page: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Asked:
    """`votes` counts each answer given, the winner first. `agreement` is the winner's share of all trials.

    `caveats` are sentences on what weakens the answer, such as a budget that ran out or pages left out.
    `run` is None for the answer of a `Runtime`, which writes none.
    """

    answer: str
    evidence: tuple[Place, ...]
    votes: dict[str, int]
    agreement: float
    tokens: int
    cost: float | None
    run: Path | None
    caveats: tuple[str, ...] = ()


async def answer_from(trials: Sequence[Record], sample: Sample, rule: Scorer, config: RuntimeConfig) -> Asked:
    """Votes among a question's trials, of which there is at least one, or raises if none has an answer."""
    answers = [trial.answer for trial in trials if trial.answer is not None]
    if not answers:
        raise DocvqaError(f"There is no answer. {trials[0].error}")
    ranked = tally(answers, sample.item, rule)
    record = next(trial for trial in trials if trial.answer == ranked[0].answer)
    spent = total_of(trial.total for trial in trials)
    omissions = await _omissions(record, sample.document, config)
    # It loads numpy, which a runtime does not need to start.
    from docvqa.reports.caveats import as_sentences, trouble_in

    return Asked(
        answer=ranked[0].answer,
        evidence=() if ranked[0].abstains else _evidence(record),
        votes={group.answer: group.votes for group in ranked},
        agreement=ranked[0].votes / len(trials),
        tokens=spent.tokens,
        cost=spent.cost,
        run=None,
        caveats=(*_of_trials(trials), *as_sentences(trouble_in(trials)), *omissions),
    )


def _of_trials(trials: Sequence[Record]) -> Iterator[str]:
    forced = Counter(trial.exhausted for trial in trials if trial.status == "forced")
    for budget, count in forced.items():
        where = f" in {count} of {len(trials)} trials" if trials[1:] else ""
        yield f"The answer was forced{where}: the solver ran out of {budget}."
    if errors := [trial.error for trial in trials if not trial.final]:
        yield f"{len(errors)} of {len(trials)} trials ended in an error: {errors[0]}"


async def _omissions(record: Record, document: Document, config: RuntimeConfig) -> list[str]:
    """Returns sentences on the parts of the document that the solver could not see."""
    total, shown, sentences = record.page_count or 0, _pages_shown(record), []
    if shown and len(shown) < total:
        sentences.append(f"This solver showed the model only {len(shown)} of {pluralise(total, 'page')}.")
    if isinstance(document, FileDocument):
        limit = document.max_pages
        if total == limit and await _is_longer(replace(document, max_pages=total + 1), total, config):
            sentences.append(f"The pages after page {limit} were left out, since data.max_pages is {limit}.")
        if skipped := await asyncio.to_thread(document.skipped):
            sentences.append(skipped)
    return sentences


def _pages_shown(record: Record) -> set[int]:
    """Empty for an agent, which may open any page, and where an image cannot be traced to a page."""
    looks = [event for event in record.events if isinstance(event, Look)]
    is_agent = any(isinstance(event, Prompt) and event.turn_cap for event in record.events)
    pages = {look.page for look in looks if look.page is not None}
    if is_agent or any(look.page is None for look in looks):
        return set()
    return pages | {place.page for place in record.read}


async def _is_longer(document: Document, pages: int, config: RuntimeConfig) -> bool:
    with TemporaryDirectory() as images, PageStore(config.pages, config.cache_dir, Path(images)) as store:
        try:
            return len((await store.open(document)).views) > pages
        except PageError:
            return True  # The pages before were opened, so this is a further one.


def _evidence(record: Record) -> tuple[Place, ...]:
    places, source = evidence_of(record)
    in_files = (page_in_file(record.sources, place.page) or (None, None) for place in places)
    return tuple(
        Place(place.page + 1, place.box and place.box.rounded(), source, *in_file)
        for place, in_file in zip(places, in_files, strict=True)
    )
