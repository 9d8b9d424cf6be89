"""docling in this process, and the forms of a page that it shares with docling-serve."""

import asyncio
import io
import logging
import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal

from docvqa.core.errors import SetupError, require_extra
from docvqa.core.geometry import Box, Size
from docvqa.pages import Block, OpenDocument
from docvqa.text.engines import PageText, TextEngine

_MAX_PIXELS = 16_000_000
# docling measures a picture in points, and its models enlarge it from there.
_DPI = 144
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


def page_text(markdown: str, document: Mapping[str, Any], size: Size) -> PageText:
    """Takes the text and boxes from a `DoclingDocument` of one page, given as JSON."""
    page, blocks = Box.of(size), []
    for item in (*document.get("texts", ()), *document.get("tables", ())):
        text = _table_text(item["data"]) if "data" in item else item["text"]
        if text.strip():
            boxes = [_box(place, document["pages"], page) for place in item.get("prov", ())]
            blocks.append(Block(text, Box.enclosing(boxes or [page])))
    return PageText(markdown, tuple(blocks), "ocr")


def _table_text(table: Mapping[str, Any]) -> str:
    cells = sorted(
        table.get("table_cells", ()), key=itemgetter("start_row_offset_idx", "start_col_offset_idx")
    )
    rows = groupby(cells, key=itemgetter("start_row_offset_idx"))
    return "\n".join(" | ".join(cell["text"] for cell in row) for _, row in rows)


def _box(place: Mapping[str, Any], pages: Mapping[str, Any], page: Box) -> Box:
    size, bounds = pages[str(place["page_no"])]["size"], place["bbox"]
    top, bottom = bounds["t"], bounds["b"]
    if bounds.get("coord_origin") == "BOTTOMLEFT":
        top, bottom = size["height"] - top, size["height"] - bottom
    box = Box(bounds["l"], top, bounds["r"], bottom).ordered()
    return box.mapped(Box(0, 0, size["width"], size["height"]), page).clamped(page)


class Docling(TextEngine):
    name = "docling"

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
        return page_text(result.document.export_to_markdown(), result.document.export_to_dict(), size)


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
