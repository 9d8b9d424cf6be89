"""docling in this process, and the forms of a page that it shares with docling-serve."""

import asyncio
import io
import logging
import math
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Literal

from docvqa.core.errors import SetupError, require_extra
from docvqa.core.geometry import Box, Size
from docvqa.pages import Block, OpenDocument
from docvqa.pages.tables.text import row_text
from docvqa.text.engines import PageText, TextEngine

_MAX_PIXELS = 16_000_000
# docling measures a picture in points, and its models enlarge it from there.
_DPI = 144
_MARKS = {"title": "# ", "section_header": "## ", "list_item": "- "}
# Its models use every core by themselves, and are not thread-safe.
_THREAD = ThreadPoolExecutor(1, "ocr")


async def page_png(document: OpenDocument, page: int) -> bytes:
    view = document.views[page]
    width, height = view.size
    if (scale := math.sqrt(_MAX_PIXELS / (width * height))) < 1:
        view = view.resize((max(1, int(width * scale)), max(1, int(height * scale))))
    image, file = await document.pixels(view), io.BytesIO()
    await asyncio.to_thread(image.save, file, "PNG", dpi=(_DPI, _DPI), compress_level=1)
    return file.getvalue()


def page_text(document: Mapping[str, Any], size: Size) -> PageText:
    """Takes the text and boxes from a `DoclingDocument` of one page, given as JSON.

    Its own Markdown would leave out page headers and the text in pictures, and escape signs such as `&`.
    """
    page, blocks, paragraphs = Box.of(size), [], []
    for item in (item for tree in ("furniture", "body") for item in _items(document.get(tree, {}), document)):
        text = _table_text(item["data"]) if "data" in item else item.get("text", "")
        if text.strip():
            boxes = [_box(place, document["pages"], page) for place in item.get("prov", ())]
            blocks.append(Block(text, Box.enclosing(boxes or [page])))
            paragraphs.append(_MARKS.get(item.get("label", ""), "") + text)
    return PageText("\n\n".join(paragraphs), tuple(blocks), "ocr")


def _items(parent: Mapping[str, Any], document: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yields all that lies under a part of the document, in reading order. A table follows its caption."""
    for reference in parent.get("children", ()):
        _, kind, number = reference["$ref"].split("/")
        item = document[kind][int(number)]
        if kind == "tables":
            # Its other children repeat its cells.
            yield from _items({"children": item.get("captions", ())}, document)
            yield item
            yield from _items({"children": item.get("footnotes", ())}, document)
        else:
            yield item
            yield from _items(item, document)


def _table_text(table: Mapping[str, Any]) -> str:
    rows = [[""] * table["num_cols"] for _ in range(table["num_rows"])]
    for cell in table["table_cells"]:
        start = cell["start_col_offset_idx"]
        # A heading names every column under it.
        for column in range(start, cell["end_col_offset_idx"] if cell.get("column_header") else start + 1):
            rows[cell["start_row_offset_idx"]][column] = " ".join(cell["text"].split())
    return "\n".join(map(row_text, rows))


def _box(place: Mapping[str, Any], pages: Mapping[str, Any], page: Box) -> Box:
    size, bounds = pages[str(place["page_no"])]["size"], place["bbox"]
    top, bottom = bounds["t"], bounds["b"]
    if bounds.get("coord_origin") == "BOTTOMLEFT":
        top, bottom = size["height"] - top, size["height"] - bottom
    box = Box(bounds["l"], top, bounds["r"], bottom).ordered()
    return box.mapped(Box(0, 0, size["width"], size["height"]), page).clamped(page)


class Docling(TextEngine):
    name = "docling"
    revision = 1

    pipeline: Literal["standard", "vlm"] = "standard"

    def check(self) -> None:
        require_extra("ocr=docling", "docling", "docling", "torch", "transformers", "accelerate")

    async def read(self, document: OpenDocument, page: int) -> PageText:
        png, size = await page_png(document, page), document.views[page].size
        return await asyncio.wrap_future(_THREAD.submit(self._convert, png, size))

    def _convert(self, png: bytes, size: Size) -> PageText:
        converter = _converter(self.pipeline)
        from docling.datamodel.base_models import ConversionStatus, DocumentStream

        result = converter.convert(DocumentStream(name="page.png", stream=io.BytesIO(png)))
        if result.status != ConversionStatus.SUCCESS:
            causes = "; ".join(error.error_message for error in result.errors)
            raise RuntimeError(f"docling ended with {result.status.value}: {causes}")
        return page_text(result.document.export_to_dict(), size)


@cache
def _converter(pipeline: str) -> Any:
    from docvqa.text.ocr.inference import quiet_onnxruntime

    quiet_onnxruntime()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    logging.getLogger("docling").setLevel(logging.ERROR)
    from docling.datamodel.base_models import InputFormat
    from docling.datamodel.pipeline_options import PdfPipelineOptions, RapidOcrOptions
    from docling.document_converter import DocumentConverter, ImageFormatOption
    from docling.pipeline.vlm_pipeline import VlmPipeline

    if pipeline == "vlm":
        option = ImageFormatOption(pipeline_cls=VlmPipeline)
    else:
        option = ImageFormatOption(pipeline_options=PdfPipelineOptions(ocr_options=RapidOcrOptions()))
    converter = DocumentConverter([InputFormat.IMAGE], {InputFormat.IMAGE: option})
    try:
        converter.initialize_pipeline(InputFormat.IMAGE)
    except Exception as error:
        raise SetupError(
            f"Cannot load the models of docling's {pipeline} pipeline: {error}. "
            "They are downloaded on first use; ocr=auto needs no download."
        ) from error
    return converter
