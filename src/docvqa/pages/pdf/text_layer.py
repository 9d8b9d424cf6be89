"""The text layer of a PDF page. It runs wherever PDFium does, so what it returns must be picklable."""

import ctypes
import hashlib
from contextlib import closing
from itertools import compress
from typing import Any

import pypdfium2.raw as raw

from docvqa.core.geometry import Box, Size
from docvqa.pages.layout import EmbeddedImage, Layer, Pieces, PlainPiece, blocks_of
from docvqa.pages.pdf.annotations import annotations_of, written_words
from docvqa.pages.pdf.calls import Handle
from docvqa.pages.pdf.drawing import drawing_of, rules_of, to_pixels
from docvqa.pages.pdf.markup import with_bullets, with_links, with_strikes
from docvqa.pages.pdf.visibility import shown_and_invisible
from docvqa.pages.pdf.words import Characters
from docvqa.pages.tables.rules import Rule


def text_layer(loaded: Any, index: int, size: Size) -> Layer:
    """Reads a page's text layer, with boxes for a page of `size` pixels, and closes the page.

    Text is switched off in it, and it keeps images at the size at which it last drew them.
    """
    with closing(loaded) as page, closing(page.get_textpage()) as text:
        placed = to_pixels(page, size)
        characters, drawing = Characters(text, placed), drawing_of(page, placed)
        words, annotations = characters.words(), annotations_of(page, placed)
        seen, unseen = shown_and_invisible(page, size, words, drawing)
        shown, unmapped = [words.pieces[n] for n in seen], [words.unmapped[n] for n in seen]
        rules, boxes = rules_of(drawing), words.boxes[seen]
        strikes = [Rule(box.centre[1], box.x1, box.x2) for box in annotations.struck]
        marked = with_strikes(
            shown, boxes, [*rules.across, *strikes], lambda n: characters.letters(words.spans[seen[n]])
        )
        marked = with_bullets(with_links(marked, boxes, annotations.links), boxes, drawing.dots())
        added: list[PlainPiece] = list(annotations.buttons)
        unmapped += [False] * len(added)
        if annotations.written:
            written = written_words(page, index, annotations.written, placed)
            added, unmapped = added + written.pieces, unmapped + written.unmapped
        images = [_embedded(item, box) for item, box in drawing.images()]
    invisible = [words.pieces[n] for n in unseen]
    invisible = invisible if _is_writing(invisible) else []
    shown = shown + added
    doubted = list(compress(shown, unmapped))
    if _is_writing(doubted):
        shown = [piece for piece, is_unmapped in zip(shown, unmapped, strict=True) if not is_unmapped]
    else:
        doubted = []
    return Layer(
        blocks=blocks_of(marked + added + invisible, rules, [image.box for image in images])
        + annotations.notes,
        shown=Pieces(shown),
        unmapped=Pieces(doubted),
        invisible=Pieces(invisible),
        notes=annotations.notes,
        images=images,
    )


def _is_writing(words: list[PlainPiece]) -> bool:
    """Whether words are more than bullets from a symbol font, or stray letters left under a chart."""
    return any(len(set(word[0])) > 1 for word in words)


def _embedded(item: Handle, box: Box) -> EmbeddedImage:
    image = ctypes.cast(item, raw.FPDF_PAGEOBJECT)
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(image, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    width, height = ctypes.c_uint(), ctypes.c_uint()
    raw.FPDFImageObj_GetImagePixelSize(image, width, height)
    return EmbeddedImage(hashlib.sha256(data).hexdigest(), box, width.value * height.value)
