"""What a search for pages shows of each: its best paragraph or table, and another that is nearly as good."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from docvqa.core.documents import Hit
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.pages.captions import REFERENCE, name_of
from docvqa.text.find.chunks import adjoins, chunks_of, joined, runs_on, without_placeholders
from docvqa.text.find.outline import captions_in, heading_over, is_short_and_open, line_height
from docvqa.text.find.search import saturated, text_of
from docvqa.text.find.tables import Rows, rows_in, title_named
from docvqa.text.find.terms import Term, languages_of, query_terms, terms_in
from docvqa.util.strings import pluralise

# In characters.
_LONGEST_PASSAGE = 1500
# A table that is asked for by its title is shown at length. Of others, only a short one is shown whole.
_LONGEST_TABLE, _SHORT_TABLE = 3000, 1200
# So much of the rows or items around a match goes with it, and less for a page's second passage.
_CONTEXT, _BRIEF_CONTEXT = 600, 250
_TERMS_OF_A_CHUNK = 30
_NEARLY_AS_GOOD = 0.7
_MOST_LEAD_INS = 2
# In lines.
_LEAD_IN_GAP = 3

Ranked = Sequence[tuple[float, Block]]
"""The chunks of a page that match, each with its score, the best first."""


def ranked_chunks(blocks: Sequence[Block], language: str, weights: Mapping[Term, float]) -> Ranked:
    """Ranks the chunks of a page by BM25, given the weight of each word of the query."""
    by_form = {form: weight for term, weight in weights.items() for form in term}
    ranked = []
    for chunk in chunks_of(blocks):
        terms = terms_in(chunk.text, language)
        length = len(terms) / _TERMS_OF_A_CHUNK
        found = sorted(by_form.keys() & terms)
        if score := sum(by_form[term] * saturated(terms.count(term), length) for term in found):
            ranked.append((score, chunk))
    return sorted(ranked, key=lambda one: -one[0])


def hit_on(
    page: int, score: float, query: str, blocks: Sequence[Block], whole: Box, ranked: Ranked | None = None
) -> Hit:
    """Makes a page's hit. Unless its chunks come `ranked`, all the query's words count alike."""
    [language] = languages_of([text_of(blocks)])
    terms = query_terms(query, [language])
    ranked = ranked_chunks(blocks, language, dict.fromkeys(terms, 1)) if ranked is None else ranked
    passages = _Passages(blocks, language, {form for term in terms for form in term})

    def hit(chunk: Block, is_brief: bool = False, is_named: bool = False) -> Hit:
        text, box = passages.around(chunk.box, is_brief, is_named) or chunk
        first = next(iter(passages.inside(box)), 0)
        return Hit(page, score, text, box, heading=heading_over(first, blocks))

    if named := _caption_named(query, blocks):
        best = hit(named, is_named=True)
    elif ranked:
        best = hit(ranked[0][1])
    else:
        start = "\n".join(block.text for block in blocks)[: _LONGEST_PASSAGE // 3]
        return Hit(page, score, without_placeholders(start), whole)
    good = (chunk for own, chunk in ranked if own >= _NEARLY_AS_GOOD * ranked[0][0])
    others = (hit(chunk, is_brief=True) for chunk in good if not chunk.box.clamped(best.box).area)
    # The rows that an excerpt leaves out make no other passage, and neither does a bare label.
    apart = (one for one in others if not one.box.clamped(best.box).area and not is_short_and_open(one.text))
    return replace(best, also=next(apart, None))


def _caption_named(query: str, blocks: Sequence[Block]) -> Block | None:
    asked = {name_of(reference) for reference in REFERENCE.finditer(query)}
    named = (caption for name, caption in captions_in(blocks) if name in asked) if asked else iter(())
    return next(named, None) or title_named(query, blocks)


class _Passages:
    """The paragraphs and tables of one page, as they are shown for a query of those terms."""

    def __init__(self, blocks: Sequence[Block], language: str, terms: set[str]) -> None:
        self._blocks, self._language, self._terms = blocks, language, terms
        self._tables = [table for table in rows_in(blocks) if table.first < table.last]

    def inside(self, box: Box) -> list[int]:
        return [n for n, block in enumerate(self._blocks) if block.box.clamped(box) == block.box]

    def around(self, box: Box, is_brief: bool, is_named: bool) -> Block | None:
        """Returns the paragraph or table that a box lies in. A heading or a lead-in brings what follows."""
        blocks, inside = self._blocks, self.inside(box)
        if not inside:
            return None
        for lead_ins in range(_MOST_LEAD_INS + 1):
            met = [one for one in self._tables if not set(inside).isdisjoint([*one.title, *_numbers(one)])]
            if met:
                return self._table(met[-1], inside, is_brief, is_named)
            if is_named or lead_ins == _MOST_LEAD_INS or not self._leads_in(inside):
                break
            inside.append(inside[-1] + 1)
        span = self._grown(range(inside[0], inside[-1] + 1), _LONGEST_PASSAGE, runs_on)
        context = _BRIEF_CONTEXT if is_brief else _CONTEXT
        span = self._grown(self._grown(span, context, adjoins), _LONGEST_PASSAGE, runs_on)
        return joined([blocks[n] for n in span]) if self._length(span) <= _LONGEST_PASSAGE else None

    def _leads_in(self, numbers: Sequence[int]) -> bool:
        if numbers[-1] + 1 == len(self._blocks) or self._length(numbers) > _CONTEXT:
            return False
        last, following = self._blocks[numbers[-1] : numbers[-1] + 2]
        a, b = last.box, following.box
        is_under = (
            a.x1 < b.x2 and b.x1 < a.x2 and a.centre[1] < b.y1 < a.y2 + _LEAD_IN_GAP * line_height(last)
        )
        is_heading = is_short_and_open(last.text) and not captions_in([last])
        return is_under and (is_heading or last.text.endswith((":", "：")))

    def _table(self, table: Rows, inside: Sequence[int], is_brief: bool, is_named: bool) -> Block:
        """Returns a table's title and first row, and as many of the others as fit, the best first."""
        blocks, rows = self._blocks, _numbers(table)
        scores = {} if is_named else self._matches(rows[1:])
        is_whole = not scores or self._length(rows[1:]) <= _SHORT_TABLE
        room = _BRIEF_CONTEXT if is_brief else _LONGEST_TABLE if is_whole else _CONTEXT
        best = max(scores, key=lambda n: (scores[n], n in inside), default=table.first)
        kept = {table.first, best}
        for number in sorted(rows, key=lambda n: (-scores.get(n, 0), abs(n - best))):
            if number not in kept and (room := room - len(blocks[number].text) - 1) >= 0:
                kept.add(number)
        shown = sorted({*kept, *table.title, *(n for n in inside if n not in rows)})
        after_gaps = {n for n in kept if n - 1 in rows and n - 1 not in kept}
        lines = [f"…\n{blocks[n].text}" if n in after_gaps else blocks[n].text for n in shown]
        if left_out := len(rows) - len(kept):
            lines.append(f"[The table has {pluralise(left_out, 'more row')}.]")
        return Block("\n".join(lines), Box.enclosing(blocks[n].box for n in shown))

    def _matches(self, rows: range) -> dict[int, float]:
        """Scores the rows that have words of the query. A word counts the less, the more rows have it."""
        found = {n: self._terms.intersection(terms_in(self._blocks[n].text, self._language)) for n in rows}
        counts = Counter(term for terms in found.values() for term in terms)
        return {n: sum(1 / counts[term] for term in sorted(terms)) for n, terms in found.items() if terms}

    def _grown(self, span: range, most: int, joins: Callable[[Block, Block], bool]) -> range:
        """Adds blocks below and above in turn, while they belong to their neighbours and fit."""
        blocks = self._blocks
        while True:
            before = span
            wider = range(span.start, span.stop + 1)
            if span.stop < len(blocks) and joins(blocks[span[-1]], blocks[span.stop]):
                span = wider if self._length(wider) <= most else span
            wider = range(span.start - 1, span.stop)
            if span.start and joins(blocks[span.start - 1], blocks[span.start]):
                span = wider if self._length(wider) <= most else span
            if span == before:
                return span

    def _length(self, numbers: Sequence[int]) -> int:
        return sum(len(self._blocks[number].text) + 1 for number in numbers)


def _numbers(table: Rows) -> range:
    return range(table.first, table.last + 1)
