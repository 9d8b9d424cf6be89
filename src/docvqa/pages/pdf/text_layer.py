"""The text layer of a PDF page. It runs wherever PDFium does, so what it returns must be picklable."""

import ctypes
import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pypdfium2
import pypdfium2.raw as raw

from docvqa.core.geometry import Box, Size
from docvqa.pages.layout import Block, EmbeddedImage, Layer, blocks_of
from docvqa.pages.pdf.visibility import shown_and_invisible
from docvqa.pages.pdf.words import Word, to_pixels, words_of

_WRITTEN_ON_THE_PAGE = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def text_layer(loaded: Any, index: int, size: Size) -> Layer:
    """Reads a page's text layer, with boxes for a page of `size` pixels, and closes the page."""
    # Two copies would share their form fields.
    loaded.close()
    # A copy of its own, since text is switched off in it, and it keeps images at the size it last drew them.
    with closing(loaded.pdf[index]) as page:
        placed = to_pixels(page, size)
        drawn = list(_images(page, placed))
        shown, invisible = shown_and_invisible(page, size, words_of(page, placed), drawn)
        shown += _annotation_words(page, index, placed)
        notes = list(_notes(page, placed))
        images = [EmbeddedImage(_digest(item), box) for item, box in drawn]
    doubted = _is_writing([word for word in shown if word.unmapped])
    invisible = invisible if _is_writing(invisible) else []
    return Layer(
        blocks=blocks_of([word.piece for word in shown + invisible]) + notes,
        shown=[word.piece for word in shown if not (doubted and word.unmapped)],
        unmapped=[word.piece for word in shown if doubted and word.unmapped],
        invisible=[word.piece for word in invisible],
        notes=notes,
        images=images,
    )


def _is_writing(words: list[Word]) -> bool:
    """Whether words are more than bullets from a symbol font, or stray letters left under a chart."""
    return any(len(set(word.piece.text)) > 1 for word in words)


def _annotations(page: Any, *subtypes: int) -> Iterator[tuple[int, Any]]:
    """Finds the annotations that are shown, each with its index."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        item = raw.FPDFPage_GetAnnot(page, index)
        try:
            if raw.FPDFAnnot_GetSubtype(item) in subtypes and not raw.FPDFAnnot_GetFlags(item) & _NOT_SHOWN:
                yield index, item
        finally:
            raw.FPDFPage_CloseAnnot(item)


def _annotation_words(page: Any, number: int, placed: Callable[[Box], Box]) -> list[Word]:
    """Reads form values, typed notes and stamps as they are drawn, from a flattened copy of the page."""
    if not (wanted := {index for index, _ in _annotations(page, *_WRITTEN_ON_THE_PAGE)}):
        return []
    with closing(pypdfium2.PdfDocument.new()) as scratch:
        scratch.import_pages(page.pdf, [number])
        with closing(scratch[0]) as copy:
            for index in reversed(range(raw.FPDFPage_GetAnnotCount(copy))):
                if index not in wanted:
                    raw.FPDFPage_RemoveAnnot(copy, index)
            own = raw.FPDFPage_CountObjects(copy)
            raw.FPDFPage_Flatten(copy, raw.FLAT_NORMALDISPLAY)
        with closing(scratch[0]) as flat:
            for index in range(own):
                raw.FPDFPageObj_SetIsActive(raw.FPDFPage_GetObject(flat, index), False)
            return words_of(flat, placed)


def _notes(page: Any, placed: Callable[[Box], Box]) -> Iterator[Block]:
    """Reads the sticky notes, which show only an icon until they are opened."""
    for _, item in _annotations(page, raw.FPDF_ANNOT_TEXT):
        length = raw.FPDFAnnot_GetStringValue(item, b"Contents", None, 0)
        buffer, rect = (raw.FPDF_WCHAR * (length // 2))(), raw.FS_RECTF()
        raw.FPDFAnnot_GetStringValue(item, b"Contents", buffer, length)
        raw.FPDFAnnot_GetRect(item, rect)
        text = " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
        if text and (box := placed(Box(rect.left, rect.bottom, rect.right, rect.top).ordered())).area:
            yield Block(f"[note: {text}]", box)


def _images(page: Any, placed: Callable[[Box], Box], form: Any = None) -> Iterator[tuple[Any, Box]]:
    count = raw.FPDFFormObj_CountObjects(form) if form else raw.FPDFPage_CountObjects(page)
    for index in range(count):
        item = raw.FPDFFormObj_GetObject(form, index) if form else raw.FPDFPage_GetObject(page, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind not in (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM):
            continue
        matrix = raw.FS_MATRIX()
        raw.FPDFPageObj_GetMatrix(item, matrix)
        inner = _through(pypdfium2.PdfMatrix.from_raw(matrix), placed)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            yield from _images(page, inner, item)
        elif (box := inner(Box(0, 0, 1, 1))).area:
            yield item, box


def _digest(image: Any) -> str:
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(image, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    return hashlib.sha256(data).hexdigest()


def _through(matrix: Any, placed: Callable[[Box], Box]) -> Callable[[Box], Box]:
    return lambda box: placed(Box(*matrix.on_rect(*box)))
