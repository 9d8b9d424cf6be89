"""One document's text on disk: `page_<n>.md`, and beside it `page_<n>.json` with the boxes.

The JSON file says which page and engine the Markdown came from. Markdown that it does not vouch for
is the user's: it is used as it is, and never overwritten.
"""

import hashlib
import os
import re
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from docvqa.core.errors import PageError
from docvqa.pages import Block
from docvqa.pages.own_cache import writable
from docvqa.text.engines import Origin, PageText
from docvqa.util.files import make_folder, remove_abandoned, safe_name, write_atomic

_VERSION = 1


class _Sidecar(BaseModel):
    model_config = ConfigDict(defer_build=True)

    version: int
    source: str
    markdown_sha256: str
    blocks: tuple[Block, ...]
    origin: Origin | None = None
    warning: str | None = None


class TextCache:
    """A `source` names the content of a page and the engine that read it.

    Where the `given` folder cannot be written it is still read, and `folder` takes what is new.
    """

    def __init__(self, given: Path) -> None:
        self.folder = writable(given)
        is_read_only = self.folder != given and os.access(given, os.X_OK)
        self._folders = [self.folder, given] if is_read_only else [self.folder]

    def load(self, sources: list[str]) -> list[PageText | None]:
        remove_abandoned(self.folder)
        return [self._load(page, source) for page, source in enumerate(sources)]

    def _load(self, page: int, source: str) -> PageText | None:
        texts = [text for folder in self._folders if (text := self._read(folder / f"page_{page}.md", source))]
        corrected = [text for text in texts if text.origin == "user"]
        return next(iter(corrected or texts), None)

    def _read(self, path: Path, source: str) -> PageText | None:
        try:
            data = path.read_bytes()
            markdown = data.decode("utf-8-sig")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, UnicodeDecodeError) as error:
            raise PageError(f"Cannot read {path} as UTF-8 text: {error}. Correct or delete it.") from error
        try:
            sidecar = _Sidecar.model_validate_json(path.with_suffix(".json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return PageText(markdown, origin="user")
        if sidecar.markdown_sha256 != hashlib.sha256(data).hexdigest():
            return PageText(markdown, origin="user")
        current = (sidecar.version, sidecar.source) == (_VERSION, source)
        return PageText(markdown, sidecar.blocks, sidecar.origin, sidecar.warning) if current else None

    def save(self, page: int, source: str, text: PageText) -> PageText:
        """Returns what the cache then holds: if another process saved the page first, its text stands."""
        path = self.folder / f"page_{page}.md"
        data = text.markdown.encode(errors="replace")
        digest = hashlib.sha256(data).hexdigest()
        sidecar = _Sidecar(
            version=_VERSION,
            source=source,
            markdown_sha256=digest,
            blocks=text.blocks,
            origin=text.origin,
            warning=text.warning,
        )
        try:
            make_folder(self.folder)
            with FileLock(self.folder / ".lock"):
                if saved := self._load(page, source):
                    return saved
                # In this order, a crash never leaves our Markdown looking like the user's.
                path.unlink(missing_ok=True)
                write_atomic(path.with_suffix(".json"), sidecar.model_dump_json())
                write_atomic(path, data)
                return text
        except OSError as error:
            raise PageError(f"Cannot write the text cache in {self.folder}: {error.strerror}.") from error


def folder_name(doc_id: str) -> str:
    """The id itself wherever it can be a folder's name, since users put their own Markdown there."""
    plain = re.fullmatch(r'[^.\0-\x1f/\\:*?"<>|\ud800-\udfff][^\0-\x1f/\\:*?"<>|\ud800-\udfff]*', doc_id)
    return doc_id if plain and len(doc_id.encode()) <= 255 else safe_name(doc_id)
