"""The pages of an episode and what is drawn on them. A page is named by its file and its number there."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any

from docvqa.core.geometry import Box, Size
from docvqa.core.questions import Evidence
from docvqa.core.views import Edited, Picture, place_among, source_view
from docvqa.storage import Record
from docvqa.util.strings import join_truncated

_MOST_RANGES = 20


@dataclass
class Sheet:
    """A page, or an image that lies on no page, as the viewer draws it. `id` stands for it in the address.

    `label` is its number in the file `group`. Without a stored `file`, the server can draw its `picture`.
    A contact sheet `shows` pages.
    """

    id: str
    name: str
    label: str
    size: Size
    group: str = ""
    index: int | None = None
    shows: tuple[int, ...] = ()
    file: str | None = None
    picture: int | None = None
    looks: list[dict[str, Any]] = field(default_factory=list)
    candidates: list[dict[str, Any]] = field(default_factory=list)
    gold: list[Box | None] = field(default_factory=list)
    cited: list[Box | None] = field(default_factory=list)
    read: list[Box | None] = field(default_factory=list)


class Places:
    """Gathers the sheets, and the `spots` on them that the address can select."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._starts = list(accumulate((file.pages for file in record.sources), initial=0))
        self._pages: dict[int, Sheet] = {}
        self._images: dict[str, Sheet] = {}
        self.counts: Counter[str] = Counter()
        self.spots: dict[str, dict[str, Any]] = {}
        for page, preview in record.previews.items():
            self.page(page, preview.page_size).file = preview.file

    @property
    def sheets(self) -> list[Sheet]:
        return [*(self._pages[page] for page in sorted(self._pages)), *self._images.values()]

    def page(self, page: int, size: Size) -> Sheet:
        if page not in self._pages:
            file, number = self._in_file(page)
            self._pages[page] = Sheet(str(page + 1), self.name(page), str(number), size, file, page)
        return self._pages[page]

    def known_page(self, page: int) -> Sheet | None:
        return self._pages.get(page)

    def image(self, picture: Edited) -> Sheet:
        if picture.file not in self._images:
            label = "sheet" if picture.pages else "image"
            name = f"contact sheet of {self.name(*picture.pages)}" if picture.pages else "an untraced image"
            self._images[picture.file] = Sheet(
                f"i{len(self._images) + 1}", name, label, picture.size, shows=picture.pages, file=picture.file
            )
        return self._images[picture.file]

    def spot(self, series: str, sheet: Sheet, box: Box) -> str:
        """Adds the next spot of a series, such as `t2`, and returns its id. Looks have the series ""."""
        self.counts[series] += 1
        self.spots[name := f"{series}{self.counts[series]}"] = {"sheet": sheet.id, "box": box}
        return name

    def draw(self, kind: str, places: Iterable[Evidence]) -> None:
        for place in places:
            if sheet := self._pages.get(place.page):
                getattr(sheet, kind).append(place.box)

    def links(self, places: Iterable[Evidence]) -> list[dict[str, str | None]]:
        pages = dict.fromkeys(place.page for place in places)
        return [
            {"name": self.name(page), "sheet": str(page + 1) if page in self._pages else None}
            for page in pages
        ]

    def links_to_sheets(self, places: Iterable[Evidence]) -> list[dict[str, str | None]]:
        pages = {place.page for place in places}
        contact_sheets = (one for one in self._images.values() if one.shows and pages.issuperset(one.shows))
        return [{"name": sheet.name, "sheet": sheet.id} for sheet in contact_sheets]

    def name(self, *pages: int) -> str:
        """Names pages file by file, as in "a.pdf, pages 1, 6; b.pdf, page 2"."""
        named = []
        for file, own in groupby(map(self._in_file, sorted(set(pages))), lambda pair: pair[0]):
            numbers = [number for _, number in own]
            listed = f"{'pages' if numbers[1:] else 'page'} {join_truncated(_ranges(numbers), _MOST_RANGES)}"
            named.append(f"{file}, {listed}" if file else listed)
        more = len(named) - _MOST_RANGES
        return "; ".join(named[:_MOST_RANGES]) + (f"; and {more:,} more" if more > 0 else "")

    def picture_name(self, picture: Picture) -> str:
        if (view := source_view(picture)) is None:
            return "an untraced image"
        return self.name(view.page) if view.is_whole_page else f"a part of {self.name(view.page)}"

    def _in_file(self, page: int) -> tuple[str, int]:
        position = bisect_right(self._starts, page) - 1
        if 0 <= position < len(self._record.sources):
            return self._record.sources[position].name, page - self._starts[position] + 1
        return "", page + 1


def name_in_code(picture: Picture, given: Sequence[Picture] | None) -> str | None:
    """What an agent's code calls the page that a picture is from. `given` is None for the document's own."""
    view = source_view(picture)
    if given is None:
        return f"pages[{view.page}]" if view else None
    if picture in given:
        return f"pages[{given.index(picture)}]"
    place = place_among(given, view.page, view.box) if view else None
    return place and f"pages[{place[0]}]"


def _ranges(numbers: Sequence[int]) -> list[str]:
    runs = (
        [number for _, number in run] for _, run in groupby(enumerate(numbers), lambda one: one[1] - one[0])
    )
    return [f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs]
