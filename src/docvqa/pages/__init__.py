"""From files to pixels: documents, their pages, and pictures encoded for a model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
_HOMES = {"Block": "layout", "FileDocument": "files", "PagesConfig": "config", "encode_image": "encoding"}


def __getattr__(name: str) -> Any:
    """Imports a name on first use, because each PDF worker imports this package and needs none of them."""
    if name not in __all__:
        raise AttributeError(f"module 'docvqa.pages' has no attribute {name!r}")
    return getattr(import_module(f"docvqa.pages.{_HOMES.get(name, 'store')}"), name)
