"""Spelling a word from where its glyphs stand: right-to-left order, and superscripts."""

import re
import unicodedata
from itertools import groupby, pairwise
from typing import NamedTuple

from docvqa.core.geometry import Box
from docvqa.pages.reading_order import in_logical_order

# In font sizes.
_RAISED = 0.2
_SMALLER = 0.9
ALEF_LAM = re.compile("[\u0622\u0623\u0625\u0627]\u0644")
_ORDINAL = re.compile(r"\d\^(?:st|nd|rd|th|er|re|e|o|a)\b", re.IGNORECASE)


class Glyph(NamedTuple):
    """A character, turned so that the writing runs to the right and y grows downwards."""

    text: str
    box: Box
    baseline: float
    font_size: float


def in_written_order(glyphs: list[Glyph]) -> str:
    """Orders a word's glyphs by position, since PDFium turns only some right-to-left words round."""
    marks = [glyph for glyph in glyphs if unicodedata.combining(glyph.text[0])]
    # The letters of a ligature share one box.
    groups = groupby((glyph for glyph in glyphs if glyph not in marks), lambda glyph: glyph.box.centre[0])
    letters = sorted((x, "".join(glyph.text for glyph in group)) for x, group in groups) or [(0, "")]
    # PDFium also turns round the letters of the ligature of lam and alef.
    texts = [text[::-1] if ALEF_LAM.fullmatch(text) else text for _, text in letters]
    for mark in marks:
        distances = [abs(x - mark.box.centre[0]) for x, _ in letters]
        texts[distances.index(min(distances))] += mark.text
    return in_logical_order(texts, "")


def with_raised_parts(glyphs: list[Glyph]) -> str:
    """Spells a word with `^` before a raised figure or letter, and a space after it if the word goes on."""
    text, raised = glyphs[0].text, False
    for before, glyph in pairwise(glyphs):
        if _is_raised(glyph, before) and (glyph.text.isalnum() or glyph.text in "-−–"):
            text, raised = text + "^", True
        elif _is_raised(before, glyph) and glyph.text.isalnum() and (raised or before.text.isalnum()):
            text, raised = text + " ", False
        text += glyph.text
    return _ORDINAL.sub(lambda ordinal: ordinal[0].replace("^", ""), text)


def _is_raised(glyph: Glyph, beside: Glyph) -> bool:
    higher = beside.baseline - glyph.baseline > _RAISED * beside.font_size
    return higher and glyph.font_size < _SMALLER * beside.font_size
