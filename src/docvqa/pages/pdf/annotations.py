"""What a PDF page's annotations add to its text: form values, notes, links and strike-outs."""

import ctypes
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import pypdfium2
import pypdfium2.raw as raw

from docvqa.core.geometry import Box
from docvqa.pages.layout import Block, Piece
from docvqa.pages.list_items import CHECKED, UNCHECKED
from docvqa.pages.pdf.drawing import Placement
from docvqa.pages.pdf.words import Characters, Words

_WRITTEN_ON_THE_PAGE = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


@dataclass
class Annotations:
    buttons: list[Piece] = field(default_factory=list)
    """Check boxes and radio buttons, as `[x]` or `[ ]`."""
    notes: list[Block] = field(default_factory=list)
    """Sticky notes, which show only an icon until they are opened."""
    links: list[tuple[str, Box]] = field(default_factory=list)
    struck: list[Box] = field(default_factory=list)
    written: set[int] = field(default_factory=set)
    """The indexes of those that draw text: form values, typed notes and stamps."""


def annotations_of(page: Any, placed: Placement) -> Annotations:
    found = Annotations()
    for index, item in _shown(page):
        kind, rect = raw.FPDFAnnot_GetSubtype(item), raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(item, rect)
        target = _target(page, item) if kind == raw.FPDF_ANNOT_LINK else ""
        if kind == raw.FPDF_ANNOT_LINK and not target:
            continue
        if not (box := Box(*placed([rect.left, rect.bottom, rect.right, rect.top])[0].tolist())).area:
            continue
        if target:
            found.links.append((target, box))
        elif kind == raw.FPDF_ANNOT_TEXT and (text := _string(item, b"Contents")):
            found.notes.append(Block(f"[note: {text}]", box))
        elif kind == raw.FPDF_ANNOT_STRIKEOUT:
            found.struck += _quadrilaterals(item, placed) or [box]
        elif kind == raw.FPDF_ANNOT_WIDGET and (state := _state(page, item)):
            found.buttons.append(Piece(state, box))
        elif kind in _WRITTEN_ON_THE_PAGE:
            found.written.add(index)
    return found


def written_words(page: Any, number: int, wanted: set[int], placed: Placement) -> Words:
    """Reads the wanted annotations as they are drawn, from a flattened copy of the page."""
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
            with closing(flat.get_textpage()) as text:
                return Characters(text, placed).words()


def _shown(page: Any) -> Iterator[tuple[int, Any]]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        item = raw.FPDFPage_GetAnnot(page, index)
        try:
            if not raw.FPDFAnnot_GetFlags(item) & _NOT_SHOWN:
                yield index, item
        finally:
            raw.FPDFPage_CloseAnnot(item)


def _string(item: Any, key: bytes) -> str:
    length = raw.FPDFAnnot_GetStringValue(item, key, None, 0)
    buffer = (raw.FPDF_WCHAR * (length // 2))()
    raw.FPDFAnnot_GetStringValue(item, key, buffer, length)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())


def _state(page: Any, widget: Any) -> str | None:
    """Returns the mark of a check box or radio button, as its appearance shows it."""
    if raw.FPDFAnnot_GetFormFieldType(page.formenv, widget) not in _BUTTONS:
        return None
    state = _string(widget, b"AS")
    is_checked = state != "Off" if state else raw.FPDFAnnot_IsChecked(page.formenv, widget)
    return CHECKED if is_checked else UNCHECKED


def _target(page: Any, link: Any) -> str:
    """Returns the address that a link leads to, which is empty for a place in the same file."""
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(link))
    if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
        return ""
    address = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(page.pdf, action, None, 0) or 1)
    raw.FPDFAction_GetURIPath(page.pdf, action, address, len(address))
    return "%20".join(address.value.decode(errors="replace").split())


def _quadrilaterals(item: Any, placed: Placement) -> list[Box]:
    boxes, quad = [], raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(item)):
        raw.FPDFAnnot_GetAttachmentPoints(item, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        boxes.append(Box(*placed([min(xs), min(ys), max(xs), max(ys)])[0].tolist()))
    return boxes
