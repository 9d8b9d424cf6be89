"""Puts together what is one cell on a table's line, and takes apart what is two."""

import re
from collections.abc import Iterator, Sequence

from docvqa.pages.phrases import CHECKED, PHRASE_GAP, UNCHECKED, Line, Phrase, Word, is_figure, joined
from docvqa.pages.tables.columns import Column, column_of, met_by
from docvqa.pages.tables.rules import Rules

_CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩]")
_CLOSER = re.compile(r"\)?%?\)?|pts?")
_BULLETS = frozenset("•◦▪■●○‣·➢\uf0b7\uf0a7\uf06c") | {CHECKED, UNCHECKED}
_LEADER = re.compile(r"(?: ?\.){4,}")
_LOOSE_CLOSER = re.compile(r"(?<=\d) (?=\))|(?<=\)) (?=%)")
# In line heights.
_CLOSER_GAP = 1.5
_BULLET_GAP = 2


def tidied(line: Line, rules: Rules) -> Line:
    """Joins each currency sign, bracket and bullet of a line to what it belongs to."""
    has_signs = any(_CURRENCY.search(phrase.text) for phrase in line)
    is_prefixed = has_signs and _signs_come_first(line)
    if is_prefixed:
        line = [part for phrase in line for part in _cut_before_signs(phrase)]

    def continues(a: Phrase, b: Phrase) -> bool:
        gap = (b.x1 - a.x2) / a.height
        if has_signs and _CURRENCY.fullmatch((a if is_prefixed else b).text):
            return (b if is_prefixed else a).is_figure and not _CURRENCY.match((b if is_prefixed else a).text)
        if gap > _BULLET_GAP or rules.divides(a.x2, b.x1, a.middle):
            return False
        if a.text in _BULLETS:
            return not b.is_figure and b.text not in _BULLETS
        if a.is_figure and _CLOSER.fullmatch(b.text):
            return gap < _CLOSER_GAP and a.text[-1] != "%"
        return (
            gap < PHRASE_GAP
            and not (a.is_figure and b.is_figure)
            and not (b.is_figure and _LEADER.search(a.text))
        )

    return joined(line, continues)


def _signs_come_first(line: Line) -> bool:
    """Whether a line has `$ 5` and not `5 €`."""
    words = [word for phrase in line for word in _words(phrase)]
    signs = [number for number, word in enumerate(words) if _CURRENCY.fullmatch(word[3])]
    if not signs:
        return True
    first, last = signs[0], signs[-1]
    if last + 1 == len(words) or not is_figure(words[last + 1][3]):
        return False
    is_close = first and words[first][1] - words[first - 1][2] < PHRASE_GAP * line[0].height
    return not (is_close and words[first][3] == "€" and is_figure(words[first - 1][3]))


def _words(phrase: Phrase) -> list[Word]:
    """Returns a phrase's words in order. In a line from OCR, letters are taken to be equally wide."""
    words = []
    for left, x1, x2, text in sorted(phrase.words, key=lambda word: word[1]):
        if " " not in text or not is_figure(text) or text in _BULLETS:
            words.append((left, x1, x2, text))
            continue
        step = (x2 - x1) / len(text)
        for word in re.finditer(r"\S+", text):
            words.append(
                (left + step * word.start(), x1 + step * word.start(), x1 + step * word.end(), word[0])
            )
    return words


def _part(phrase: Phrase, words: Sequence[Word]) -> Phrase:
    return Phrase(list(words), words[0][1], phrase.y1, words[-1][2], phrase.y2)


def _cut_before_signs(phrase: Phrase) -> Iterator[Phrase]:
    """Takes from an amount the sign of the next one, which may stand closer to it than to its own."""
    words = _words(phrase)
    cuts = [
        n
        for n, word in enumerate(words)
        if n
        and _CURRENCY.match(word[3])
        and (phrase.is_figure or (n + 1 == len(words) and _CURRENCY.fullmatch(word[3])))
    ]
    if not cuts:
        yield phrase
        return
    for start, stop in zip([0, *cuts], [*cuts, len(words)], strict=True):
        yield _part(phrase, words[start:stop])


def by_column(line: Line, columns: Sequence[Column]) -> dict[int, Phrase]:
    """Gives each phrase of a line its column. Figures that run together are parted between theirs."""
    cells: dict[int, list[Phrase]] = {}
    for phrase in line:
        parts = [phrase]
        if (
            phrase.is_figure
            and " " in phrase.text
            and not _CURRENCY.match(phrase.text)
            and len(met_by(phrase, columns)) > 1
        ):
            parts = [_part(phrase, [word]) for word in _words(phrase)]
        for part in parts:
            cells.setdefault(column_of(part, columns), []).append(part)
    return {column: Phrase.of(own) for column, own in cells.items()}


def cell_text(lines: Sequence[Phrase]) -> str:
    text = ""
    for phrase in lines:
        is_hyphenated = text[-1:] == "-" and text[-2:-1].isalpha()
        text += phrase.text if is_hyphenated or not text else f" {phrase.text}"
    if ". ." in text or "...." in text:
        text = _LEADER.sub("", text).strip()
    return _LOOSE_CLOSER.sub("", text) if ")" in text else text
