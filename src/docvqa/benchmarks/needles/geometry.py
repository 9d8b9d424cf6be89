"""The settings of a set of needles, and where things then lie on a page.

Lengths are in units of `detail_size`, the height of the type. A plate is a white rectangle that holds one
label, its value and nothing else. It reaches `MARGIN` past the label on three sides and `REACH` past it on
the right, so one fixed crop rule fits every label.
"""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from docvqa.benchmarks.filters import as_list
from docvqa.benchmarks.needles.puzzles import FEWEST_LABELS, MOST_LABELS, Kind
from docvqa.core.geometry import Box
from docvqa.core.settings import Settings

Scene = Literal["table", "drawing", "shelf", "map"]

LABEL_WIDTH = 8.5
LABEL_HEIGHT = 1.25
MARGIN = 1.0
GAP = 0.75
REACH = 6.0
PLATE_WIDTH = MARGIN + LABEL_WIDTH + REACH

_BORDER = 2.0
_CELL_WIDTH = PLATE_WIDTH + 0.75
_CELL_HEIGHTS: dict[Scene, float] = {"table": 4.25, "drawing": 7.0, "shelf": 7.0, "map": 6.5}
# A PDF page measures at most 200 inches.
_LONGEST_SIDE = 200 * 144


@dataclass(frozen=True)
class Grid:
    area: Box
    columns: int
    rows: int

    def __len__(self) -> int:
        return self.columns * self.rows

    def cells(self) -> list[Box]:
        whole = Box.of((self.columns, self.rows))
        return [
            Box(column, row, column + 1, row + 1).mapped(whole, self.area)
            for row in range(self.rows)
            for column in range(self.columns)
        ]


@dataclass(frozen=True)
class Plate:
    """The place of a label and its value. A layout decorates what `box` leaves of its `cell`."""

    label: str
    value: str
    label_box: Box
    cell: Box
    unit: int

    @property
    def box(self) -> Box:
        x1, y1, x2, y2 = self.label_box
        margin = MARGIN * self.unit
        return Box(x1 - margin, y1 - margin, x2 + REACH * self.unit, y2 + margin)

    @property
    def baseline(self) -> float:
        return self.label_box.y1 + self.unit

    @property
    def value_left(self) -> float:
        return self.label_box.x2 + GAP * self.unit


class NeedleSettings(Settings):
    """The settings of `count` questions, each on its own document. Sizes are in page pixels, at 144 dpi."""

    count: int = Field(24, ge=1, le=100_000)
    seed: int = 0
    page_size: tuple[PositiveInt, PositiveInt] = (4000, 3000)
    pages: PositiveInt = 1
    detail_size: int = Field(20, ge=4)
    layouts: tuple[Scene, ...] = Field(("table", "drawing", "shelf", "map"), min_length=1)
    kinds: tuple[Kind, ...] = Field(("direct", "two_hop", "unanswerable"), min_length=1)

    _one_layout_or_kind = field_validator("layouts", "kinds", mode="before")(as_list)

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        if max(self.page_size) > _LONGEST_SIDE:
            raise ValueError(f"a side of page_size can be at most {_LONGEST_SIDE}")
        for layout in self.layouts:
            labels = len(self.grid(layout)) * self.pages
            if not FEWEST_LABELS <= labels <= MOST_LABELS:
                raise ValueError(
                    f"a {layout} would hold {labels} labels, and {FEWEST_LABELS} to {MOST_LABELS} are "
                    "possible; change page_size, pages or detail_size"
                )
        return self

    def grid(self, layout: Scene) -> Grid:
        unit, (width, height) = self.detail_size, self.page_size
        border = _BORDER * unit
        area = Box(border, border, width - border, height - border)
        columns, rows = area.width // (_CELL_WIDTH * unit), area.height // (_CELL_HEIGHTS[layout] * unit)
        return Grid(area, max(0, int(columns)), max(0, int(rows)))

    def variant(self, index: int) -> tuple[Kind, Scene]:
        """Returns a question's kind and layout. They take turns, so every pairing occurs equally often."""
        turn, kind = divmod(index, len(self.kinds))
        return self.kinds[kind], self.layouts[turn % len(self.layouts)]
