"""The looks of the tables. Those that are `HELD_OUT` were never looked at while the reading was tuned."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Style:
    """Sizes are in points. A table has rules round every cell, under each row, or as the other names say."""

    name: str
    program: Literal["chromium", "writer", "calc"]
    rules: Literal["grid", "rows", "header", "columns", "none"]
    font: str = "Liberation Sans"
    size: float = 10
    padding: float = 3
    shade: Literal["none", "header", "stripes"] = "none"
    vertical: Literal["top", "middle", "bottom"] = "top"
    names: Literal["like cells", "left", "center"] = "like cells"
    figures: Literal["right", "center", "left"] = "right"
    leading: float = 1.15
    width: float = 480
    signs_apart: bool = False
    """Whether currency signs stand at the left of their cells, as accountants set them."""


SERIF, WIDE, MONO = "Liberation Serif", "DejaVu Sans", "Liberation Mono"
TUNED = [
    Style("grid", "chromium", "grid", shade="header", vertical="middle", names="center"),
    Style("booktabs", "chromium", "header", SERIF, 11, 2),
    Style("filing", "chromium", "none", SERIF, 10, 1, "stripes", "bottom", "center", signs_apart=True),
    Style("web", "chromium", "rows", padding=7, names="left", leading=1.4),
    Style("bare", "chromium", "none", padding=2, vertical="middle"),
    Style("typed", "chromium", "none", MONO, 8, 0),
    Style("word grid", "writer", "grid", SERIF, 11, 1, figures="left"),
    Style("report", "writer", "header", WIDE, 8, 3, "header", figures="center"),
    Style("statement", "writer", "columns", size=9, padding=2, names="center"),
    Style("sheet", "calc", "none", vertical="bottom", names="left"),
    Style("ruled sheet", "calc", "grid", size=9, vertical="middle", shade="header"),
]
HELD_OUT = [
    Style("airy stripes", "chromium", "none", WIDE, 8, 6, "stripes", "middle", "left", "center", 1.3),
    Style("small print", "chromium", "columns", SERIF, 8, 1, "header", "top", "center", width=360),
    Style("accounts", "chromium", "header", size=9, padding=1.5, vertical="bottom", signs_apart=True),
    Style("ruled rows", "writer", "rows", MONO, 8, 2, vertical="middle", names="left"),
    Style("plain letter", "writer", "none", SERIF, 12, 4, figures="left"),
    Style("striped sheet", "calc", "header", SERIF, 11, shade="stripes", names="center"),
]
