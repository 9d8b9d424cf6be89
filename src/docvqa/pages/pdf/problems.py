"""What a PDF page holds that PDFium cannot show."""

import ctypes
import math
from collections import Counter
from contextlib import closing
from typing import Any, NamedTuple

import pypdfium2.raw as raw

_LAST_LATIN = 0xFF
# One or two letters are a bullet or a symbol. With more, a word may be lost.
_LEAST_LOST_LETTERS = 3


class Problem(NamedTuple):
    """Something that a page cannot show. `cause` follows the file's name in a sentence, and gives the fix."""

    cause: str
    is_fatal: bool


def stand_in(pdf: Any) -> str | None:
    """Says why the file's pages are not its content, if they are not."""
    if raw.FPDF_GetFormType(pdf) != raw.FORMTYPE_XFA_FULL:
        return None
    return (
        'is a dynamic XFA form, which has only a stand-in page ("Please wait"). '
        "Open it in Adobe Reader, print it to a new PDF, and use that."
    )


def problem(page: Any) -> Problem | None:
    if not (lost := _lost_letters(page)):
        return None
    cause = (
        f"has text that cannot be drawn: it does not embed {', '.join(map(repr, sorted(lost)))}, and no font "
        "on this machine has those letters. Install one for the whole system (on Debian, fonts-noto-cjk "
        "for Chinese, Japanese and Korean), or save the PDF with its fonts embedded."
    )
    return Problem(cause, lost.total() >= _LEAST_LOST_LETTERS)


def is_undecodable_scan(page: Any) -> bool:
    """Whether a picture that covers most of the page cannot be decoded. PDFium draws nothing for one."""
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = picture.get_bounds()
        if 2 * (right - left) * (top - bottom) > math.prod(page.get_size()):
            if not (bitmap := raw.FPDFImageObj_GetBitmap(picture)):
                return True
            raw.FPDFBitmap_Destroy(bitmap)
    return False


def _lost_letters(page: Any) -> Counter[str]:
    """Counts, by font, the different letters that are not drawn.

    Each letter is tried where it first appears. PDFium has fonts of its own for Latin letters.
    """
    lost: Counter[str] = Counter()
    with closing(page.get_textpage()) as text:
        letters = text.get_text_range()
        for letter in set(letters):
            if ord(letter) <= _LAST_LATIN or not letter.isalpha():
                continue
            index = raw.FPDFText_GetCharIndexFromTextIndex(text, letters.index(letter))
            item = raw.FPDFText_GetTextObject(text, index)
            font = raw.FPDFTextObj_GetFont(item)
            if (
                raw.FPDFFont_GetIsEmbedded(font) == 0
                and raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
                and not raw.FPDFFont_GetGlyphPath(font, ord(letter), 12)
            ):
                name = ctypes.create_string_buffer(128)
                raw.FPDFFont_GetBaseFontName(font, name, len(name))
                lost[name.value.decode(errors="replace")] += 1
    return lost
