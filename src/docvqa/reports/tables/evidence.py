"""Whether the evidence was found: the pages that a solver saw or cited, against the gold pages."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from docvqa.core.events import Look
from docvqa.reports.cells import Cell, Table, number, share
from docvqa.reports.tables.rows import ReportRow
from docvqa.reports.trials import QuestionKey, question_key
from docvqa.storage import Result, Run

_USUAL_CUT = 5
_NOTE = (
    "A page was seen if a model was shown any part of it or of its text, other than on a contact sheet or to "
    "choose a crop. Recall and precision are means over the questions that have gold pages, and `any` is the "
    "share of them with a gold page found. Precision leaves out episodes that found no page. "
    "@k counts only the first k pages cited."
)


class _Pages(NamedTuple):
    gold: set[int]
    seen: list[int]
    cited: list[int]


def evidence_table(rows: Sequence[ReportRow], cuts: Sequence[int]) -> Table | None:
    """Without `cuts`, a long list of cited pages, such as a ranking, is also counted at its first five."""
    found = [_pages_by_question(row) for row in rows]
    episodes = [episode for questions in found for trials in questions for episode in trials]
    if not episodes:
        return None
    if not cuts and any(len(episode.cited) > _USUAL_CUT for episode in episodes):
        cuts = [_USUAL_CUT]
    lines = []
    for row, questions in zip(rows, found, strict=True):
        cells = {"questions": number("questions", len(questions))}
        cells |= _cells("seen", questions, lambda pages: pages.seen)
        cells |= _cells("cited", questions, lambda pages: pages.cited)
        for k in cuts:
            cells |= _cells(f"cited@{k}", questions, lambda pages, k=k: pages.cited[:k])  # type: ignore[misc]
        lines.append(row.line(cells))
    benchmark = rows[0].group.benchmark
    return Table("evidence", f"Evidence found on {benchmark}", lines, [_NOTE], benchmark)


def _pages_by_question(row: ReportRow) -> list[list[_Pages]]:
    questions: defaultdict[QuestionKey, list[_Pages]] = defaultdict(list)
    for run, results in row.group.by_run:
        for result in results:
            if result.item.evidence and result.outcome.final:
                questions[question_key(result.item)].append(_pages(run, result))
    return list(questions.values())


def _pages(run: Run, result: Result) -> _Pages:
    record = run.episodes.read(result.outcome.key)
    looks = [event for event in record.events if isinstance(event, Look) and not event.is_crop_search]
    seen = {look.page for look in looks if look.page is not None} | {place.page for place in record.read}
    cited = dict.fromkeys(place.page for place in record.cited)
    return _Pages({place.page for place in result.item.evidence}, sorted(seen), list(cited))


def _cells(
    name: str, questions: Sequence[Sequence[_Pages]], of: Callable[[_Pages], list[int]]
) -> dict[str, Cell]:
    """Gives no cells for a row that has no such pages at all, such as a solver that never cites."""
    if not any(of(episode) for trials in questions for episode in trials):
        return {}

    def mean(measure: Callable[[int, int, int], float | None]) -> float:
        """`measure` is given the numbers of gold pages found, of pages found and of gold pages."""
        means = []
        for trials in questions:
            values = (
                measure(len(one.gold.intersection(of(one))), len(of(one)), len(one.gold)) for one in trials
            )
            if known := [value for value in values if value is not None]:
                means.append(fmean(known))
        return fmean(means)

    return {
        f"{name} pages": number(f"{name}_pages", mean(lambda hits, pages, gold: pages), ",.1f"),
        f"{name} recall": share(f"{name}_recall", mean(lambda hits, pages, gold: hits / gold)),
        f"{name} precision": share(
            f"{name}_precision", mean(lambda hits, pages, gold: hits / pages if pages else None)
        ),
        f"{name} any": share(f"{name}_any", mean(lambda hits, pages, gold: hits > 0)),
    }
