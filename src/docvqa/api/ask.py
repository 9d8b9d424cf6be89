"""One question about one document: its run, its vote, and what the answer rests on."""

import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from docvqa.config.schema import Job, RunConfig
from docvqa.core.documents import Document, page_in_file
from docvqa.core.errors import DocvqaError, PageError
from docvqa.core.events import Look, Prompt
from docvqa.pages import FileDocument, PageStore
from docvqa.reports.caveats import as_sentences
from docvqa.reports.evidence import evidence_of
from docvqa.runner.blocking import run_blocking
from docvqa.runner.evaluation import RunReport
from docvqa.scoring.voting import tally
from docvqa.storage import Record, Result, Run
from docvqa.storage.directory import scorer_of
from docvqa.storage.early_stop import winner
from docvqa.util.strings import pluralise


@dataclass(frozen=True)
class Place:
    """A page, counted from 1, and a box on it in page pixels, or None for the whole page.

    `source` is `cited` when the solver named it, and `look` when a look there got a reply holding the answer.
    In a document of several files, `file` and `file_page` are the file and its own page, from 1.
    """

    page: int
    box: tuple[int, int, int, int] | None
    source: Literal["cited", "look"]
    file: str | None = field(default=None, compare=False)
    file_page: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Asked:
    """`votes` counts each answer given, the winner first. `agreement` is the winner's share of all trials.

    `caveats` are sentences on what weakens the answer, such as a budget that ran out or pages left out.
    """

    answer: str
    evidence: tuple[Place, ...]
    votes: dict[str, int]
    agreement: float
    tokens: int
    cost: float | None
    run: Path
    caveats: tuple[str, ...] = ()


def new_run_id() -> str:
    return f"ask/{datetime.now():%Y-%m-%d_%H-%M-%S}-{secrets.token_hex(2)}"


def question_job(
    composed: Mapping[str, Any], labels: Mapping[str, str], files: Sequence[Path], question: str
) -> Job:
    """The question goes in after composing, so nothing in it is read as an override."""
    data = {
        "_target_": "docvqa.benchmarks.OneQuestion",
        "question": question,
        "files": [str(path) for path in files],
        "max_pages": composed["data"].get("max_pages"),
    }
    return Job.of({**composed, "data": data}, {**labels, "data": "ask"})


def answer_of(report: RunReport, config: RunConfig) -> Asked:
    run = Run(report.path)
    trials = run.results()
    answers = [trial.answer for trial in trials if trial.answer is not None]
    if not answers:
        cause = trials[0].outcome.error if trials else report.stop and report.stop.message
        raise DocvqaError(f"There is no answer. {cause} The attempt is saved in {run.path}.")
    ranked = tally(answers, trials[0].item, scorer_of(run))
    record = run.episodes.read(winner(trials).outcome.key)
    return Asked(
        answer=ranked[0].answer,
        evidence=() if ranked[0].abstains else _evidence(record),
        votes={group.answer: group.votes for group in ranked},
        agreement=ranked[0].votes / len(trials),
        tokens=report.summary.spent.tokens,
        cost=report.summary.spent.cost,
        run=run.path,
        caveats=(*_of_trials(trials), *as_sentences(report.summary.caveats), *_omissions(record, config)),
    )


def _of_trials(trials: Sequence[Result]) -> Iterator[str]:
    forced = Counter(trial.outcome.exhausted for trial in trials if trial.outcome.status == "forced")
    for budget, count in forced.items():
        where = f" in {count} of {len(trials)} trials" if trials[1:] else ""
        yield f"The answer was forced{where}: the solver ran out of {budget}."
    if errors := [trial.outcome.error for trial in trials if not trial.outcome.final]:
        yield f"{len(errors)} of {len(trials)} trials ended in an error: {errors[0]}"


def _omissions(record: Record, config: RunConfig) -> Iterator[str]:
    """Sentences on the parts of the document that the solver could not see."""
    total = record.page_count or 0
    shown = _pages_shown(record)
    if shown and len(shown) < total:
        yield f"This solver showed the model only {len(shown)} of {pluralise(total, 'page')}."
    limit = config.data.max_pages
    one_more = config.data.model_copy(update={"max_pages": limit and limit + 1})
    document = one_more.listing(config.cache_dir).samples[0].document
    if total == limit and run_blocking(_is_longer(document, limit, config)):
        yield f"The pages after page {limit} were left out, since data.max_pages is {limit}."
    if isinstance(document, FileDocument) and (skipped := document.skipped()):
        yield skipped


def _pages_shown(record: Record) -> set[int]:
    """Empty for an agent, which may open any page, and where an image cannot be traced to a page."""
    looks = [event for event in record.events if isinstance(event, Look)]
    is_agent = any(isinstance(event, Prompt) and event.turn_cap for event in record.events)
    pages = {look.page for look in looks if look.page is not None}
    if is_agent or any(look.page is None for look in looks):
        return set()
    return pages | {place.page for place in record.read}


async def _is_longer(document: Document, pages: int, config: RunConfig) -> bool:
    with PageStore(config.pages, config.cache_dir, Run(config.run_path).images) as store:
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
