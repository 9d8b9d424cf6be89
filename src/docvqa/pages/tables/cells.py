"""Puts together what is one cell on a table's line, and takes apart what is two."""

import re
from collections.abc import Sequence
from itertools import pairwise

from docvqa.pages.lines import Line
from docvqa.pages.list_items import BULLETS
from docvqa.pages.phrases import PHRASE_GAP, WORD_GAP, Phrase, is_figure, joined
from docvqa.pages.reading_order import RIGHT_TO_LEFT
from docvqa.pages.tables.columns import Column, column_of, met_by
from docvqa.pages.tables.rules import Rules, between
from docvqa.pages.words import Word

_CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩]")
_CLOSER = re.compile(r"\)?%?\)?|pts?")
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
        if a.text in BULLETS:
            return not b.is_figure and b.text not in BULLETS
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
    is_close = first and words[first][1] - words[first - 1][2] < WORD_GAP * line[0].height
    return not (is_close and words[first][3] == "€" and is_figure(words[first - 1][3]))


def _words(phrase: Phrase) -> list[Word]:
    """Returns a phrase's words in order. In a line from OCR, letters are taken to be equally wide."""
    words = []
    for left, x1, x2, text in sorted(phrase.words, key=lambda word: word[1]):
        if " " not in text or "[" in text or RIGHT_TO_LEFT.search(text):
            words.append((left, x1, x2, text))
            continue
        step = (x2 - x1) / len(text)
        for word in re.finditer(r"\S+", text):
            words.append(
                (left + step * word.start(), x1 + step * word.start(), x1 + step * word.end(), word[0])
            )
    return words


def _cut(phrase: Phrase, words: list[Word], cuts: Sequence[int]) -> list[Phrase]:
    parts = (words[start:stop] for start, stop in pairwise([0, *cuts, len(words)]))
    return [Phrase(own, own[0][1], phrase.y1, own[-1][2], phrase.y2) for own in parts] if cuts else [phrase]


def _cut_before_signs(phrase: Phrase) -> list[Phrase]:
    """Takes from an amount the sign of the next one, which may stand closer to it than to its own."""
    if not _CURRENCY.search(phrase.text, 1):
        return [phrase]
    words = _words(phrase)
    cuts = [
        n
        for n, word in enumerate(words)
        if n
        and _CURRENCY.match(word[3])
        and (phrase.is_figure or (n + 1 == len(words) and _CURRENCY.fullmatch(word[3])))
    ]
    return _cut(phrase, words, cuts)


def by_column(line: Line, columns: Sequence[Column]) -> dict[int, Phrase]:
    """Gives each phrase of a line its column. Cells that run together are parted between theirs."""
    cells: dict[int, list[Phrase]] = {}
    for phrase in line:
        met = met_by(phrase, columns)
        if len(met) == 1:
            cells.setdefault(met[0], []).append(phrase)
            continue
        crossed = [columns[n] for n in met[1:]]
        if met[:1] == [0] and phrase.text[-1].isalpha():
            # A long label may run on over the empty cells of a column of figures.
            crossed = [column for column in crossed if column.surplus <= 0]
        for part in _parted(phrase, crossed) if len(line) > 1 else [phrase]:
            cells.setdefault(column_of(part, columns), []).append(part)
    return {column: Phrase.of(own) for column, own in cells.items()}


def _parted(phrase: Phrase, columns: Sequence[Column]) -> list[Phrase]:
    """Cuts a phrase into its figures, or before each word that begins where one of the columns does."""
    words = _words(phrase)
    if phrase.is_figure and columns and not _CURRENCY.match(phrase.text):
        return _cut(phrase, words, range(1, len(words)))
    return _cut_near(phrase, [column.x1 for column in columns])


def _cut_near(phrase: Phrase, places: Sequence[float]) -> list[Phrase]:
    words = _words(phrase)
    # The place of a word in a line from OCR is a guess.
    slack = phrase.height * (0.1 if len(words) == len(phrase.words) else 1.5)
    nearest = [min((abs(word[1] - place), n) for n, word in enumerate(words)) for place in places]
    return _cut(phrase, words, sorted({n for distance, n in nearest if n and distance < slack}))


def cut_at_rules(phrase: Phrase, rules: Rules) -> list[Phrase]:
    """Parts the cells that OCR has read as one line, across the rule between them."""
    margin = phrase.height / 2
    crossed = [
        rule.at
        for rule in between(rules.down, phrase.x1 + margin, phrase.x2 - margin)
        if rule.covers(phrase.middle)
    ]
    return _cut_near(phrase, crossed) if crossed else [phrase]


def cell_text(lines: Sequence[Phrase]) -> str:
    text = ""
    for phrase in lines:
        is_hyphenated = text[-1:] == "-" and text[-2:-1].isalpha()
        text += phrase.text if is_hyphenated or not text else f" {phrase.text}"
    if ". ." in text or "...." in text:
        text = _LEADER.sub("", text).strip()
    return _LOOSE_CLOSER.sub("", text) if ")" in text else text
