"""Whether the evidence was found: the pages that a solver saw or cited, against the gold pages."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from statistics import fmean
from typing import NamedTuple

from docvqa.core.documents import page_in_file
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


Page = tuple[str, int]


class _Pages(NamedTuple):
    """An episode's pages. Each is its file's name and its number there, or has no name in a single file."""

    gold: set[Page]
    seen: list[Page]
    cited: list[Page]

    def by_file(self) -> "_Pages":
        seen, cited = (list(dict.fromkeys((file, 0) for file, _ in own)) for own in (self.seen, self.cited))
        return _Pages({(file, 0) for file, _ in self.gold}, seen, cited)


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
        if any(file for trials in questions for episode in trials for file, _ in episode.gold):
            files = [[episode.by_file() for episode in trials] for trials in questions]
            cells |= _cells("files seen", files, lambda pages: pages.seen, "count")
            cells |= _cells("files cited", files, lambda pages: pages.cited, "count")
        lines.append(row.line(cells))
    benchmark = rows[0].group.benchmark
    return Table("evidence", f"Evidence found on {benchmark}", lines, [_NOTE], benchmark)


def _pages_by_question(row: ReportRow) -> list[list[_Pages]]:
    questions: defaultdict[QuestionKey, list[_Pages]] = defaultdict(list)
    for run, results in row.group.by_run:
        for result in results:
            if (result.item.evidence or result.item.evidence_files) and result.outcome.final:
                questions[question_key(result.item)].append(_pages(run, result))
    return list(questions.values())


def _pages(run: Run, result: Result) -> _Pages:
    record = run.episodes.read(result.outcome.key)
    looks = [event for event in record.events if isinstance(event, Look) and event.was_read]
    seen = {look.page for look in looks if look.page is not None} | {place.page for place in record.read}
    cited = dict.fromkeys(place.page for place in record.cited)

    def named(page: int) -> Page:
        return page_in_file(record.sources, page) or ("", page + 1)

    gold = {named(place.page) for place in result.item.evidence}
    # Evidence in a file that the collection lacks cannot be found, and still counts.
    if len(result.item.evidence_files) > len(result.item.evidence):
        held = {(PurePosixPath(file).stem.casefold(), page) for file, page in gold}
        others = result.item.evidence_files
        gold |= {
            one for one in others if held.isdisjoint((name.casefold(), one[1]) for name in _names(one[0]))
        }
    return _Pages(gold, list(map(named, sorted(seen))), list(map(named, cited)) or list(record.cited_files))


def _names(file: str) -> tuple[str, str]:
    return file, PurePosixPath(file).stem


def _cells(
    name: str, questions: Sequence[Sequence[_Pages]], of: Callable[[_Pages], list[Page]], unit: str = "pages"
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

    key = name.replace(" ", "_")
    cells = {
        f"{name} {unit}": number(f"{key}_{unit}", mean(lambda hits, pages, gold: pages), ",.1f"),
        f"{name} recall": share(f"{key}_recall", mean(lambda hits, pages, gold: hits / gold)),
        f"{name} precision": share(
            f"{key}_precision", mean(lambda hits, pages, gold: hits / pages if pages else None)
        ),
        f"{name} any": share(f"{key}_any", mean(lambda hits, pages, gold: hits > 0)),
    }
    if name.endswith("cited") and any(file for trials in questions for one in trials for file, _ in one.gold):
        cells[f"{name} F1"] = share(f"{key}_f1", mean(lambda hits, pages, gold: 2 * hits / (pages + gold)))
    return cells
