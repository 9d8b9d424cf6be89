"""An episode's pictures, made again by the code that made them for the model."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from docvqa.core.errors import PageError
from docvqa.core.models import EncodedImage, ImageLimits, Role
from docvqa.core.questions import Item
from docvqa.core.settings import Settings
from docvqa.core.views import Edited, Picture
from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.pages.encoding import blackened
from docvqa.pages.files import file_digest
from docvqa.reports.tables.rows import setting
from docvqa.reports.viewer.images import is_stored
from docvqa.storage import Manifest, Record, Run
from docvqa.storage.upgrade import document_digest

SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True)
class ShownPicture:
    """A picture, and the role of the model that got it."""

    picture: Picture
    role: Role
    black: bool

    @classmethod
    def of(cls, picture: Picture, role: Role, manifest: Manifest) -> "ShownPicture":
        is_crop = isinstance(picture, Edited) or not picture.is_whole_page
        return cls(picture, role, is_crop and manifest.setup.get("diagnostic") == "crop_black")

    def described(self) -> dict[str, Any]:
        picture = self.picture
        if isinstance(picture, Edited):
            return {"size": picture.size, "black": self.black, "file": picture.file}
        place = {"page": picture.page, "box": picture.box, "frame": picture.frame}
        return {"size": picture.size, "black": self.black, **place}


def pages_config(manifest: Manifest) -> PagesConfig:
    return _settings(PagesConfig, setting(manifest.parts, "pages"))


class Originals:
    """Makes an episode's pictures again from the original documents.

    Of a document of several files, it opens only the one that holds the page.
    """

    def __init__(self, run: Run, store: PageStore) -> None:
        self._run, self._manifest, self._store = run, run.manifest, store

    async def check(self, record: Record, item: Item) -> None:
        """Raises `PageError` if the files of the pages that were looked at are gone or have changed."""
        files = {_file_of(record, page)[0] for page in record.previews} if record.sources else {None}
        for file in files:
            await asyncio.to_thread(self._document, record, item, file)

    async def picture(
        self, record: Record, item: Item, picture: Picture, role: Role, among: int = 1
    ) -> EncodedImage:
        """Encodes a picture as it was sent, in a request of `among` images that share a limit on bytes."""
        limits = _settings(ImageLimits, setting(self._manifest.parts, f"{role}.images")).for_each_of(among)
        if isinstance(picture, Edited):
            if not is_stored(self._run, picture.file):
                raise PageError(f"The run does not hold the image {picture.file!r}.")
            image = await self._store.encode_kept(picture, limits)
        else:
            file, page = _file_of(record, picture.page)
            pages = await self._store.open(await asyncio.to_thread(self._document, record, item, file))
            image = await pages.encode(replace(picture, page=page), limits)
        is_black = ShownPicture.of(picture, role, self._manifest).black
        return await asyncio.to_thread(blackened, image) if is_black else image

    def _document(self, record: Record, item: Item, file: int | None) -> FileDocument:
        """Returns the file at this position as a document, or for None the whole document."""
        paths = [Path(name) for name in (record.files if file is None else record.files[file : file + 1])]
        if not paths or not all(path.is_file() for path in paths):
            raise PageError("The document is not on this machine.")
        document = FileDocument(item.doc_id, paths, self._manifest.max_pages)
        if file is None:
            now = document.snapshot()
            # Pages that were copied out of a table are identified by their digests alone.
            is_same = document_digest(record, item, self._manifest) in (
                now.digest,
                replace(now, salt=()).digest,
            )
        else:
            is_same = file_digest(paths[0]) == record.file_digests[file]
        if not is_same:
            raise PageError("The document has changed since.")
        return document


def _file_of(record: Record, page: int) -> tuple[int | None, int]:
    """Returns the position of a page's file and its index there, or None and `page` without its digest."""
    start = 0
    for position, file in enumerate(record.sources):
        if start <= page < start + file.pages and position in record.file_digests:
            return position, page - start
        start += file.pages
    return None, page


def _settings(kind: type[SettingsT], stored: dict[str, Any] | None) -> SettingsT:
    """Builds settings from a manifest, without those that say how many threads or how much memory to use."""
    names = kind.model_fields.keys() - kind.operational
    return kind(**{name: value for name, value in (stored or {}).items() if name in names})
