"""Where a page's text comes from."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Literal

from docvqa.core.geometry import Box
from docvqa.core.settings import Settings
from docvqa.pages import Block, OpenDocument
from docvqa.pages.layout import Layer
from docvqa.text.find.chunks import adjoins

Origin = Literal["layer", "ocr", "layer+ocr", "user"]

OcrRuntime = Literal["openvino", "onnxruntime", "cuda"]


@dataclass(frozen=True)
class PageText:
    """A page's text, with its `blocks` in reading order and in page pixels.

    Without blocks, a hit's box is the whole page.
    """

    markdown: str
    blocks: tuple[Block, ...] = ()
    origin: Origin | None = None
    """Where the text came from, if the engine says."""
    warning: str | None = None
    """What is wrong with the text and how to mend it. It is logged once for a document, with its pages."""

    def blocks_on(self, page: Box) -> Sequence[Block]:
        """Returns its blocks. Text without boxes is one block, as large as its page."""
        return self.blocks or [Block(self.markdown, page)]

    @classmethod
    def of(
        cls, blocks: Sequence[Block], origin: Origin | None = None, warning: str | None = None
    ) -> "PageText":
        breaks = ["", *("\n" if adjoins(a, b) else "\n\n" for a, b in pairwise(blocks))]
        markdown = "".join(gap + block.text for gap, block in zip(breaks, blocks, strict=False))
        return cls(markdown, tuple(blocks), origin, warning)


class TextEngine(Settings):
    name: ClassVar[str | None]
    """Its text goes in `ocr-<name>/` and its indexes in `bm25-<name>/`. The default engine has no name."""
    pages_at_once: ClassVar[int] = 2
    """Over all the documents of a run. It may be a property."""
    revision: ClassVar[int] = 0
    """Raise it when the engine's code gives better text, and what it cached before is read again."""

    def identity(self) -> str:
        """Describes the settings that decide its text. Cached text is read again when they change."""
        settings = self.model_dump_json(exclude=set(self.operational))
        return f"{settings} revision {self.revision}" if self.revision else settings

    def check(self) -> None:
        """Raises `SetupError`, with the install command, if the engine cannot run here."""

    async def without_ocr(self, document: OpenDocument, page: int) -> PageText | None:
        """Returns the page's text if it is to be had at once, so that it need not queue behind scans."""
        return None

    @abstractmethod
    async def read(self, document: OpenDocument, page: int) -> PageText:
        """Reads a page, off the event loop. A failure raises, and is never an empty page."""


class TextLayer(TextEngine):
    """The text that a PDF carries. An image, or a scan without such a layer, has none."""

    name: ClassVar[str] = "text-layer"
    revision: ClassVar[int] = 2

    async def without_ocr(self, document: OpenDocument, page: int) -> PageText:
        return await self.read(document, page)

    async def read(self, document: OpenDocument, page: int) -> PageText:
        layer = await document.layer(page) or Layer()
        warning = "a font has no Unicode map, so its text may be nonsense. ocr=auto reads such pages by OCR"
        # The words that a scan hides were read by OCR, though by another program's.
        origin: Origin = "layer" if not layer.invisible else "layer+ocr" if layer.shown else "ocr"
        return PageText.of(layer.blocks, origin, warning if layer.unmapped else None)
