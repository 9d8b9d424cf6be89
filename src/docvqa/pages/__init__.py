"""From files to pixels: documents, their pages, and pictures encoded for a model."""

from docvqa.pages.config import PagesConfig
from docvqa.pages.encoding import encode_image
from docvqa.pages.files import FileDocument
from docvqa.pages.layout import Block
from docvqa.pages.store import OpenDocument, PageStore

__all__ = [
    "Block",
    "FileDocument",
    "OpenDocument",
    "PageStore",
    "PagesConfig",
    "encode_image",
]
