"""Moves text from where earlier releases kept it: `<dataset>/<split>/ocr/<doc_id>/page_<n>.md`.

There `n` counted through the document, and only a page's sidecar says which file it belongs to. A page is
removed once it is whole in its new place, so an interrupted migration simply goes on the next time.
"""

import logging
import os
import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from docvqa.core.errors import PageError
from docvqa.pages.files import file_digest
from docvqa.text.cache import StoredPage, TextCache, page_name
from docvqa.util.files import safe_name

log = logging.getLogger(__name__)

_PAGE = re.compile(r"page_(\d+)\.md")
_SOURCE = re.compile(r"([0-9a-f]{32})-(\d+)")


class Migration:
    """Moves one engine's pages into its `cache`. A folder that cannot be written is copied instead."""

    def __init__(self, cache_dir: Path, cache: TextCache, engine_identity: str) -> None:
        self._cache_dir, self._cache, self._identity = cache_dir, cache, engine_identity
        self._lock = threading.Lock()
        self._has_scanned = False

    def run(self, cache_key: Path | None, doc_id: str, names: Iterable[Path]) -> None:
        """Moves what there is, before a document's text is loaded. `names` are its pages' in the cache."""
        engine = self._cache.given.name
        with self._lock:
            if not self._has_scanned:
                self._move_all(engine)
                self._has_scanned = True
        if cache_key and os.path.lexists(own := self._cache_dir / cache_key / engine / _folder_name(doc_id)):
            self._move(own, list(names))

    def _move_all(self, engine: str) -> None:
        for folder in sorted(self._cache_dir.glob(f"*/*/{engine}/*/")):
            is_another_cache = folder.parents[1].name == self._cache.given.parent.name
            # A read-only folder would be copied in every run, so it waits for its document, like a bad one.
            if os.access(folder, os.W_OK) and not is_another_cache:
                with suppress(PageError):
                    self._move(folder, ())

    def _move(self, folder: Path, names: Sequence[Path]) -> None:
        """Moves a document's pages. One with no sidecar goes by its position among `names`."""
        for path in sorted(folder.glob("page_*.md")):
            numbered, page = _PAGE.fullmatch(path.name), StoredPage.read(path)
            if not (numbered and page):
                continue
            if page.sidecar and (source := _SOURCE.match(page.sidecar.source)):
                conversion = self._conversions.get(source[1])
                name = page_name(conversion.stem if conversion else source[1], int(source[2]))
                if conversion and page.is_corrected and not _has_same_pages(conversion, name, names):
                    if names:
                        fix = f"Copy it over the same page in {self._cache.folder / name.parent}."
                        log.warning("%s is not used, since its file now has other pages. %s", path, fix)
                    continue
            elif int(numbered[1]) < len(names):
                name = names[int(numbered[1])]
            else:
                continue
            if not self._copy(page, name):
                log.warning("%s is not used: %s corrects the same page.", path, self._cache.folder / name)
                continue
            with suppress(OSError):
                path.unlink()
                path.with_suffix(".json").unlink(missing_ok=True)
                (folder / ".lock").unlink(missing_ok=True)
                folder.rmdir()

    def _copy(self, page: StoredPage, name: Path) -> bool:
        """Keeps the better of this page and the cache's own. Returns False if they are rival corrections."""
        with self._cache.writing(name) as path:
            held = StoredPage.read(path)
            if held and held.is_corrected:
                return not page.is_corrected or page.markdown == held.markdown
            is_current = page.sidecar and page.sidecar.source.endswith(f" {self._identity}")
            if held is None or page.is_corrected or (is_current and page != held):
                page.write(path)
            return True

    @cached_property
    def _conversions(self) -> dict[str, Path]:
        """The PDFs that earlier releases converted, by the digest that a sidecar names.

        Each is named after the digest of its Office file.
        """
        return {file_digest(pdf)[:32]: pdf for pdf in self._cache_dir.glob("converted/*.pdf")}


def _has_same_pages(conversion: Path, name: Path, names: Sequence[Path]) -> bool:
    """Whether a file has as many pages as in that earlier conversion, which left out hidden slides."""
    earlier = len(re.findall(rb"/Type\s*/Page\b", conversion.read_bytes()))
    return earlier == len({other for other in names if other.parent == name.parent})


def _folder_name(doc_id: str) -> str:
    plain = re.fullmatch(r'[^.\0-\x1f/\\:*?"<>|\ud800-\udfff][^\0-\x1f/\\:*?"<>|\ud800-\udfff]*', doc_id)
    return doc_id if plain and len(doc_id.encode()) <= 255 else safe_name(doc_id)
