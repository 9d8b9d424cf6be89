"""A document's text: produced by an engine on first use, cached on disk, and searched with BM25."""

from docvqa.text.auto import Auto
from docvqa.text.docling import Docling
from docvqa.text.docling_serve import DoclingServe
from docvqa.text.document import OpenText
from docvqa.text.engines import PageText, TextEngine, TextLayer
from docvqa.text.store import TextStore

__all__ = ["Auto", "Docling", "DoclingServe", "OpenText", "PageText", "TextEngine", "TextLayer", "TextStore"]
