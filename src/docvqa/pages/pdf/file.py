"""The pages of a PDF as a sequence. Each is made when it is used, since a collection may have a million."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from docvqa.core.geometry import Size
from docvqa.pages.catalog import PdfLayout
from docvqa.pages.files import page_key
from docvqa.pages.pdf import pdfium, problems, structure
from docvqa.pages.pdf.job import PdfTarget
from docvqa.pages.pdf.page import PdfPage
from docvqa.pages.pdf.pool import PdfPool


class PdfPages(Sequence[PdfPage]):
    """`stand_in` says why nothing of the file can be shown, if that is so."""

    def __init__(self, path: Path, layout: PdfLayout, pool: PdfPool, stand_in: str | None = None) -> None:
        self._path, self._digest, self._pool = path, layout.digest, pool
        self._stand_in = stand_in or (layout.cause and f"{path} {layout.cause}")
        self._checked: dict[int, problems.Problem | None] = {}
        self.sizes: list[Size] = []
        self._scaled: list[bool] = []
        for size, scaled, count in layout.runs:
            self.sizes += [size] * count
            self._scaled += [scaled] * count

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> PdfPage:  # type: ignore[override]
        size = self.sizes[index]
        key = page_key(self._digest, index, size if self._scaled[index] else None)
        return PdfPage(self._path, self._digest, index, size, key, self._pool, self._checked, self._stand_in)

    def attachments(self) -> list[tuple[str, bytes]]:
        """Returns the name and the content of each file that is attached to it, as in a portfolio."""
        return self._pool.run(PdfTarget(self._path, self._digest), structure.attachments)


def layout_of(path: Path, digest: str, limit: int | None, pool: PdfPool) -> PdfLayout:
    place = PdfTarget(path, digest)
    sizes, cause, has_attachments = pool.run(place, pdfium.described, path.absolute(), limit)
    runs = [(*page, len(list(run))) for page, run in groupby(sizes)]
    return PdfLayout(digest, runs, cause, has_attachments)
